//! Types as the source has them, with type arguments, and what converts to what.

use super::Checker;
use guest_parser::syntax::{ArgumentName, BaseName, TypeName};
use guest_parser::{Result, error, unsupported};
use guest_program::{Class, ClassId, Primitive, Type, ValueKind};
use std::rc::Rc;

#[derive(Clone, PartialEq)]
pub enum Ty {
    Void,
    Null,
    Of(Type, Option<Rc<Argument>>),
}

#[derive(PartialEq)]
pub enum Argument {
    Exact(Ty),
    Extends(Ty),
    /// From `<>`: this type, or any wider one that the context wants.
    Inferred(Ty),
}

impl Ty {
    pub const BOOLEAN: Self = Self::primitive_type(Primitive::Boolean);
    pub const INT: Self = Self::primitive_type(Primitive::Int);
    pub const LONG: Self = Self::primitive_type(Primitive::Long);
    pub const OBJECT: Self = Self::Of(Type::OBJECT, None);

    pub const fn primitive_type(primitive: Primitive) -> Self {
        Self::Of(Type::Primitive(primitive, 0), None)
    }

    pub fn erased(&self) -> Type {
        match self {
            Self::Of(ty, _) => *ty,
            Self::Void | Self::Null => Type::OBJECT,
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

    /// The widest type that the type argument can be.
    pub fn argument(&self) -> Self {
        match self {
            Self::Of(_, Some(argument)) => match &**argument {
                Argument::Inferred(Self::Null) => Self::OBJECT,
                Argument::Exact(ty) | Argument::Extends(ty) | Argument::Inferred(ty) => ty.clone(),
            },
            _ => Self::OBJECT,
        }
    }

    /// Whether a value of this type can be passed for a parameter of that one.
    pub fn widens_to(&self, target: &Self) -> bool {
        use Argument::*;
        let (Self::Of(from, have), Self::Of(to, want)) = (self, target) else {
            return *self == Self::Null && target.is_reference();
        };
        if let (Some(from), Some(to)) = (from.primitive(), to.primitive()) {
            return from == to
                || (from != Primitive::Boolean && from < to && to != Primitive::Char);
        }
        from.is_subtype_of(*to)
            && match (have.as_deref(), want.as_deref()) {
                (None, _) | (_, None) => true,
                (Some(Inferred(have)), Some(Exact(want) | Inferred(want)))
                | (Some(Exact(have) | Extends(have) | Inferred(have)), Some(Extends(want))) => {
                    have.widens_to(want)
                }
                (Some(Exact(have)), Some(Exact(want) | Inferred(want))) => have == want,
                (Some(Extends(_)), Some(_)) => false,
            }
    }

    /// Whether one object could be of both types.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (self.erased(), other.erased());
        self.is_reference() && other.is_reference() && (a.is_subtype_of(b) || b.is_subtype_of(a))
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

impl Checker<'_> {
    /// Resolves a type that is written inside `class`.
    pub(super) fn resolve_type(&self, class: ClassId, name: &TypeName) -> Result<Ty> {
        let (path, argument) = match &name.base {
            BaseName::Primitive(p) => return Ok(Type::Primitive(*p, name.dimensions).into()),
            BaseName::Class(parts) => &**parts,
        };
        let base = match self.resolve_class(class, path) {
            Some(Class::String) => {
                return unsupported(name.position, "`String`, except as the parameter of `main`,");
            }
            Some(base) => base,
            None => {
                let message = format!(
                    "there is no class `{}` in this file or the Java subset",
                    path.join(".")
                );
                return error(name.position, message);
            }
        };
        let reference = |name: &TypeName| match self.resolve_type(class, name)? {
            ty if ty.is_reference() => Ok(ty),
            _ => error(name.position, "a type argument cannot be primitive"),
        };
        let argument = match argument {
            ArgumentName::None => None,
            _ if matches!(base, Class::Object | Class::Declared(_)) => {
                return error(name.position, "this class takes no type argument");
            }
            ArgumentName::Diamond => Some(Argument::Inferred(Ty::Null)),
            ArgumentName::Exact(name) => Some(Argument::Exact(reference(name)?)),
            ArgumentName::Wildcard(Some(name)) => Some(Argument::Extends(reference(name)?)),
            ArgumentName::Wildcard(None) => Some(Argument::Extends(Ty::OBJECT)),
        };
        Ok(Ty::Of(Type::Class(base, name.dimensions), argument.map(Rc::new)))
    }

    pub(super) fn resolve_class(&self, inside: ClassId, path: &[&str]) -> Option<Class> {
        let scopes = self.enclosing(inside).map(Some).chain([None]);
        let mut declared = scopes.filter_map(|outer| self.class_names.get(&(outer, path[0])));
        if let Some(&first) = declared.next() {
            let inner = |outer, &name| self.class_names.get(&(Some(outer), name)).copied();
            return path[1..].iter().try_fold(first, inner).map(Class::Declared);
        }
        let ([name] | ["java", "lang", name] | ["java", "lang", "ref", name]) = path else {
            return None;
        };
        Some(Class::BUILT_IN.iter().find(|entry| entry.0 == *name)?.1)
    }

    pub(super) fn is_string_array(&self, class: ClassId, name: &TypeName) -> bool {
        name.dimensions == 1
            && matches!(&name.base, BaseName::Class(parts)
                if self.resolve_class(class, &parts.0) == Some(Class::String))
    }

    pub(super) fn describe(&self, ty: &Ty) -> String {
        match ty {
            Ty::Void => "void".to_owned(),
            Ty::Null => "null".to_owned(),
            Ty::Of(erased, None) => self.program.type_name(*erased),
            Ty::Of(erased, Some(argument)) => format!(
                "{}<{}{}>{}",
                self.program.type_name(erased.with_dimensions(0)),
                if matches!(**argument, Argument::Extends(_)) { "? extends " } else { "" },
                self.describe(&ty.argument()),
                "[]".repeat(erased.dimensions().into()),
            ),
        }
    }
}
