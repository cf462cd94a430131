//! The node that each variable holds at one point, for building SSA form.

use super::NodeId;
use std::rc::Rc;

const WIDTH: usize = 32;

type Leaf = Rc<[Option<NodeId>; WIDTH]>;

/// A shallow tree whose copies share what neither has changed, so that a branch in a method with
/// many variables costs little more than in one with few.
#[derive(Clone)]
pub struct Variables(Vec<Rc<Vec<Leaf>>>);

impl Variables {
    pub fn new(count: usize) -> Self {
        let leaves = count.div_ceil(WIDTH);
        let leaf = Rc::new([None; WIDTH]);
        let branch = Rc::new(vec![leaf; leaves.min(WIDTH)]);
        Self(vec![branch; leaves.div_ceil(WIDTH)])
    }

    pub fn get(&self, index: usize) -> Option<NodeId> {
        self.0[index / WIDTH / WIDTH][index / WIDTH % WIDTH][index % WIDTH]
    }

    pub fn set(&mut self, index: usize, value: Option<NodeId>) {
        if self.get(index) != value {
            let branch = Rc::make_mut(&mut self.0[index / WIDTH / WIDTH]);
            Rc::make_mut(&mut branch[index / WIDTH % WIDTH])[index % WIDTH] = value;
        }
    }

    /// The variables on which any of the others disagrees with this one, in order.
    pub fn differences<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Vec<usize> {
        let mut differing = Vec::new();
        for other in others {
            for (branch, ours, theirs) in unshared(&self.0, &other.0) {
                for (leaf, ours, theirs) in unshared(ours, theirs) {
                    let slots = (0..WIDTH).filter(|&slot| ours[slot] != theirs[slot]);
                    differing.extend(slots.map(|slot| (branch * WIDTH + leaf) * WIDTH + slot));
                }
            }
        }
        differing.sort_unstable();
        differing.dedup();
        differing
    }
}

fn unshared<'a, T>(
    ours: &'a [Rc<T>],
    theirs: &'a [Rc<T>],
) -> impl Iterator<Item = (usize, &'a T, &'a T)> {
    (ours.iter().zip(theirs).enumerate())
        .filter(|(_, (ours, theirs))| !Rc::ptr_eq(ours, theirs))
        .map(|(index, (ours, theirs))| (index, &**ours, &**theirs))
}
