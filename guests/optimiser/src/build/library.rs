//! Library calls: a few become nodes, and the runtime does the rest.

use super::Builder;
use guest_ir::graph::{NodeId, Number, Op};
use guest_program::{Condition, Library, ReferenceKind, RuntimeCall, Value, ValueKind};
use guest_references::CollectorKind;
use guest_runtime::{DOUBLE_NAN, FLOAT_NAN};

impl Builder<'_> {
    pub(super) fn library(
        &mut self,
        function: Library,
        arguments: &[NodeId],
        result: Option<ValueKind>,
    ) -> Option<NodeId> {
        let call = Op::CallRuntime(RuntimeCall::Library(function));
        Some(match function {
            Library::FloatToIntBits => {
                self.canonical_bits(arguments[0], Op::MoveF2I, Number::Int, Value::Int(FLOAT_NAN))
            }
            Library::DoubleToLongBits => self.canonical_bits(
                arguments[0],
                Op::MoveD2L,
                Number::Long,
                Value::Long(DOUBLE_NAN),
            ),
            Library::Is(class) => self.character_is(class, arguments[0]),
            Library::ReachabilityFence => {
                self.step(Op::ReachabilityFence, arguments);
                return None;
            }
            Library::Get(Some(ReferenceKind::Phantom)) => self.constant(Value::Null),
            Library::Get(Some(ReferenceKind::Weak)) => {
                let referent = self.load_referent(arguments[0]);
                if self.context.flags.collector == CollectorKind::Concurrent {
                    self.step(Op::KeepAliveBarrier, &[referent]);
                }
                referent
            }
            _ => {
                self.step(call, arguments);
                self.result(result?)
            }
        })
    }

    /// The raw bits, except that every NaN gives the same ones.
    fn canonical_bits(&mut self, value: NodeId, raw: Op, result: Number, nan: Value) -> NodeId {
        let is_number = self.compare(Condition::Eq, [value, value]);
        let (nan, raw) = (self.constant(nan), self.pure(raw, &[value]));
        self.pure(Op::CMove(result), &[is_number, nan, raw])
    }
}
