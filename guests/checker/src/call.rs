//! Calls of the program's own methods, and the choice among overloads.

use super::body::{Body, Context};
use super::code::Typed;
use super::inherited;
use super::names::{self, Named, Role};
use super::poly::Poly;
use super::types::Ty;
use super::variable::Meaning;
use guest_parser::syntax::{Expr, Name};
use guest_parser::{Result, error, unsupported};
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
        let is_inherited = !inherited::overloads(text).is_empty();
        let class = (self.checker.enclosing(self.class))
            .find(|&class| is_inherited || self.checker.classes[class].methods.contains_key(text))
            .unwrap_or(self.class);
        let this = self.this(position).ok().filter(|_| class == self.class);
        self.invoke(class, this, Name { text, position }, arguments)
    }

    pub fn qualified_call(
        &mut self,
        qualifier: &'s Expr<'s>,
        name: Name,
        arguments: &'s [Expr<'s>],
    ) -> Result<Poly> {
        let fixed = match self.qualifier(qualifier)? {
            Meaning::Named(Named::Declared(class)) => self.invoke(class, None, name, arguments),
            Meaning::Named(Named::Library(class)) if class.role == Role::Asserts => {
                self.assertion(name, arguments)
            }
            Meaning::Named(Named::Library(class)) => self.library_function(class, name, arguments),
            Meaning::Named(Named::Package(parts, position)) => names::unknown(&parts, position),
            Meaning::Value(receiver) => match receiver.ty.erased() {
                Type::Class(Class::Declared(class), 0) => {
                    self.invoke(class, Some(receiver), name, arguments)
                }
                _ => return self.library_method(receiver, name, arguments),
            },
            Meaning::Variable(_) => unreachable!("a qualifier has been read"),
        };
        fixed.map(Poly::from)
    }

    /// `this(…)`.
    pub fn delegate_constructor(&mut self, call: &'s Expr<'s>) -> Result<Typed> {
        let (text, position) = ("<init>", call.position);
        let this = self.this(position)?;
        self.context = Context::Delegation;
        let call = self.invoke(self.class, Some(this), Name { text, position }, &call.operands)?;
        if let ExpressionKind::Call(delegate, _) = call.code.kind {
            self.checker.signatures[self.method].delegate = Some(delegate);
        }
        Ok(call)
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
        self.check_thrown(&signature.throws, name.position)?;
        let (parameters, mut result) = (signature.parameters.clone(), signature.result.clone());
        // An unchecked argument erases the result.
        if arguments.iter().zip(&parameters).any(|(argument, ty)| argument.is_unchecked_as(ty)) {
            result = result.raw();
        }
        let mut arguments = self.pass(arguments, &parameters);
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

    pub fn arguments(&mut self, arguments: &'s [Expr<'s>]) -> Result<Vec<Poly>> {
        arguments.iter().map(|argument| self.operand(argument)).collect()
    }

    /// Converts arguments that are known to suit the parameters.
    pub fn pass(
        &mut self,
        arguments: impl IntoIterator<Item = Poly>,
        parameters: &[Ty],
    ) -> Vec<Expression> {
        (arguments.into_iter().zip(parameters))
            .map(|(argument, ty)| self.convert(argument, ty).code)
            .collect()
    }

    fn choose_overload(&self, class: ClassId, name: Name, arguments: &[Poly]) -> Result<MethodId> {
        self.checker.check_class_access(Some(self.class), class, name.position)?;
        let signature = |method| &self.checker.signatures[method];
        let check_access = |method| {
            self.checker.check_access(Some(self.class), class, signature(method).access, name)
        };
        let declared =
            self.checker.classes[class].methods.get(name.text).map_or(&[][..], Vec::as_slice);
        let mut inherited = inherited::overloads(name.text);
        inherited.retain(|parameters| {
            declared.iter().all(|&method| signature(method).parameters != *parameters)
        });
        // A method that the caller may not use takes no part, and one of `Object` has no id.
        let candidates: Vec<_> = (declared.iter().filter(|&&method| check_access(method).is_ok()))
            .map(|&method| (Some(method), &signature(method).parameters[..]))
            .chain(inherited.iter().map(|parameters| (None, &parameters[..])))
            .collect();
        let applicable: Vec<_> =
            candidates.iter().filter(|each| accepts(each.1, arguments)).collect();
        let is_as_specific = |a: &[Ty], b: &[Ty]| a.iter().zip(b).all(|(a, b)| a.is_subtype_of(b));
        let best = applicable
            .iter()
            .reduce(|best, other| if is_as_specific(other.1, best.1) { other } else { best });
        let problem = match best {
            Some(best) if applicable.iter().all(|other| is_as_specific(best.1, other.1)) => {
                return best.0.map_or_else(
                    || unsupported(name.position, format!("`Object.{}`", name.text)),
                    Ok,
                );
            }
            Some(_) => "more than one",
            None if candidates.iter().any(|each| accepts_boxed(each.1, arguments)) => {
                return unsupported(name.position, "boxing");
            }
            None => {
                let mut suitable = declared
                    .iter()
                    .filter(|&&method| accepts(&signature(method).parameters, arguments));
                suitable.try_for_each(|&method| check_access(method))?;
                "no"
            }
        };
        let class = &self.checker.program.classes[class].name;
        let what = match name.text {
            "<init>" => "constructor".to_owned(),
            text => format!("method `{text}`"),
        };
        let types = self.describe_arguments(arguments);
        error(name.position, format!("{class} has {problem} {what} for ({types})"))
    }

    pub fn describe_arguments(&self, arguments: &[Poly]) -> String {
        let types: Vec<_> = arguments.iter().map(|a| self.checker.describe(&a.ty)).collect();
        types.join(", ")
    }
}

pub fn accepts(parameters: &[Ty], arguments: &[Poly]) -> bool {
    arguments.len() == parameters.len() && arguments.iter().zip(parameters).all(|(a, p)| a.suits(p))
}

fn accepts_boxed(parameters: &[Ty], arguments: &[Poly]) -> bool {
    arguments.len() == parameters.len()
        && arguments.iter().zip(parameters).all(|(a, p)| *p == Ty::OBJECT || a.suits(p))
}
