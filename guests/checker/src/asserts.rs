//! `Asserts`, as in HotSpot's test library: how a program without `throw` says that it failed.

use super::body::Body;
use super::code::Typed;
use super::library::print_function;
use super::types::Ty;
use guest_parser::syntax::{BinaryOp, Expr, Name};
use guest_parser::{Result, unsupported};
use guest_program::{
    ASSERTION_PREFIX, Condition, ExpressionKind, Library, Primitive, Statement, Value,
};

impl<'s> Body<'_, 's> {
    /// A failed assertion prints its line and any primitive arguments, and then throws.
    pub fn assertion(&mut self, name: Name, arguments: &'s [Expr<'s>]) -> Result<Typed> {
        let position = name.position;
        let truth = |value: bool| Typed::literal(Value::Int(value.into()), Ty::BOOLEAN, position);
        let null = Typed::literal(Value::Null, Ty::Null, position);
        let (condition, implied) = match name.text {
            "assertEQ" | "assertEquals" => (Condition::Eq, vec![]),
            "assertNE" | "assertNotEquals" => (Condition::Ne, vec![]),
            "assertLT" | "assertLessThan" => (Condition::Lt, vec![]),
            "assertLTE" | "assertLessThanOrEqual" => (Condition::Le, vec![]),
            "assertGT" | "assertGreaterThan" => (Condition::Gt, vec![]),
            "assertGTE" | "assertGreaterThanOrEqual" => (Condition::Ge, vec![]),
            "assertTrue" => (Condition::Eq, vec![truth(true)]),
            "assertFalse" => (Condition::Eq, vec![truth(false)]),
            "assertNull" => (Condition::Eq, vec![null]),
            "assertNotNull" => (Condition::Ne, vec![null]),
            "fail" => (Condition::Eq, vec![truth(true), truth(false)]),
            other => return unsupported(position, format!("`Asserts.{other}`")),
        };
        if arguments.len() + implied.len() != 2 {
            return unsupported(
                position,
                format!("`Asserts.{}` with {} arguments", name.text, arguments.len()),
            );
        }
        self.with_temporaries(|body, code| {
            let mut given = Vec::new();
            for argument in arguments {
                let value = body.expression(argument)?;
                given.push(body.temporary(value, code).1);
            }
            let mut operands = given.iter().cloned().chain(implied);
            let [mut left, mut right] =
                [(); 2].map(|()| operands.next().expect("they were counted"));
            // As with boxed numbers, NaN equals itself and 0.0 does not equal -0.0.
            if let (Condition::Eq | Condition::Ne, Some(a), Some(b)) =
                (condition, left.ty.numeric(), right.ty.numeric())
            {
                [left, right] =
                    [left, right].map(|side| bits(side.converted(a.max(b).max(Primitive::Int))));
            }
            let holds = body.binary(BinaryOp::Compare(condition), left, right, position)?;
            let (_, holds) = body.temporary(holds, code);

            let heading =
                format!("{ASSERTION_PREFIX}Asserts.{} at line {}", name.text, position.line);
            let heading = Library::PrintString(body.checker.program.strings.push(heading));
            let call = |function, arguments| {
                Typed::new(ExpressionKind::Library(function, arguments), Ty::Void, position)
            };
            let mut report = vec![call(heading, vec![]).statement()];
            for value in given.into_iter().map(bits) {
                report.extend(
                    print_function(&value.ty)
                        .map(|function| call(function, vec![value.code]).statement()),
                );
            }
            code.push(Statement::If(holds.code.clone(), Vec::new(), report));
            Ok(call(Library::Assert, vec![holds.code]))
        })
    }
}

/// The bits of a floating-point number, and any other value as it is.
fn bits(value: Typed) -> Typed {
    let (function, ty) = match value.ty.primitive() {
        Some(Primitive::Float) => (Library::FloatToIntBits, Ty::INT),
        Some(Primitive::Double) => (Library::DoubleToLongBits, Ty::LONG),
        _ => return value,
    };
    let position = value.position();
    Typed::new(ExpressionKind::Library(function, vec![value.code]), ty, position)
}
