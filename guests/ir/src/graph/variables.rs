//! The node that each variable holds at one point, for building SSA form.

use super::NodeId;
use std::rc::Rc;

const CHUNK: usize = 32;

/// Copies share the chunks that neither has changed, so a branch in a method with many
/// variables costs little more than in one with few.
#[derive(Clone)]
pub(crate) struct Variables(Vec<Rc<[Option<NodeId>; CHUNK]>>);

impl Variables {
    pub fn new(count: usize) -> Self {
        Self(std::iter::repeat_n(Rc::new([None; CHUNK]), count.div_ceil(CHUNK)).collect())
    }

    pub fn get(&self, index: usize) -> Option<NodeId> {
        self.0[index / CHUNK][index % CHUNK]
    }

    pub fn set(&mut self, index: usize, value: Option<NodeId>) {
        if self.get(index) != value {
            Rc::make_mut(&mut self.0[index / CHUNK])[index % CHUNK] = value;
        }
    }

    /// The variables on which any of the others disagrees with this one, in order.
    pub fn differences<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Vec<usize> {
        let mut differing = Vec::new();
        for other in others {
            for (number, (ours, theirs)) in self.0.iter().zip(&other.0).enumerate() {
                if !Rc::ptr_eq(ours, theirs) {
                    let slots = (0..CHUNK).filter(|&slot| ours[slot] != theirs[slot]);
                    differing.extend(slots.map(|slot| number * CHUNK + slot));
                }
            }
        }
        differing.sort_unstable();
        differing.dedup();
        differing
    }
}
