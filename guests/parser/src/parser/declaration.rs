//! The file, its classes and their members.

use super::Parser;
use crate::lexer::TokenKind;
use crate::syntax::{ClassDecl, Member, MethodDecl, Modifiers, Name, TypeName, Variable};
use crate::{MAX_PARAMETERS, Result, error, unsupported};
use guest_program::Annotation;

impl<'s> Parser<'s> {
    pub(super) fn file(&mut self) -> Result<()> {
        while self.eat("import") || self.eat("package") {
            if self.at("static") {
                return unsupported(self.position(), "a static import");
            }
            self.dotted_name()?;
            if self.eat(".") {
                self.expect("*")?;
            }
            self.expect(";")?;
        }
        while self.peek(0).kind != TokenKind::End || self.classes.is_empty() {
            if !self.eat(";") {
                self.modifiers()?;
                if !self.skip_annotation_type()? {
                    self.class(None)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn modifiers(&mut self) -> Result<(Modifiers, Vec<Annotation>)> {
        let mut modifiers = Modifiers::default();
        let mut annotations = Vec::new();
        loop {
            match self.peek(0).text {
                "@" if self.peek(1).text != "interface" => {
                    annotations.push(self.annotation()?);
                    continue;
                }
                "static" => modifiers.is_static = true,
                "final" => modifiers.is_final = true,
                "public" => modifiers.is_public = true,
                "private" => modifiers.is_private = true,
                "protected" | "strictfp" => {}
                _ => return Ok((modifiers, annotations)),
            }
            self.advance();
        }
    }

    /// A file may declare the annotations that it uses, so that `java` accepts it too.
    fn skip_annotation_type(&mut self) -> Result<bool> {
        if !self.eat("@") {
            return Ok(false);
        }
        self.expect("interface")?;
        self.name()?;
        self.expect("{")?;
        let mut open = 1;
        while open > 0 {
            match self.peek(0).text {
                "{" => open += 1,
                "}" => open -= 1,
                "" => return self.expected("`}`"),
                _ => {}
            }
            self.advance();
        }
        Ok(true)
    }

    fn class(&mut self, outer: Option<usize>) -> Result<()> {
        self.refuse_record()?;
        self.expect("class")?;
        let name = self.name()?;
        if self.at("<") {
            return unsupported(self.position(), "a generic class");
        }
        self.expect("{")?;
        let index = self.classes.len();
        self.classes.push(ClassDecl { name, outer, members: Vec::new() });
        while !self.eat("}") {
            if !self.eat(";") {
                let members = self.members(index)?;
                self.classes[index].members.extend(members);
            }
        }
        Ok(())
    }

    fn refuse_record(&self) -> Result<()> {
        match self.at("record") && self.peek(2).text == "(" {
            true => unsupported(self.position(), "a record"),
            false => Ok(()),
        }
    }

    /// The members that one declaration adds.
    fn members(&mut self, class: usize) -> Result<Vec<Member<'s>>> {
        let (modifiers, annotations) = self.modifiers()?;
        self.refuse_record()?;
        let position = self.position();
        match self.peek(0).text {
            "@" => return self.skip_annotation_type().map(|_| Vec::new()),
            "class" if modifiers.is_static => {
                return self.nested(|p| p.class(Some(class))).map(|()| Vec::new());
            }
            "class" => return unsupported(position, "a nested class that is not static"),
            "<" => return unsupported(position, "a generic method"),
            "{" => return Ok(vec![Member::Initialiser(modifiers, self.statement()?)]),
            _ => {}
        }
        let (result, name) = if self.eat("void") {
            (None, self.name()?)
        } else if self.peek(0).kind == TokenKind::Identifier && self.peek(1).text == "(" {
            if self.advance().text != self.classes[class].name.text || modifiers.is_static {
                return error(position, "this method needs a result type");
            }
            let text = "<init>";
            (None, Name { text, position })
        } else {
            let ty = self.type_name()?;
            if self.peek(1).text != "(" {
                let fields = self.variables(modifiers, &ty)?;
                self.expect(";")?;
                return Ok(fields.into_iter().map(Member::Field).collect());
            }
            (Some(ty), self.name()?)
        };

        self.expect("(")?;
        let parameters = self.list(")", |parser| {
            let (modifiers, _) = parser.modifiers()?;
            let mut ty = parser.type_name()?;
            if name.text == "main" && parser.eat("...") {
                parser.add_dimension(&mut ty)?;
            }
            parser.variable(modifiers, &ty)
        })?;
        if parameters.len() > MAX_PARAMETERS {
            let message = format!("a method has at most {MAX_PARAMETERS} parameters");
            return error(name.position, message);
        }
        if self.eat("throws") {
            self.list("{", Self::dotted_name)?;
        } else {
            self.expect("{")?;
        }
        let body = self.rest_of_block()?;
        Ok(vec![Member::Method(MethodDecl {
            modifiers,
            annotations,
            name,
            result,
            parameters,
            body,
            closing_brace: self.tokens[self.next - 1].position,
        })])
    }

    /// `a, b[] = …` after a type.
    pub(super) fn variables(
        &mut self,
        modifiers: Modifiers,
        ty: &TypeName<'s>,
    ) -> Result<Vec<Variable<'s>>> {
        let mut variables = Vec::new();
        while variables.is_empty() || self.eat(",") {
            let mut variable = self.variable(modifiers, ty)?;
            if self.eat("=") {
                variable.initialiser = Some(self.initialiser()?);
            }
            variables.push(variable);
        }
        Ok(variables)
    }

    fn variable(&mut self, modifiers: Modifiers, ty: &TypeName<'s>) -> Result<Variable<'s>> {
        let name = self.name()?;
        let mut ty = ty.clone();
        self.dimensions(&mut ty)?;
        Ok(Variable { modifiers, ty, name, initialiser: None })
    }
}
