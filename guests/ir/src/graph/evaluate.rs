//! What the pure nodes compute, for constant folding and the graph executor.

use super::{Comparison, Number, Op};
use guest_program::{Arithmetic, Condition, Primitive, Value};

/// The result of an arithmetic node. `None` for other nodes, and for a division by zero.
/// A unary node ignores `right`.
pub fn evaluate(op: Op, left: Value, right: Value) -> Option<Value> {
    Some(match (op, left, right) {
        (Op::Binary(op, number), ..) if number.is_integer() => {
            let result = integer(op, number.bits(), left.integer()?, right.integer()?)?;
            Value::from_bits(number.into(), result as u64)
        }
        // A double has more than twice a float's precision, so rounding twice does no harm.
        (Op::Binary(op, _), Value::Float(a), Value::Float(b)) => {
            Value::Float(floating(op, a.into(), b.into())? as f32)
        }
        (Op::Binary(op, _), Value::Double(a), Value::Double(b)) => {
            Value::Double(floating(op, a, b)?)
        }
        (Op::MulHiL, Value::Long(a), Value::Long(b)) => {
            Value::Long(((i128::from(a) * i128::from(b)) >> 64) as i64)
        }
        (Op::Neg(number), ..) => {
            let bits = match number.is_integer() {
                true => left.bits().wrapping_neg(),
                false => left.bits() ^ (1 << (number.bits() - 1)),
            };
            Value::from_bits(number.into(), bits)
        }
        (Op::Conv(_, to), Value::Float(a), _) => from_floating(a.into(), to),
        (Op::Conv(_, to), Value::Double(a), _) => from_floating(a, to),
        (Op::Conv(_, Number::Float), ..) => Value::nearest_float(left.integer()?),
        (Op::Conv(_, Number::Double), ..) => Value::Double(left.integer()? as f64),
        (Op::Conv(_, to), ..) => Value::from_bits(to.into(), left.bits()),
        (Op::Narrow(Primitive::Byte), Value::Int(a), _) => Value::Int(a << 24 >> 24),
        (Op::Narrow(Primitive::Short), Value::Int(a), _) => Value::Int(a << 16 >> 16),
        (Op::Narrow(_), Value::Int(a), _) => Value::Int(a & 0xFFFF),
        (Op::MoveF2I, ..) => Value::Int(left.bits() as i32),
        (Op::MoveD2L, ..) => Value::Long(left.bits() as i64),
        (Op::CharacterIs(class), Value::Int(a @ 0..=255), _) => {
            Value::Int(class.contains(a).into())
        }
        _ => return None,
    })
}

/// The outcome of a test on two values, given as [`Value::bits`].
pub fn holds(comparison: Comparison, condition: Condition, left: u64, right: u64) -> bool {
    match comparison {
        Comparison::Number(Number::Float) => {
            condition.holds(f32::from_bits(left as u32), f32::from_bits(right as u32))
        }
        Comparison::Number(Number::Double) => {
            condition.holds(f64::from_bits(left), f64::from_bits(right))
        }
        Comparison::Unsigned => condition.holds(left as u32, right as u32),
        _ => condition.holds(left as i64, right as i64),
    }
}

/// Works on sign-extended values; the caller keeps the low `bits`.
fn integer(op: Arithmetic, bits: u32, a: i64, b: i64) -> Option<i128> {
    let count = b as u32 % bits;
    let (a, b) = (i128::from(a), i128::from(b));
    Some(match op {
        Arithmetic::Add => a + b,
        Arithmetic::Sub => a - b,
        Arithmetic::Mul => a * b,
        Arithmetic::Div => a.checked_div(b)?,
        Arithmetic::Mod => a.checked_rem(b)?,
        Arithmetic::And => a & b,
        Arithmetic::Or => a | b,
        Arithmetic::Xor => a ^ b,
        Arithmetic::LShift => a << count,
        Arithmetic::RShift => a >> count,
        Arithmetic::URShift => (a & ((1 << bits) - 1)) >> count,
    })
}

fn floating(op: Arithmetic, a: f64, b: f64) -> Option<f64> {
    Some(match op {
        Arithmetic::Add => a + b,
        Arithmetic::Sub => a - b,
        Arithmetic::Mul => a * b,
        Arithmetic::Div => a / b,
        Arithmetic::Mod => a % b,
        _ => return None,
    })
}

fn from_floating(value: f64, to: Number) -> Value {
    match to {
        Number::Int => Value::Int(value as i32),
        Number::Long => Value::Long(value as i64),
        Number::Float => Value::Float(value as f32),
        Number::Double => Value::Double(value),
    }
}
