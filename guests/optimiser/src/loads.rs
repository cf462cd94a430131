//! Redundant loads: of what was just stored, of what was loaded before, and of new objects.

use super::facts::allocation;
use super::values::Values;
use guest_ir::graph::{Access, Address, Cfg, Graph, NodeId, Op, Slice};
use guest_program::Value;
use rustc_hash::FxHashMap;

/// How many stores to other places a search looks past. The bound keeps compile time linear.
pub const MAX_STORES_SKIPPED: usize = 12;

/// Must be asked in a preorder of the dominator tree.
#[derive(Default)]
pub struct Loads {
    /// The latest load of each place, under the earliest memory state with that content.
    earlier: FxHashMap<(Slice, Address, NodeId), NodeId>,
}

#[derive(PartialEq, Eq)]
pub enum Overlap {
    Same,
    Possible,
    None,
}

impl Loads {
    /// A node that already has the load's value.
    pub fn known_value(&mut self, values: &mut Values, cfg: &Cfg, load: NodeId) -> Option<NodeId> {
        let graph = &*values.graph;
        let Op::Load(access, slice) = graph[load].op else {
            return None;
        };
        let address = place(graph, load);
        let made_by = allocation(graph, address.base);
        match (slice, made_by.map(|maker| (graph[maker].op, maker))) {
            (Slice::Referent, _) => return None,
            (Slice::Length, Some((Op::AllocateArray(_), maker))) => {
                return Some(graph[maker].new_length());
            }
            (Slice::Class, Some((Op::Allocate(shape) | Op::AllocateArray(shape), _))) => {
                let class = values.context.layout.class_of[shape];
                return Some(values.constant(Value::Int(class.raw() as i32)));
            }
            _ => {}
        }

        let mut memory = graph[load].memory();
        for skipped in 0..=MAX_STORES_SKIPPED {
            if let Some(&earlier) = self.earlier.get(&(slice, address, memory))
                && cfg.control_dominates(graph.control(earlier), graph.control(load))
            {
                return Some(earlier);
            }
            let written_at = graph[memory].control.unwrap_or(Graph::START);
            if slice.is_written()
                && made_by.is_some_and(|maker| {
                    !cfg.control_dominates(maker, written_at)
                        && cfg.control_dominates(written_at, maker)
                })
            {
                return Some(match access {
                    Access::Primitive(primitive) => values.constant(Value::zero(primitive.kind())),
                    Access::Reference => values.constant(Value::Null),
                    Access::Narrow => values.make(Op::ConN, &[]),
                });
            }
            match overlap(graph, memory, slice, address) {
                Overlap::Same => return Some(graph[memory].stored_value()),
                Overlap::None if skipped < MAX_STORES_SKIPPED => memory = graph[memory].memory(),
                _ => break,
            }
        }
        self.earlier.insert((slice, address, memory), load);
        None
    }
}

/// The address of a load or store, with the same base whichever checks it has passed.
pub fn place(graph: &Graph, access: NodeId) -> Address {
    let address = graph.address(access);
    Address { base: graph.uncast(address.base), ..address }
}

/// Whether the node that made a memory state wrote to a place.
pub fn overlap(graph: &Graph, memory: NodeId, slice: Slice, address: Address) -> Overlap {
    let Op::Store(_, written) = graph[memory].op else {
        return Overlap::Possible;
    };
    let other = place(graph, memory);
    let is_new = |base| allocation(graph, base).is_some();
    let is_other_than_new = |base| is_new(base) || matches!(graph[base].op, Op::Parm(..));
    let are_different_objects = address.base != other.base
        && (is_new(address.base) || is_new(other.base))
        && is_other_than_new(address.base)
        && is_other_than_new(other.base);
    if written != slice
        || are_different_objects
        || (other.index == address.index && other.displacement != address.displacement)
    {
        Overlap::None
    } else if other == address {
        Overlap::Same
    } else {
        Overlap::Possible
    }
}
