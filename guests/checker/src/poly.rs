//! Expressions whose type or code depends on what is done with them.
//!
//! `new WeakReference<>(x)` takes its type argument from its target, and `?:` hands its target on
//! to both sides. `get()` gives an `Object`, which javac casts to what the target needs and not to
//! the type argument; a program can tell once an unchecked conversion has polluted the heap.

use super::body::Body;
use super::code::Typed;
use super::types::{Argument, Ty};
use guest_program::{Class, ExpressionKind, Library, Position, Type};

pub struct Poly {
    /// Its type without a target, as a variable declared with `var` would have it.
    pub ty: Ty,
    form: Form,
}

enum Form {
    Fixed(Typed),
    /// The call of `get`, as an `Object`.
    Referent(Typed),
    Diamond(Box<Diamond>),
    /// A `?:` of references.
    Choice(Typed, Box<[Poly; 2]>, Position),
}

/// `new` with `<>`. A reference has its referent and queue as arguments, and a queue has none.
pub struct Diamond {
    pub class: Type,
    pub function: Library,
    pub arguments: Option<[Poly; 2]>,
    pub position: Position,
}

impl From<Typed> for Poly {
    fn from(value: Typed) -> Self {
        Self { ty: value.ty.captured(), form: Form::Fixed(value) }
    }
}

impl Poly {
    pub fn referent(call: Typed, argument: &Argument) -> Self {
        Self { ty: argument.upper_bound().captured(), form: Form::Referent(call) }
    }

    pub fn choice(condition: Typed, sides: [Self; 2], position: Position) -> Self {
        let [a, b] = [&sides[0].ty, &sides[1].ty];
        let ty = match (b.widens_to(a), a.widens_to(b)) {
            (true, _) => a.clone(),
            (_, true) => b.clone(),
            _ => a.join(b),
        };
        Self { ty, form: Form::Choice(condition, Box::new(sides), position) }
    }

    /// `None` if no type argument suits the arguments.
    pub fn diamond(diamond: Diamond) -> Option<Self> {
        let inferred = diamond.infer(&Argument::Any)?;
        let ty = match &diamond.arguments {
            // An unchecked argument erases the result.
            Some([_, queue])
                if queue.is_unchecked_as(&Ty::generic(QUEUE, Argument::Exact(Ty::OBJECT))) =>
            {
                diamond.class.into()
            }
            _ if inferred == Ty::Null => Ty::generic(diamond.class, Argument::Any),
            // The argument is then a type that has no name, below this one.
            Some([referent, _]) if referent.is_captured() => {
                Ty::generic(diamond.class, Argument::Extends(inferred))
            }
            _ => Ty::generic(diamond.class, Argument::Exact(inferred)),
        };
        Some(Self { ty, form: Form::Diamond(Box::new(diamond)) })
    }

    /// Whether it can be passed for a parameter of this type.
    pub fn suits(&self, target: &Ty) -> bool {
        match (&self.form, target.argument()) {
            (Form::Choice(_, sides, _), _) => sides.iter().all(|side| side.suits(target)),
            (Form::Diamond(diamond), Some(wanted)) if self.ty.argument().is_some() => {
                diamond.class.is_subtype_of(target.erased()) && diamond.infer(wanted).is_some()
            }
            _ => self.ty.widens_to(target),
        }
    }

    /// Whether it suits the target only by being raw.
    pub fn is_unchecked_as(&self, target: &Ty) -> bool {
        let is_raw = |side: &&Self| matches!(side.ty, Ty::Of(_, None));
        !target.is_reifiable() && self.alternatives().iter().any(is_raw)
    }

    pub fn fixed(&self) -> Option<&Typed> {
        match &self.form {
            Form::Fixed(value) => Some(value),
            _ => None,
        }
    }

    /// The expressions that can give its value.
    fn alternatives(&self) -> Vec<&Self> {
        match &self.form {
            Form::Choice(_, sides, _) => sides.iter().flat_map(Self::alternatives).collect(),
            _ => vec![self],
        }
    }

    /// Whether its real type mentions the unknown type that a wildcard stands for.
    fn is_captured(&self) -> bool {
        let mut values = self.alternatives().into_iter().filter(|side| side.ty != Ty::Null);
        // The least upper bound of two such types has a wildcard again.
        matches!((values.next(), values.next()), (Some(Self { ty, .. }), None)
            if ty.erased().dimensions() == 0 && ty.argument().is_some_and(Argument::is_wildcard))
    }
}

pub const QUEUE: Type = Type::Class(Class::ReferenceQueue, 0);

impl Diamond {
    /// The type argument, given what the target wants of it. It is at or above the referent's
    /// type, and at or below what the queue takes.
    fn infer(&self, wanted: &Argument) -> Option<Ty> {
        let (lower, mut uppers) = (wanted.lower_bound(), vec![wanted.upper_bound()]);
        let Some([referent, queue]) = &self.arguments else {
            return uppers.pop();
        };
        for queue in queue.alternatives() {
            if !matches!(queue.form, Form::Diamond(_)) {
                uppers.extend(queue.ty.argument().map(Argument::lower_bound));
            }
        }
        let is_low_enough = |ty: &Ty| uppers.iter().all(|upper| ty.is_subtype_of(upper));
        if !is_low_enough(&lower) {
            return None;
        }
        let least = referent.alternatives().iter().fold(lower, |least, side| least.join(&side.ty));
        if least != Ty::Null && is_low_enough(&least) {
            return Some(least);
        }
        let greatest = uppers.iter().find(|upper| is_low_enough(upper))?;
        referent.suits(greatest).then(|| greatest.clone())
    }
}

impl Body<'_, '_> {
    /// Its code for a target that it suits, or that it can be cast to.
    pub fn convert(&mut self, value: Poly, target: &Ty) -> Typed {
        let typed = match value.form {
            Form::Fixed(value) | Form::Referent(value) => value,
            Form::Choice(condition, sides, position) => {
                condition.choose(sides.map(|side| self.convert(side, target)), position)
            }
            Form::Diamond(diamond) => {
                let argument = diamond.infer(target.argument().unwrap_or(&Argument::Any));
                let parameters =
                    [argument.filter(|ty| *ty != Ty::Null).unwrap_or(Ty::OBJECT), QUEUE.into()];
                let arguments = self.pass(diamond.arguments.into_iter().flatten(), &parameters);
                Typed::new(
                    ExpressionKind::Library(diamond.function, arguments),
                    value.ty,
                    diamond.position,
                )
            }
        };
        self.coerce(typed, target.clone())
    }

    /// Its code where it is a receiver, an array, or the initialiser of a `var`.
    pub fn standalone(&mut self, value: Poly) -> Typed {
        let ty = value.ty.clone();
        let Form::Choice(condition, sides, position) = value.form else {
            return self.convert(value, &ty);
        };
        // Its sides then have no target either.
        let sides = sides.map(|side| {
            let side = self.uncast(side);
            self.coerce(side, ty.clone())
        });
        condition.choose(sides, position)
    }

    /// Its code where any object will do, as in `==`. The type may be wider than its own.
    pub fn uncast(&mut self, value: Poly) -> Typed {
        match value.form {
            Form::Referent(call) => call,
            _ => self.standalone(value),
        }
    }
}
