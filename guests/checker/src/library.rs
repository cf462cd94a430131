//! The classes and methods of Java's library that are in the subset.

use super::body::Body;
use super::call::accepts;
use super::code::Typed;
use super::initialisation::STATIC;
use super::names::{LibraryClass, Named, Role};
use super::poly::{Diamond, Poly, QUEUE};
use super::throws::Throwable;
use super::types::{Argument, Ty};
use super::variable::Meaning;
use guest_parser::syntax::{Expr, ExprKind, Name, TypeName};
use guest_parser::{MAX_NESTING, Result, error, too_deep, unsupported};
use guest_program::{
    CharacterClass, Class, ExpressionKind, Library, Place, Position, Primitive, ReferenceKind,
    Type, Value,
};
use guest_references::Command;

pub fn member(class: LibraryClass, name: Name) -> Result<Meaning<'static>> {
    use Primitive::*;
    let constant =
        |value, ty: Primitive| Ok(Meaning::Value(Typed::literal(value, ty, name.position)));
    match (class.role, name.text) {
        (Role::System, "out") => Ok(Meaning::Named(Named::Library(LibraryClass {
            name: "System.out",
            role: Role::SystemOut,
        }))),
        (Role::Boxed(ty), "MIN_VALUE") => constant(ty.limits()[0], ty),
        (Role::Boxed(ty), "MAX_VALUE") => constant(ty.limits()[1], ty),
        (Role::Boxed(ty @ (Float | Double)), "NaN" | "POSITIVE_INFINITY" | "NEGATIVE_INFINITY") => {
            let value = match name.text {
                "NaN" => f64::NAN,
                "POSITIVE_INFINITY" => f64::INFINITY,
                _ => f64::NEG_INFINITY,
            };
            constant(
                if ty == Float { Value::Float(value as f32) } else { Value::Double(value) },
                ty,
            )
        }
        _ => unsupported(name.position, format!("`{}.{}`", class.name, name.text)),
    }
}

/// The `println` for a value of this type.
pub fn print_function(ty: &Ty) -> Option<Library> {
    match ty.primitive()? {
        Primitive::Boolean => Some(Library::PrintBoolean),
        Primitive::Char => Some(Library::PrintChar),
        Primitive::Byte | Primitive::Short | Primitive::Int => Some(Library::PrintInt),
        Primitive::Long => Some(Library::PrintLong),
        Primitive::Float | Primitive::Double => None,
    }
}

/// A library function, its parameters and its result.
type Signature = (Library, Vec<Ty>, Ty);

impl<'s> Body<'_, 's> {
    pub fn library_function(
        &mut self,
        class: LibraryClass,
        name: Name,
        arguments: &'s [Expr<'s>],
    ) -> Result<Typed> {
        use Role::{Boxed, System, SystemOut, Thread, WhiteBox};
        let text = match arguments {
            [] => Some(""),
            [Expr { kind: ExprKind::String(text), .. }] => Some(text.as_str()),
            _ => None,
        };
        let constant_call = match (class.role, name.text, text) {
            (SystemOut, "println", Some(text)) => {
                Some(Library::PrintString(self.checker.program.strings.push(text.to_owned())))
            }
            (WhiteBox, "concurrentGCRunTo", Some(text)) => match text.parse() {
                Ok(breakpoint) => Some(Library::ControlMarker(Command::RunTo(breakpoint))),
                Err(unknown) => return error(name.position, format!("{unknown}")),
            },
            _ => None,
        };
        if let Some(function) = constant_call {
            return Ok(Typed::new(
                ExpressionKind::Library(function, Vec::new()),
                Ty::Void,
                name.position,
            ));
        }

        let arguments = self.arguments(arguments)?;
        let action = |function, parameters: &[Ty]| Some((function, parameters.to_vec(), Ty::Void));
        let control = |command| action(Library::ControlMarker(command), &[]);
        let predicate = |class| Some((Library::Is(class), vec![Ty::INT], Ty::BOOLEAN));
        let signature = match (class.role, name.text) {
            (SystemOut, "println") => {
                let ty = &arguments[0].ty;
                print_function(ty).and_then(|function| action(function, std::slice::from_ref(ty)))
            }
            (System, "gc") => action(Library::Gc, &[]),
            (Thread, "sleep") => action(Library::Sleep, &[Ty::LONG]),
            (Role::Type(Class::AnyReference | Class::Reference(_)), "reachabilityFence") => {
                action(Library::ReachabilityFence, &[Ty::OBJECT])
            }
            (WhiteBox, "concurrentGCAcquireControl") => control(Command::Acquire),
            (WhiteBox, "concurrentGCRunToIdle") => control(Command::RunToIdle),
            (WhiteBox, "concurrentGCReleaseControl") => control(Command::Release),
            (Boxed(ty @ Primitive::Float), "floatToIntBits") => {
                Some((Library::FloatToIntBits, vec![ty.into()], Ty::INT))
            }
            (Boxed(ty @ Primitive::Double), "doubleToLongBits") => {
                Some((Library::DoubleToLongBits, vec![ty.into()], Ty::LONG))
            }
            (Boxed(Primitive::Char), "isDigit") => predicate(CharacterClass::Digit),
            (Boxed(Primitive::Char), "isLowerCase") => predicate(CharacterClass::LowerCase),
            (Boxed(Primitive::Char), "isUpperCase") => predicate(CharacterClass::UpperCase),
            (Boxed(Primitive::Char), "isWhitespace") => predicate(CharacterClass::Whitespace),
            _ => None,
        };
        let callee = format!("{}.{}", class.name, name.text);
        self.library_call(signature, arguments, &callee, name.position)
    }

    pub fn library_method(
        &mut self,
        receiver: Typed,
        name: Name,
        arguments: &'s [Expr<'s>],
    ) -> Result<Poly> {
        let position = name.position;
        let mut arguments = self.arguments(arguments)?;
        let raw = Argument::Exact(Ty::OBJECT);
        let argument = receiver.ty.argument().unwrap_or(&raw);
        let signature = match receiver.ty.erased() {
            Type::Class(class @ (Class::AnyReference | Class::Reference(_)), 0) => {
                let kind = if let Class::Reference(kind) = class { Some(kind) } else { None };
                match name.text {
                    "get" => Some((Library::Get(kind), vec![], Ty::OBJECT)),
                    "refersTo" => accepts(&[argument.lower_bound()], &arguments).then(|| {
                        (Library::RefersTo(kind), vec![argument.upper_bound()], Ty::BOOLEAN)
                    }),
                    "clear" => Some((Library::Clear, vec![], Ty::Void)),
                    "enqueue" => Some((Library::Enqueue, vec![], Ty::BOOLEAN)),
                    _ => None,
                }
            }
            QUEUE => {
                let erased = Type::Class(Class::AnyReference, 0);
                let reference = match receiver.ty.argument() {
                    Some(argument) => {
                        Ty::generic(erased, Argument::Extends(argument.upper_bound()))
                    }
                    None => erased.into(),
                };
                if name.text == "remove" && arguments.is_empty() {
                    arguments.push(Typed::int(0, position).into());
                }
                match name.text {
                    "poll" => Some((Library::Poll, vec![], reference)),
                    "remove" => Some((Library::Remove, vec![Ty::LONG], reference)),
                    _ => None,
                }
            }
            Type::Class(Class::TestInfo, 0) if name.text == "isWarmUp" && arguments.is_empty() => {
                return Ok(self.is_warm_up(receiver, position).into());
            }
            _ => None,
        };
        let callee = format!("{}.{}", self.checker.describe(&receiver.ty), name.text);
        let mut call = self.library_call(signature, arguments, &callee, position)?;
        if let ExpressionKind::Library(_, arguments) = &mut call.code.kind {
            arguments.insert(0, receiver.code);
        }
        Ok(if name.text == "get" { Poly::referent(call, argument) } else { call.into() })
    }

    fn is_warm_up(&mut self, info: Typed, position: Position) -> Typed {
        let checker = &mut *self.checker;
        let field = (checker.program.warming_up)
            .unwrap_or_else(|| checker.add_field(self.class, "<warming up>", Ty::BOOLEAN, STATIC));
        checker.program.warming_up = Some(field);
        Typed::read(Place::Static(field), Ty::BOOLEAN, position)
            .after(vec![info.statement()], Vec::new())
    }

    pub fn library_constructor(
        &mut self,
        ty: Ty,
        name: &TypeName,
        arguments: &'s [Expr<'s>],
        position: Position,
    ) -> Result<Poly> {
        let mut arguments = self.arguments(arguments)?;
        let signature = match ty.erased() {
            QUEUE => Some((Library::NewQueue, vec![], ty.clone())),
            Type::Class(Class::Reference(kind), _) => {
                self.checker.program.has_reference_objects = true;
                if arguments.len() == 1 && kind != ReferenceKind::Phantom {
                    arguments.push(Typed::literal(Value::Null, Ty::Null, position).into());
                }
                let parameters = match ty.argument().map(Argument::upper_bound) {
                    Some(referent) => {
                        vec![referent.clone(), Ty::generic(QUEUE, Argument::Super(referent))]
                    }
                    None => vec![Ty::OBJECT, QUEUE.into()],
                };
                Some((Library::NewReference(kind), parameters, ty.clone()))
            }
            _ => None,
        };
        let diamond = if name.is_diamond() { "<>" } else { "" };
        let callee = format!("new {}{diamond}", self.checker.describe(&ty));
        match signature {
            Some((function, parameters, _))
                if name.is_diamond() && accepts(&parameters, &arguments) =>
            {
                let diamond = Diamond {
                    class: ty.erased(),
                    function,
                    arguments: arguments.try_into().ok(),
                    position,
                };
                match Poly::diamond(diamond) {
                    Some(value) if value.ty.depth() > MAX_NESTING as usize => too_deep(position),
                    Some(value) => Ok(value),
                    None => error(position, "this queue does not take references to this object"),
                }
            }
            _ => self.library_call(signature, arguments, &callee, position).map(Poly::from),
        }
    }

    fn library_call(
        &mut self,
        signature: Option<Signature>,
        arguments: Vec<Poly>,
        callee: &str,
        position: Position,
    ) -> Result<Typed> {
        let Some((function, parameters, result)) =
            signature.filter(|signature| accepts(&signature.1, &arguments))
        else {
            return unsupported(
                position,
                format!("`{callee}({})`", self.describe_arguments(&arguments)),
            );
        };
        if matches!(function, Library::Sleep | Library::Remove) {
            self.check_thrown(&[Throwable::Interrupted], position)?;
        }
        let arguments = self.pass(arguments, &parameters);
        Ok(Typed::new(ExpressionKind::Library(function, arguments), result, position))
    }
}
