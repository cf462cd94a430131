//! Types as the source has them, with type arguments, and how they relate.

use guest_program::{Class, Primitive, Type, ValueKind};
use std::rc::Rc;

#[derive(Clone, PartialEq)]
pub enum Ty {
    Void,
    Null,
    /// A generic class without an argument is raw.
    Of(Type, Option<Rc<Argument>>),
}

pub enum Argument {
    Exact(Ty),
    /// `?`.
    Any,
    Extends(Ty),
    Super(Ty),
}

impl Ty {
    pub const BOOLEAN: Self = Self::primitive_type(Primitive::Boolean);
    pub const INT: Self = Self::primitive_type(Primitive::Int);
    pub const LONG: Self = Self::primitive_type(Primitive::Long);
    pub const OBJECT: Self = Self::Of(Type::OBJECT, None);

    pub const fn primitive_type(primitive: Primitive) -> Self {
        Self::Of(Type::Primitive(primitive, 0), None)
    }

    pub fn generic(erased: Type, argument: Argument) -> Self {
        Self::Of(erased, Some(Rc::new(argument)))
    }

    pub fn erased(&self) -> Type {
        match self {
            Self::Of(ty, _) => *ty,
            Self::Void | Self::Null => Type::OBJECT,
        }
    }

    pub fn raw(&self) -> Self {
        match self {
            Self::Of(ty, _) => Self::Of(*ty, None),
            other => other.clone(),
        }
    }

    pub fn kind(&self) -> Option<ValueKind> {
        (!matches!(self, Self::Void)).then(|| self.erased().kind())
    }

    pub fn primitive(&self) -> Option<Primitive> {
        self.erased().primitive()
    }

    pub fn numeric(&self) -> Option<Primitive> {
        self.primitive().filter(|&p| p != Primitive::Boolean)
    }

    pub fn is_reference(&self) -> bool {
        self.kind() == Some(ValueKind::Reference)
    }

    pub fn element(&self) -> Option<Self> {
        match self {
            Self::Of(ty, argument) => Some(Self::Of(ty.element()?, argument.clone())),
            Self::Void | Self::Null => None,
        }
    }

    pub fn argument(&self) -> Option<&Argument> {
        match self {
            Self::Of(_, argument) => argument.as_deref(),
            Self::Void | Self::Null => None,
        }
    }

    /// The type of an expression that is declared with this one: `? super Object` is `Object`.
    pub fn captured(&self) -> Self {
        match self.argument() {
            Some(Argument::Super(bound))
                if *bound == Self::OBJECT && self.erased().dimensions() == 0 =>
            {
                Self::generic(self.erased(), Argument::Exact(Self::OBJECT))
            }
            _ => self.clone(),
        }
    }

    /// How many type arguments are inside each other.
    pub fn depth(&self) -> usize {
        std::iter::successors(self.argument(), |argument| match argument {
            Argument::Exact(ty) | Argument::Extends(ty) | Argument::Super(ty) => ty.argument(),
            Argument::Any => None,
        })
        .count()
    }

    /// Whether an object's class tells all there is to know of this type.
    pub fn is_reifiable(&self) -> bool {
        matches!(self.argument(), None | Some(Argument::Any))
    }

    pub fn is_subtype_of(&self, target: &Self) -> bool {
        let (Self::Of(from, have), Self::Of(to, want)) = (self, target) else {
            return *self == Self::Null && target.is_reference();
        };
        if let (Some(from), Some(to)) = (from.primitive(), to.primitive()) {
            return from == to
                || (from != Primitive::Boolean && from < to && to != Primitive::Char);
        }
        from.is_subtype_of(*to)
            && (want.as_ref())
                .is_none_or(|want| have.as_ref().is_some_and(|have| want.contains(have)))
    }

    /// Whether a value of this type can be passed for a parameter of that one. A raw type passes
    /// for any type argument, unchecked.
    pub fn widens_to(&self, target: &Self) -> bool {
        match self.argument() {
            None => self.is_subtype_of(&target.raw()),
            Some(_) => self.is_subtype_of(target),
        }
    }

    /// Whether one object could be of both types.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (self.erased(), other.erased());
        self.is_reference()
            && other.is_reference()
            && (a.is_subtype_of(b) || b.is_subtype_of(a))
            && self.argument().zip(other.argument()).is_none_or(|(a, b)| a.overlaps(b))
    }

    /// The least upper bound of two reference types.
    pub fn join(&self, other: &Self) -> Self {
        if other.is_subtype_of(self) {
            return self.clone();
        } else if self.is_subtype_of(other) {
            return other.clone();
        }
        let erased = match (self.erased(), other.erased()) {
            (a, b) if a.is_subtype_of(b) => b,
            (a, b) if b.is_subtype_of(a) => a,
            (Type::Class(Class::Reference(_), a), Type::Class(Class::Reference(_), b))
                if a == b =>
            {
                Type::Class(Class::AnyReference, a)
            }
            (a, b) => {
                // `int[][]` is an `Object[]`, but `int[]` is only an `Object`.
                let of_objects =
                    |ty: Type| ty.dimensions() - u8::from(matches!(ty, Type::Primitive(..)));
                Type::Class(Class::Object, of_objects(a).min(of_objects(b)))
            }
        };
        match (self, other) {
            (Self::Of(_, Some(a)), Self::Of(_, Some(b)))
                if erased.with_dimensions(0) != Type::OBJECT =>
            {
                Self::Of(
                    erased,
                    Some(match (a.contains(b), b.contains(a)) {
                        (true, _) => a.clone(),
                        (_, true) => b.clone(),
                        _ => Rc::new(Argument::Extends(a.upper_bound().join(&b.upper_bound()))),
                    }),
                )
            }
            _ => erased.into(),
        }
    }
}

impl Argument {
    /// The widest type that it can stand for.
    pub fn upper_bound(&self) -> Ty {
        match self {
            Self::Exact(ty) | Self::Extends(ty) => ty.clone(),
            Self::Any | Self::Super(_) => Ty::OBJECT,
        }
    }

    /// The narrowest type that it can stand for.
    pub fn lower_bound(&self) -> Ty {
        match self {
            Self::Exact(ty) | Self::Super(ty) => ty.clone(),
            Self::Any | Self::Extends(_) => Ty::Null,
        }
    }

    pub fn is_wildcard(&self) -> bool {
        !matches!(self, Self::Exact(_))
    }

    fn contains(&self, inner: &Self) -> bool {
        match self {
            Self::Exact(_) => self == inner,
            Self::Any => true,
            Self::Extends(bound) => inner.upper_bound().is_subtype_of(bound),
            Self::Super(bound) => bound.is_subtype_of(&inner.lower_bound()),
        }
    }

    /// Whether both can stand for one type.
    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Exact(_), Self::Exact(_)) => self == other,
            (Self::Extends(a), Self::Extends(b)) => a.overlaps(b),
            _ => {
                self.lower_bound().is_subtype_of(&other.upper_bound())
                    && other.lower_bound().is_subtype_of(&self.upper_bound())
            }
        }
    }
}

/// `?` and `? extends Object` are one type, though only the first is reifiable.
impl PartialEq for Argument {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Exact(a), Self::Exact(b)) | (Self::Super(a), Self::Super(b)) => a == b,
            (Self::Any | Self::Extends(_), Self::Any | Self::Extends(_)) => {
                self.upper_bound() == other.upper_bound()
            }
            _ => false,
        }
    }
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        Self::Of(ty, None)
    }
}

impl From<Primitive> for Ty {
    fn from(primitive: Primitive) -> Self {
        Self::primitive_type(primitive)
    }
}
