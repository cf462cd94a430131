//! The classes and methods of Java's library that are in the subset.

use super::body::Body;
use super::call::accepts;
use super::code::Typed;
use super::types::{Argument, Ty};
use super::variable::Meaning;
use guest_parser::syntax::{Expr, ExprKind, Name};
use guest_parser::{Result, error, unsupported};
use guest_program::{
    CharacterClass, Class, ExpressionKind, Library, Position, Primitive, ReferenceKind, Type, Value,
};
use guest_references::Command;
use std::rc::Rc;

/// Something that only has static members.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LibraryClass {
    System,
    SystemOut,
    Thread,
    Reference,
    WhiteBox,
    Boxed(Primitive),
}

const CLASSES: [(&str, LibraryClass); 12] = [
    ("System", LibraryClass::System),
    ("System.out", LibraryClass::SystemOut),
    ("Thread", LibraryClass::Thread),
    ("Reference", LibraryClass::Reference),
    ("WhiteBox", LibraryClass::WhiteBox),
    ("Byte", LibraryClass::Boxed(Primitive::Byte)),
    ("Short", LibraryClass::Boxed(Primitive::Short)),
    ("Character", LibraryClass::Boxed(Primitive::Char)),
    ("Integer", LibraryClass::Boxed(Primitive::Int)),
    ("Long", LibraryClass::Boxed(Primitive::Long)),
    ("Float", LibraryClass::Boxed(Primitive::Float)),
    ("Double", LibraryClass::Boxed(Primitive::Double)),
];

impl LibraryClass {
    pub fn named(name: &str) -> Option<Self> {
        Some(CLASSES.iter().find(|entry| entry.0 == name)?.1)
    }

    fn name(self) -> &'static str {
        let entry = CLASSES.iter().find(|entry| entry.1 == self);
        entry.expect("it came from the table").0
    }
}

pub fn member(class: LibraryClass, name: Name) -> Result<Meaning> {
    use Primitive::*;
    let constant =
        |value, ty: Primitive| Ok(Meaning::Value(Typed::literal(value, ty, name.position)));
    match (class, name.text) {
        (LibraryClass::System, "out") => Ok(Meaning::Library(LibraryClass::SystemOut)),
        (LibraryClass::Boxed(ty), "MIN_VALUE" | "MAX_VALUE") => {
            let ints = |min: i32, max: i32| (Value::Int(min), Value::Int(max));
            let (min, max) = match ty {
                Boolean | Byte => ints(i8::MIN.into(), i8::MAX.into()),
                Short => ints(i16::MIN.into(), i16::MAX.into()),
                Char => ints(0, u16::MAX.into()),
                Int => ints(i32::MIN, i32::MAX),
                Long => (Value::Long(i64::MIN), Value::Long(i64::MAX)),
                Float => (Value::Float(f32::from_bits(1)), Value::Float(f32::MAX)),
                Double => (Value::Double(f64::from_bits(1)), Value::Double(f64::MAX)),
            };
            constant(if name.text == "MIN_VALUE" { min } else { max }, ty)
        }
        (
            LibraryClass::Boxed(ty @ (Float | Double)),
            "NaN" | "POSITIVE_INFINITY" | "NEGATIVE_INFINITY",
        ) => {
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
        _ => unsupported(name.position, format!("`{}.{}`", class.name(), name.text)),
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
        use LibraryClass::*;
        let text = match arguments {
            [] => Some(""),
            [Expr { kind: ExprKind::String(text), .. }] => Some(text.as_str()),
            _ => None,
        };
        let constant_call = match (class, name.text, text) {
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
        let signature = match (class, name.text) {
            (SystemOut, "println") => match arguments[0].ty.primitive() {
                Some(Primitive::Boolean) => action(Library::PrintBoolean, &[Ty::BOOLEAN]),
                Some(Primitive::Char) => action(Library::PrintChar, &[Primitive::Char.into()]),
                Some(Primitive::Long) => action(Library::PrintLong, &[Ty::LONG]),
                _ => action(Library::PrintInt, &[Ty::INT]),
            },
            (System, "gc") => action(Library::Gc, &[]),
            (Thread, "sleep") => action(Library::Sleep, &[Ty::LONG]),
            (Reference, "reachabilityFence") => action(Library::ReachabilityFence, &[Ty::OBJECT]),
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
        let callee = format!("{}.{}", class.name(), name.text);
        self.library_call(signature, arguments, &callee, name.position)
    }

    pub fn library_method(
        &mut self,
        receiver: Typed,
        name: Name,
        arguments: &'s [Expr<'s>],
    ) -> Result<Typed> {
        let position = name.position;
        let mut arguments = self.arguments(arguments)?;
        let referent = receiver.ty.argument();
        let signature = match receiver.ty.erased() {
            Type::Class(class @ (Class::AnyReference | Class::Reference(_)), 0) => {
                let kind = if let Class::Reference(kind) = class { Some(kind) } else { None };
                match name.text {
                    "get" => Some((Library::Get(kind), vec![], Ty::OBJECT)),
                    "refersTo" => {
                        Some((Library::RefersTo(kind), vec![referent.clone()], Ty::BOOLEAN))
                    }
                    "clear" => Some((Library::Clear, vec![], Ty::Void)),
                    "enqueue" => Some((Library::Enqueue, vec![], Ty::BOOLEAN)),
                    _ => None,
                }
            }
            Type::Class(Class::ReferenceQueue, 0) => {
                let argument = Some(Rc::new(Argument::Extends(referent.clone())));
                let reference = Ty::Of(Type::Class(Class::AnyReference, 0), argument);
                if name.text == "remove" && arguments.is_empty() {
                    arguments.push(Typed::int(0, position));
                }
                match name.text {
                    "poll" => Some((Library::Poll, vec![], reference)),
                    "remove" => Some((Library::Remove, vec![Ty::LONG], reference)),
                    _ => None,
                }
            }
            _ => None,
        };
        let callee = format!("{}.{}", self.checker.describe(&receiver.ty), name.text);
        let mut call = self.library_call(signature, arguments, &callee, position)?;
        if let ExpressionKind::Library(_, arguments) = &mut call.code.kind {
            arguments.insert(0, receiver.code);
        }
        match name.text {
            "get" => self.cast(call, referent, position),
            _ => Ok(call),
        }
    }

    pub fn library_constructor(
        &mut self,
        mut ty: Ty,
        arguments: &'s [Expr<'s>],
        position: Position,
    ) -> Result<Typed> {
        let mut arguments = self.arguments(arguments)?;
        if let (Ty::Of(_, Some(argument)), Some(referent)) = (&mut ty, arguments.first())
            && matches!(**argument, Argument::Inferred(_))
            && referent.ty.is_reference()
        {
            *argument = Rc::new(Argument::Inferred(referent.ty.clone()));
        }
        let signature = match ty.erased() {
            Type::Class(Class::ReferenceQueue, _) => Some((Library::NewQueue, vec![], ty.clone())),
            Type::Class(Class::Reference(kind), _) => {
                self.checker.program.has_reference_objects = true;
                if arguments.len() == 1 && kind != ReferenceKind::Phantom {
                    arguments.push(Typed::literal(Value::Null, Ty::Null, position));
                }
                let queue = Type::Class(Class::ReferenceQueue, 0).into();
                Some((Library::NewReference(kind), vec![ty.argument(), queue], ty.clone()))
            }
            _ => None,
        };
        let callee = format!("new {}", self.checker.describe(&ty));
        self.library_call(signature, arguments, &callee, position)
    }

    fn library_call(
        &mut self,
        signature: Option<Signature>,
        arguments: Vec<Typed>,
        callee: &str,
        position: Position,
    ) -> Result<Typed> {
        match signature {
            Some((function, parameters, result))
                if accepts(&parameters, arguments.iter().map(|a| &a.ty)) =>
            {
                let arguments = self.pass(arguments, &parameters)?;
                Ok(Typed::new(ExpressionKind::Library(function, arguments), result, position))
            }
            _ => unsupported(
                position,
                format!("`{callee}({})`", self.describe_arguments(&arguments)),
            ),
        }
    }
}
