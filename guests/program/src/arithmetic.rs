//! Java's operators on primitive values. The optimiser has its own, so each checks the other.

use crate::{Arithmetic, Condition, Exception, Primitive, Value};

pub fn binary(op: Arithmetic, left: Value, right: Value) -> Result<Value, Exception> {
    macro_rules! integer {
        ($a:expr, $b:expr, $unsigned:ty) => {
            match op {
                Arithmetic::Add => $a.wrapping_add($b),
                Arithmetic::Sub => $a.wrapping_sub($b),
                Arithmetic::Mul => $a.wrapping_mul($b),
                Arithmetic::Div | Arithmetic::Mod if $b == 0 => return Err(Exception::Arithmetic),
                Arithmetic::Div => $a.wrapping_div($b),
                Arithmetic::Mod => $a.wrapping_rem($b),
                Arithmetic::And => $a & $b,
                Arithmetic::Or => $a | $b,
                Arithmetic::Xor => $a ^ $b,
                Arithmetic::LShift => $a.wrapping_shl($b as u32),
                Arithmetic::RShift => $a.wrapping_shr($b as u32),
                Arithmetic::URShift => ($a as $unsigned).wrapping_shr($b as u32).cast_signed(),
            }
        };
    }
    macro_rules! floating {
        ($a:expr, $b:expr) => {
            match op {
                Arithmetic::Add => $a + $b,
                Arithmetic::Sub => $a - $b,
                Arithmetic::Mul => $a * $b,
                Arithmetic::Div => $a / $b,
                Arithmetic::Mod => $a % $b,
                _ => unreachable!("{op:?} takes integers"),
            }
        };
    }
    Ok(match (left, right) {
        (Value::Int(a), Value::Int(b)) => Value::Int(integer!(a, b, u32)),
        (Value::Long(a), Value::Long(b)) => Value::Long(integer!(a, b, u64)),
        (Value::Long(a), Value::Int(count)) => Value::Long(integer!(a, i64::from(count), u64)),
        (Value::Float(a), Value::Float(b)) => Value::Float(floating!(a, b)),
        (Value::Double(a), Value::Double(b)) => Value::Double(floating!(a, b)),
        _ => unreachable!("the operands were promoted"),
    })
}

pub fn negate(value: Value) -> Value {
    match value {
        Value::Int(a) => Value::Int(a.wrapping_neg()),
        Value::Long(a) => Value::Long(a.wrapping_neg()),
        Value::Float(a) => Value::Float(-a),
        Value::Double(a) => Value::Double(-a),
        Value::Null => unreachable!("the operand is a number"),
    }
}

pub fn compare(condition: Condition, left: Value, right: Value) -> bool {
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => condition.holds(a, b),
        (Value::Long(a), Value::Long(b)) => condition.holds(a, b),
        (Value::Float(a), Value::Float(b)) => condition.holds(a, b),
        (Value::Double(a), Value::Double(b)) => condition.holds(a, b),
        _ => unreachable!("the operands were promoted"),
    }
}

pub fn convert(value: Value, to: Primitive) -> Value {
    // Rust's `as` saturates and turns NaN into 0, as Java does. The narrow types go through `int`.
    macro_rules! from {
        ($a:expr) => {
            match to {
                Primitive::Byte => Value::Int(($a as i32 as i8).into()),
                Primitive::Short => Value::Int(($a as i32 as i16).into()),
                Primitive::Char => Value::Int(($a as i32 as u16).into()),
                Primitive::Boolean | Primitive::Int => Value::Int($a as i32),
                Primitive::Long => Value::Long($a as i64),
                Primitive::Float => Value::Float($a as f32),
                Primitive::Double => Value::Double($a as f64),
            }
        };
    }
    match value {
        Value::Int(a) => from!(a),
        Value::Long(a) if to == Primitive::Float => Value::nearest_float(a),
        Value::Long(a) => from!(a),
        Value::Float(a) => from!(a),
        Value::Double(a) => from!(a),
        Value::Null => unreachable!("the operand is a number"),
    }
}
