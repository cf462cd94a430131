//! The heap verifier. From the roots and through every reference, referents included, it checks:
//!
//! - the target is aligned and lies wholly in allocated memory;
//! - it has a known class, and no length unless it is an array;
//! - no two targets overlap;
//! - a reference object's queue is a queue, and a queue holds only cleared reference objects that
//!   cannot be queued again.

use std::collections::BTreeMap;

use crate::arena::Arena;
use crate::classes::Shape;
use crate::free_list::UsedRanges;
use crate::layout::{HEAD_OFFSET, NEXT_OFFSET, OBJECT_ALIGNMENT, QUEUE_OFFSET, REFERENT_OFFSET};
use crate::objects::Objects;
use crate::{ClassId, Obj, Ref, Roots};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the heap is corrupt: {object:?}, reached from {}, {problem}",
    holder.map_or("a root".to_owned(), |holder| format!("{holder:?}")))]
pub struct Corruption {
    object: Obj,
    holder: Ref,
    problem: &'static str,
}

/// The allocation window must have been retired.
pub fn verify(arena: &Arena, roots: &mut dyn Roots) -> Result<(), Corruption> {
    let objects = &*arena.objects;
    let used = arena.free.used(&arena.space);
    let mut holders = BTreeMap::new();
    let mut pending: Vec<(Obj, Ref)> = Vec::new();
    arena.visit_roots(roots, &mut |root| pending.extend(root.map(|obj| (obj, None))));
    let corruption = |object, holder, problem| Corruption { object, holder, problem };

    while let Some((obj, holder)) = pending.pop() {
        if arena.statics.binary_search(&obj).is_ok() || holders.insert(obj, holder).is_some() {
            continue;
        }
        check_object(objects, &used, obj).map_err(|problem| corruption(obj, holder, problem))?;
        let mut follow = |slot| pending.extend(objects.load_ref(slot).map(|to| (to, Some(obj))));
        objects.strong_slots(obj, &mut follow);
        if objects.reference_kind(obj).is_some() {
            follow(obj.slot(REFERENT_OFFSET));
        }
    }

    let mut previous_end = 0;
    for (obj, holder) in holders {
        if obj.address() < previous_end {
            return Err(corruption(obj, holder, "overlaps the object before it"));
        }
        previous_end = obj.address() + objects.size(obj);
        check_links(objects, obj).map_err(|problem| corruption(obj, holder, problem))?;
    }
    Ok(())
}

fn check_object(objects: &Objects, used: &UsedRanges, obj: Obj) -> Result<(), &'static str> {
    let range = used.containing(obj.address()).ok_or("is not in allocated memory")?;
    if !obj.address().is_multiple_of(OBJECT_ALIGNMENT.into()) {
        return Err("is misaligned");
    }
    let class = objects.class(obj);
    if !objects.classes.contains(class) {
        return Err("has no valid class");
    }
    if matches!(objects.classes.shape(class), Shape::Instance { .. }) && objects.length(obj) != 0 {
        return Err("has a length but is no array");
    }
    if obj.address() + objects.size(obj) > range.end {
        return Err("extends into free memory");
    }
    Ok(())
}

fn check_links(objects: &Objects, obj: Obj) -> Result<(), &'static str> {
    let field = |obj: Obj, offset| objects.load_ref(obj.slot(offset));
    let queued = if objects.class(obj) == ClassId::QUEUE {
        field(obj, HEAD_OFFSET)
    } else if objects.reference_kind(obj).is_some() {
        if field(obj, QUEUE_OFFSET).is_some_and(|queue| objects.class(queue) != ClassId::QUEUE) {
            return Err("has a queue that is none");
        }
        field(obj, NEXT_OFFSET)
    } else {
        None
    };
    match queued {
        Some(entry)
            if objects.reference_kind(entry).is_none()
                || field(entry, REFERENT_OFFSET).or(field(entry, QUEUE_OFFSET)).is_some() =>
        {
            Err("leads to a queue entry that is not an inactive reference")
        }
        _ => Ok(()),
    }
}
