//! Calls of the program's own methods, and the choice among overloads.

use super::body::Body;
use super::code::Typed;
use super::types::Ty;
use super::variable::Meaning;
use guest_parser::syntax::{Expr, Name};
use guest_parser::{Result, error};
use guest_program::{Class, ClassId, Expression, ExpressionKind, MethodId, Position, Type};

impl<'s> Body<'_, 's> {
    pub fn call(
        &mut self,
        text: &str,
        arguments: &'s [Expr<'s>],
        position: Position,
    ) -> Result<Typed> {
        if text == "<init>" {
            return error(position, "`this(…)` must be the first statement of a constructor");
        }
        let class = (self.checker.enclosing(self.class))
            .find(|&class| self.checker.classes[class].methods.contains_key(text))
            .unwrap_or(self.class);
        let this = self.this(position).ok().filter(|_| class == self.class);
        self.invoke(class, this, Name { text, position }, arguments)
    }

    pub fn qualified_call(
        &mut self,
        text: &str,
        operands: &'s [Expr<'s>],
        position: Position,
    ) -> Result<Typed> {
        let (name, arguments) = (Name { text, position }, &operands[1..]);
        match self.qualifier(&operands[0])? {
            Meaning::Class(class) => self.invoke(class, None, name, arguments),
            Meaning::Library(class) => self.library_function(class, name, arguments),
            Meaning::Value(receiver) => match receiver.ty.erased() {
                Type::Class(Class::Declared(class), 0) => {
                    self.invoke(class, Some(receiver), name, arguments)
                }
                _ => self.library_method(receiver, name, arguments),
            },
            Meaning::Variable(_) => unreachable!("a qualifier has been read"),
        }
    }

    /// `this(…)`.
    pub fn delegate_constructor(&mut self, call: &'s Expr<'s>) -> Result<Typed> {
        let (text, position) = ("<init>", call.position);
        let this = self.this(position)?;
        self.invoke(self.class, Some(this), Name { text, position }, &call.operands)
    }

    pub fn invoke(
        &mut self,
        class: ClassId,
        receiver: Option<Typed>,
        name: Name,
        arguments: &'s [Expr<'s>],
    ) -> Result<Typed> {
        let arguments = self.arguments(arguments)?;
        let method = self.choose_overload(class, name, &arguments)?;
        let signature = &self.checker.signatures[method];
        self.check_access(class, signature.is_private, name)?;
        let (parameters, result) = (signature.parameters.clone(), signature.result.clone());
        let mut arguments = self.pass(arguments, &parameters)?;
        let mut before = Vec::new();
        match receiver {
            _ if self.checker.program.methods[method].is_static => {
                before.extend(receiver.map(Typed::statement));
            }
            Some(receiver) => arguments.insert(0, receiver.code),
            None => {
                return error(name.position, format!("the method `{}` needs an object", name.text));
            }
        }
        let call = Typed::new(ExpressionKind::Call(method, arguments), result, name.position);
        Ok(call.after(before, Vec::new()))
    }

    pub fn arguments(&mut self, arguments: &'s [Expr<'s>]) -> Result<Vec<Typed>> {
        arguments.iter().map(|argument| self.expression(argument)).collect()
    }

    /// Converts arguments that are known to suit the parameters.
    pub fn pass(&mut self, arguments: Vec<Typed>, parameters: &[Ty]) -> Result<Vec<Expression>> {
        (arguments.into_iter().zip(parameters))
            .map(|(argument, ty)| {
                let position = argument.position();
                Ok(self.cast(argument, ty.clone(), position)?.code)
            })
            .collect()
    }

    fn choose_overload(&self, class: ClassId, name: Name, arguments: &[Typed]) -> Result<MethodId> {
        let parameters = |method| &self.checker.signatures[method].parameters;
        let overloads = self.checker.classes[class].methods.get(name.text);
        let applicable = || {
            (overloads.into_iter().flatten().copied())
                .filter(|&method| accepts(parameters(method), arguments.iter().map(|a| &a.ty)))
        };
        let is_as_specific = |a, b| accepts(parameters(b), parameters(a).iter());
        let best = applicable().reduce(
            |best, other| {
                if is_as_specific(other, best) { other } else { best }
            },
        );
        let problem = match best {
            Some(best) if applicable().all(|other| is_as_specific(best, other)) => return Ok(best),
            Some(_) => "more than one",
            None => "no",
        };
        let class = &self.checker.program.classes[class].name;
        let what = match name.text {
            "<init>" => "constructor".to_owned(),
            text => format!("method `{text}`"),
        };
        let types = self.describe_arguments(arguments);
        error(name.position, format!("{class} has {problem} {what} for ({types})"))
    }

    pub fn describe_arguments(&self, arguments: &[Typed]) -> String {
        let types: Vec<_> = arguments.iter().map(|a| self.checker.describe(&a.ty)).collect();
        types.join(", ")
    }
}

pub fn accepts<'t>(parameters: &[Ty], arguments: impl ExactSizeIterator<Item = &'t Ty>) -> bool {
    arguments.len() == parameters.len() && arguments.zip(parameters).all(|(a, p)| a.widens_to(p))
}
