//! Multiplication and division by constants, in cheaper operations.
//!
//! Division follows Granlund and Montgomery: for `2^(l-1) < d < 2^l` and `m = 2^(N-1+l) / d + 1`,
//! the quotient of an `N`-bit `x` is `x * m >> (N-1+l)`, plus one if `x` is negative.

use super::{Values, range};
use guest_ir::graph::{NodeId, Number, Op};
use guest_program::Arithmetic::{self, *};

impl Values<'_> {
    pub(super) fn reduce_strength(
        &mut self,
        op: Arithmetic,
        number: Number,
        value: NodeId,
        constant: i64,
    ) -> Option<NodeId> {
        let size = constant.unsigned_abs();
        if size < 2 || size >> (number.bits() - 1) != 0 {
            return None;
        }
        Some(match op {
            Mul if constant > 0 && size.is_power_of_two() => {
                self.with_constant(LShift, number, value, size.ilog2().into())
            }
            Div if constant > 0 => self.divide(number, value, size),
            Div => {
                let quotient = self.divide(number, value, size);
                self.make(Op::Neg(number), &[quotient])
            }
            Mod if size.is_power_of_two() && range(self.graph, value).low >= 0 => {
                self.with_constant(And, number, value, size as i64 - 1)
            }
            Mod => {
                let quotient = self.divide(number, value, size);
                let multiple = self.with_constant(Mul, number, quotient, size as i64);
                self.binary(Sub, number, value, multiple)
            }
            _ => return None,
        })
    }

    fn divide(&mut self, number: Number, value: NodeId, divisor: u64) -> NodeId {
        let bits = i64::from(number.bits());
        let log = i64::from(divisor.next_power_of_two().ilog2());
        let sign = (range(self.graph, value).low < 0)
            .then(|| self.with_constant(RShift, number, value, bits - 1));
        if divisor.is_power_of_two() {
            // A shift rounds down, so a negative value first gets `divisor - 1` added.
            let biased = sign.map_or(value, |sign| {
                let bias = self.with_constant(URShift, number, sign, bits - log);
                self.binary(Add, number, value, bias)
            });
            return self.with_constant(RShift, number, biased, log);
        }
        let multiplier = ((1_u128 << (bits - 1 + log)) / u128::from(divisor) + 1) as i64;
        let rounded_down = if number == Number::Int {
            let wide = self.widen(value);
            let product = self.with_constant(Mul, Number::Long, wide, multiplier);
            let shifted = self.with_constant(RShift, Number::Long, product, bits - 1 + log);
            self.truncate(shifted)
        } else {
            // As a signed long the multiplier is 2^64 too small, which adding the value repairs.
            let multiplier = self.integer(number, multiplier);
            let high = self.make(Op::MulHiL, &[value, multiplier]);
            let high = self.binary(Add, number, high, value);
            self.with_constant(RShift, number, high, log - 1)
        };
        sign.map_or(rounded_down, |sign| self.binary(Sub, number, rounded_down, sign))
    }
}
