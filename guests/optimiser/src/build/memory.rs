//! Fields and array elements: their checks, addresses, loads and stores.

use super::Builder;
use guest_ir::graph::{Access, CastKind, Comparison, Graph, NodeId, Number, Op, Slice};
use guest_program::{Arithmetic, Condition, Exception, Place, Primitive, RuntimeCall, Type, Value};
use guest_references::layout::{ELEMENTS_OFFSET, LENGTH_OFFSET, REFERENT_OFFSET};

impl Builder<'_> {
    pub(super) fn read(&mut self, place: &Place, operands: &[NodeId]) -> NodeId {
        let (access, slice, address) = self.locate(place, operands);
        self.load(access, slice, address)
    }

    /// The last operand is the value, which is also the result.
    pub(super) fn write(&mut self, place: &Place, operands: &[NodeId]) -> NodeId {
        let (&value, operands) = operands.split_last().expect("an assignment has a value");
        let (access, slice, address) = self.locate(place, operands);
        if matches!(place, Place::Element(ty, _) if !ty.is_exact())
            && self.context.program.has_covariant_arrays
        {
            let array = self.graph[address].base();
            let test = self.ask_runtime(RuntimeCall::CanStore, &[array, value]);
            self.check(test, Exception::ArrayStore);
        }
        let stored = match access {
            Access::Narrow => self.pure(Op::EncodeP, &[value]),
            _ => value,
        };
        let memory = self.here().memory;
        self.here().memory = self.pinned(Op::Store(access, slice), &[memory, address, stored]);
        value
    }

    pub(super) fn length(&mut self, array: NodeId) -> NodeId {
        let address = self.offset(array, array, LENGTH_OFFSET);
        self.load(Access::Primitive(Primitive::Int), Slice::Length, address)
    }

    pub(super) fn load_referent(&mut self, reference: NodeId) -> NodeId {
        let address = self.offset(reference, reference, REFERENT_OFFSET);
        self.load(
            Access::of(Type::OBJECT, self.context.layout.classes.width()),
            Slice::Referent,
            address,
        )
    }

    pub(super) fn load(&mut self, access: Access, slice: Slice, address: NodeId) -> NodeId {
        let memory = if slice.is_written() { self.here().memory } else { Graph::START };
        let load = self.pinned(Op::Load(access, slice), &[memory, address]);
        match access {
            Access::Narrow => self.pure(Op::DecodeN, &[load]),
            _ => load,
        }
    }

    pub(super) fn offset(&mut self, base: NodeId, address: NodeId, bytes: u32) -> NodeId {
        let offset = self.constant(Value::Long(bytes.into()));
        self.pure(Op::AddP, &[base, address, offset])
    }

    fn locate(&mut self, place: &Place, operands: &[NodeId]) -> (Access, Slice, NodeId) {
        let layout = self.context.layout;
        let (field, base) = match (place, operands) {
            (&Place::Static(field), []) => (field, self.pure(Op::Statics, &[])),
            (&Place::Field(field, _), &[object]) => (field, self.not_null(object)),
            (&Place::Element(ty, _), &[array, index]) => {
                let access = Access::of(ty, layout.classes.width());
                return (access, Slice::Element(access), self.element(array, index, access));
            }
            _ => unreachable!("a local is not in memory"),
        };
        let address = self.offset(base, base, layout.field_offsets[field]);
        (
            Access::of(self.context.program.fields[field].ty, layout.classes.width()),
            Slice::Field(field),
            address,
        )
    }

    fn element(&mut self, array: NodeId, index: NodeId, access: Access) -> NodeId {
        let array = self.not_null(array);
        let length = self.length(array);
        let test = self.test(Comparison::Unsigned, Condition::Lt, [index, length]);
        self.check(test, Exception::ArrayIndexOutOfBounds);
        let index = self.pinned(Op::Cast(CastKind::Index), &[index, length]);
        let mut offset = self.pure(Op::Conv(Number::Int, Number::Long), &[index]);
        if access.bytes() > 1 {
            let shift = self.constant(Value::Int(access.bytes().ilog2() as i32));
            offset = self.pure(Op::Binary(Arithmetic::LShift, Number::Long), &[offset, shift]);
        }
        let indexed = self.pure(Op::AddP, &[array, array, offset]);
        self.offset(array, indexed, ELEMENTS_OFFSET)
    }
}
