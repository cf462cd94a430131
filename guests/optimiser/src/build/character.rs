//! The `Character` predicates: inline for Latin-1, and by the runtime for all else.

use super::Builder;
use guest_ir::graph::{Comparison, IfKind, NodeId, Number, Op};
use guest_program::{
    Arithmetic, CharacterClass, Condition, Library, RuntimeCall, Value, ValueKind,
};

impl Builder<'_> {
    pub(super) fn character_is(&mut self, class: CharacterClass, c: NodeId) -> NodeId {
        let is_latin1 = self.is_at_most(c, 0xFF);
        let beyond = self.branch_on(IfKind::Likely, is_latin1);
        self.choose(
            beyond,
            |builder| match class {
                _ if builder.context.flags.character_intrinsics => {
                    builder.pinned(Op::CharacterIs(class), &[c])
                }
                CharacterClass::Digit => builder.digit_by_range(c),
                _ => builder.member_by_bits(class, c),
            },
            |builder| {
                builder.step(Op::CallRuntime(RuntimeCall::Library(Library::Is(class))), &[c]);
                builder.result(ValueKind::Int)
            },
        )
    }

    /// Negative values fail the test too.
    fn is_at_most(&mut self, value: NodeId, limit: i32) -> NodeId {
        let limit = self.constant(Value::Int(limit));
        self.test(Comparison::Unsigned, Condition::Le, [value, limit])
    }

    fn digit_by_range(&mut self, c: NodeId) -> NodeId {
        let [no, yes, first] = [0, 1, b'0'.into()].map(|it| self.constant(Value::Int(it)));
        let digit = self.pure(Op::Binary(Arithmetic::Sub, Number::Int), &[c, first]);
        let is_digit = self.is_at_most(digit, 9);
        self.pure(Op::CMove(Number::Int), &[is_digit, no, yes])
    }

    /// The set is a table of 256 bits in four `long`s. Compares pick the word, and a shift, which
    /// takes its count modulo 64, picks the bit.
    fn member_by_bits(&mut self, class: CharacterClass, c: NodeId) -> NodeId {
        let bits = |first: i32| {
            let members = (0..64).filter(|bit| class.contains(first + bit));
            Value::Long(members.fold(0, |bits, bit| bits | 1 << bit))
        };
        let mut above = self.constant(bits(192));
        let mut word = above;
        for first in [128, 64, 0] {
            let this = self.constant(bits(first));
            if this != above {
                let is_here_or_below = self.is_at_most(c, first + 63);
                word = self.pure(Op::CMove(Number::Long), &[is_here_or_below, word, this]);
            }
            above = this;
        }
        let shifted = self.pure(Op::Binary(Arithmetic::URShift, Number::Long), &[word, c]);
        let low = self.pure(Op::Conv(Number::Long, Number::Int), &[shifted]);
        let one = self.constant(Value::Int(1));
        self.pure(Op::Binary(Arithmetic::And, Number::Int), &[low, one])
    }
}
