//! The file, its classes and their members.

use super::Parser;
use super::modifiers::Prefix;
use crate::lexer::TokenKind;
use crate::syntax::{
    ClassDecl, ClassKind, Element, Import, Member, MethodDecl, Modifiers, Name, Path, Site,
    TypeName, Variable,
};
use crate::{Result, error, unsupported};

/// Words that can name a variable, but no class.
const RESTRICTED: [&str; 5] = ["permits", "record", "sealed", "var", "yield"];

impl<'s> Parser<'s> {
    pub(super) fn compilation_unit(&mut self) -> Result<()> {
        if self.eat("package") {
            self.file.package = self.path()?.parts;
            self.expect(";")?;
        }
        while self.peek(0).kind != TokenKind::End {
            if self.file.classes.is_empty() && self.eat("import") {
                self.import()?;
            } else if !self.eat(";") {
                let prefix = self.prefix()?;
                self.class(prefix)?;
            }
        }
        match self.file.classes.is_empty() {
            true => unsupported(self.position(), "a file without a class"),
            false => Ok(()),
        }
    }

    fn import(&mut self) -> Result<()> {
        if self.at("static") {
            return unsupported(self.position(), "a static import");
        }
        let path = self.path()?;
        let is_on_demand = self.eat(".");
        if is_on_demand {
            self.expect("*")?;
        }
        self.file.imports.push(Import { path, is_on_demand });
        self.expect(";")
    }

    fn class(&mut self, prefix: Prefix<'s>) -> Result<()> {
        self.refuse_record()?;
        let (site, keyword, kind) = match self.eat("@") {
            true => (Site::AnnotationType, "interface", ClassKind::Annotation(Vec::new())),
            false => (Site::Class, "class", ClassKind::Class),
        };
        self.expect(keyword)?;
        let modifiers = self.modifiers(prefix, site)?;
        let name = self.name()?;
        if RESTRICTED.contains(&name.text) {
            return error(name.position, format!("a class cannot be named `{}`", name.text));
        }
        if self.at("<") {
            return unsupported(self.position(), "a generic class");
        }
        self.expect("{")?;
        let index = self.file.classes.len();
        let outer = self.class.replace(index);
        self.file.classes.push(ClassDecl { name, kind, modifiers, outer, members: Vec::new() });
        while !self.eat("}") {
            if self.eat(";") {
                continue;
            }
            if site == Site::Class {
                let members = self.members(name)?;
                self.file.classes[index].members.extend(members);
            } else {
                let element = self.element()?;
                if let ClassKind::Annotation(elements) = &mut self.file.classes[index].kind {
                    elements.push(element);
                }
            }
        }
        self.class = outer;
        Ok(())
    }

    /// `int[] name() default {};` in an annotation type.
    fn element(&mut self) -> Result<Element<'s>> {
        let prefix = self.prefix()?;
        if self.end_of_type(0).is_none_or(|end| self.peek(end + 1).text != "(") {
            return unsupported(self.position(), "in an annotation type, anything but an element");
        }
        self.modifiers(prefix, Site::Element)?;
        let (mut ty, name) = (self.type_name()?, self.name()?);
        self.expect("(")?;
        self.expect(")")?;
        self.dimensions(&mut ty)?;
        let default = self.eat("default").then(|| self.annotation_value()).transpose()?;
        self.expect(";")?;
        Ok(Element { ty, name, default })
    }

    pub(super) fn refuse_record(&self) -> Result<()> {
        let is_named = self.peek(1).kind == TokenKind::Identifier;
        match self.at("record") && is_named && matches!(self.peek(2).text, "(" | "<") {
            true => unsupported(self.position(), "a record"),
            false => Ok(()),
        }
    }

    /// The members that one declaration adds.
    fn members(&mut self, class: Name) -> Result<Vec<Member<'s>>> {
        let prefix = self.prefix()?;
        self.refuse_record()?;
        let position = self.position();
        match self.peek(0).text {
            "class" if !prefix.has("static") => {
                return unsupported(position, "a nested class that is not static");
            }
            "class" | "@" => return self.nested(|p| p.class(prefix)).map(|()| Vec::new()),
            "<" => return unsupported(position, "a generic method"),
            "{" => {
                let modifiers = self.modifiers(prefix, Site::Initialiser)?;
                return Ok(vec![Member::Initialiser(modifiers, self.statement()?)]);
            }
            _ => {}
        }
        let (site, result, name) = if self.eat("void") {
            (Site::Method, None, self.name()?)
        } else if self.peek(0).kind == TokenKind::Identifier && self.peek(1).text == "(" {
            if self.advance().text != class.text {
                return error(position, "this method needs a result type");
            }
            (Site::Constructor, None, Name { text: "<init>", position })
        } else {
            let ty = self.type_name()?;
            if self.peek(1).text != "(" {
                let modifiers = self.modifiers(prefix, Site::Field)?;
                let fields = self.variables(modifiers, &ty)?;
                self.expect(";")?;
                return Ok(fields.into_iter().map(Member::Field).collect());
            }
            (Site::Method, Some(ty), self.name()?)
        };
        Ok(vec![Member::Method(self.method(prefix, site, result, name)?)])
    }

    /// A method or constructor, from its parameters on.
    fn method(
        &mut self,
        prefix: Prefix<'s>,
        site: Site,
        mut result: Option<TypeName<'s>>,
        name: Name<'s>,
    ) -> Result<MethodDecl<'s>> {
        let annotations = prefix.annotations.iter().map(|used| used.annotation.clone()).collect();
        let modifiers = self.modifiers(prefix, site)?;
        self.expect("(")?;
        let parameters = self.list(")", |parser| parser.parameter(name))?;
        if let Some(ty) = &mut result {
            self.dimensions(ty)?;
        }
        let mut throws: Vec<Path> = Vec::new();
        while self.eat(if throws.is_empty() { "throws" } else { "," }) {
            throws.push(self.path()?);
        }
        self.expect("{")?;
        let body = self.rest_of_block()?;
        let closing_brace = self.tokens[self.next - 1].position;
        Ok(MethodDecl {
            modifiers,
            annotations,
            name,
            result,
            parameters,
            throws,
            body,
            closing_brace,
        })
    }

    fn parameter(&mut self, method: Name) -> Result<Variable<'s>> {
        let prefix = self.prefix()?;
        let modifiers = self.modifiers(prefix, Site::Variable)?;
        let mut ty = self.type_name()?;
        if self.at("this") {
            return unsupported(self.position(), "a receiver parameter");
        }
        // Only as the one parameter of `main`, and there as an array.
        let is_alone = self.peek(2).text == ")";
        if method.text == "main" && is_alone && self.eat("...") {
            self.add_dimension(&mut ty)?;
        }
        self.variable(modifiers, &ty)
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
            if ty.is_var() && (!variables.is_empty() || !variable.ty.is_var()) {
                return error(variable.name.position, "`var` declares one variable, without `[]`");
            }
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
