//! From a type as written to the type, and back for messages.

use super::Checker;
use super::names::{LibraryClass, Named, Role};
use super::types::{Argument, Ty};
use cranelift_entity::EntityRef;
use guest_parser::syntax::{ArgumentName, BaseName, ClassKind, TypeName};
use guest_parser::{Result, error, unsupported};
use guest_program::{Class, ClassId, Type};

impl<'s> Checker<'s> {
    /// Resolves a type that is written inside `class`.
    pub(super) fn resolve_type(&self, class: ClassId, name: &TypeName<'s>) -> Result<Ty> {
        match name.is_diamond() {
            true => error(name.position, "`<>` is only for `new` of an object"),
            false => self.resolve_created(class, name),
        }
    }

    /// As [`Self::resolve_type`], but `<>` gives the raw type.
    pub(super) fn resolve_created(&self, class: ClassId, name: &TypeName<'s>) -> Result<Ty> {
        let (path, argument) = match &name.base {
            BaseName::Primitive(p) => return Ok(Type::Primitive(*p, name.dimensions).into()),
            BaseName::Class(parts) => &**parts,
        };
        if path == &["var"] {
            return error(name.position, "`var` is only for a local variable");
        }
        let base = match self.resolve_class(Some(class), path, name.position)? {
            Named::Declared(class)
                if matches!(self.file.classes[class.index()].kind, ClassKind::Class) =>
            {
                Class::Declared(class)
            }
            Named::Library(LibraryClass { role: Role::Type(Class::String), .. }) => {
                return unsupported(name.position, "`String`, except as the parameter of `main`,");
            }
            Named::Library(LibraryClass { role: Role::Type(class), .. }) => class,
            _ => return unsupported(name.position, format!("`{}` as a type", path.join("."))),
        };
        let erased = Type::Class(base, name.dimensions);
        let reference = |name: &TypeName<'s>| match self.resolve_type(class, name)? {
            ty if ty.is_reference() => Ok(ty),
            _ => error(name.position, "a type argument cannot be primitive"),
        };
        let argument = match argument {
            ArgumentName::None => return Ok(erased.into()),
            _ if !matches!(
                base,
                Class::AnyReference | Class::Reference(_) | Class::ReferenceQueue
            ) =>
            {
                return error(name.position, "this class takes no type argument");
            }
            ArgumentName::Diamond => return Ok(erased.into()),
            ArgumentName::Exact(name) => Argument::Exact(reference(name)?),
            ArgumentName::Any => Argument::Any,
            ArgumentName::Extends(name) => Argument::Extends(reference(name)?),
            ArgumentName::Super(name) => Argument::Super(reference(name)?),
        };
        Ok(Ty::generic(erased, argument))
    }

    /// Whether `name` is this class of the library, or an array of it.
    pub(super) fn names_class(&self, inside: ClassId, name: &TypeName<'s>, class: Class) -> bool {
        matches!(&name.base, BaseName::Class(parts) if matches!(parts.1, ArgumentName::None)
            && matches!(self.resolve_class(Some(inside), &parts.0, name.position),
                Ok(Named::Library(found)) if found.role == Role::Type(class)))
    }

    pub(super) fn describe(&self, ty: &Ty) -> String {
        match ty {
            Ty::Void => "void".to_owned(),
            Ty::Null => "null".to_owned(),
            Ty::Of(erased, None) => self.program.type_name(*erased),
            Ty::Of(erased, Some(argument)) => format!(
                "{}<{}>{}",
                self.program.type_name(erased.with_dimensions(0)),
                match &**argument {
                    Argument::Exact(ty) => self.describe(ty),
                    Argument::Any => "?".to_owned(),
                    Argument::Extends(ty) => format!("? extends {}", self.describe(ty)),
                    Argument::Super(ty) => format!("? super {}", self.describe(ty)),
                },
                "[]".repeat(erased.dimensions().into()),
            ),
        }
    }
}
