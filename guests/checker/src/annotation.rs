//! Annotations and annotation types, as far as javac judges them. The IR rules judge their own.

use super::Checker;
use super::names::{LibraryClass, Named, Role, is_test_annotation};
use cranelift_entity::EntityRef;
use guest_parser::syntax::{Annotated, AnnotationUse, BaseName, ClassKind, Element, Site};
use guest_parser::{Result, error, unsupported};
use guest_program::{
    Annotation, AnnotationValue, AnnotationValueKind, Class, ClassId, Primitive, Value, arithmetic,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The elements of an annotation type, by name.
type Elements<'s> = FxHashMap<&'s str, ElementType>;

#[derive(Clone, Copy)]
struct ElementType {
    scalar: Scalar,
    is_array: bool,
    is_required: bool,
}

#[derive(Clone, Copy)]
enum Scalar {
    Primitive(Primitive),
    String,
    RetentionPolicy,
}

impl<'s> Checker<'s> {
    pub(super) fn check_annotations(&self) -> Result<()> {
        let mut declared = FxHashMap::default();
        for class in self.classes.keys() {
            if let ClassKind::Annotation(elements) = &self.file.classes[class.index()].kind {
                declared.insert(class, self.elements(class, elements)?);
            }
        }
        for Annotated { site, class, annotations } in &self.file.annotated {
            let mut seen = FxHashSet::default();
            for used in annotations {
                let Annotation { name, position, .. } = &used.annotation;
                if !seen.insert(name) && name != "IR" {
                    return error(*position, format!("@{name} is repeated"));
                }
                self.check_annotation(used, *site, class.map(ClassId::new), &declared)?;
            }
        }
        Ok(())
    }

    fn elements(&self, class: ClassId, list: &[Element<'s>]) -> Result<Elements<'s>> {
        let mut elements = Elements::default();
        for Element { ty, name, default } in list {
            let scalar = match ty.base {
                BaseName::Primitive(primitive) => Scalar::Primitive(primitive),
                _ if self.names_class(class, ty, Class::String) => Scalar::String,
                _ => return unsupported(ty.position, "an element of this type"),
            };
            if ty.dimensions > 1 {
                return error(ty.position, "an element has at most one dimension");
            }
            let element = ElementType {
                scalar,
                is_array: ty.dimensions == 1,
                is_required: default.is_none(),
            };
            let is_inherited = super::inherited::overloads(name.text).contains(&Vec::new());
            if is_inherited
                || name.text == "annotationType"
                || elements.insert(name.text, element).is_some()
            {
                return super::already_defined("element", *name);
            }
            default.iter().try_for_each(|value| self.check_value(element, value))?;
        }
        Ok(elements)
    }

    fn check_annotation(
        &self,
        AnnotationUse { path, annotation }: &AnnotationUse<'s>,
        site: Site,
        inside: Option<ClassId>,
        declared: &FxHashMap<ClassId, Elements<'s>>,
    ) -> Result<()> {
        let Annotation { name, position, .. } = annotation;
        let named = self.resolve_class(inside, &path.parts, path.position)?;
        let one =
            |name, scalar, is_array| (name, ElementType { scalar, is_array, is_required: true });
        let standard;
        let elements = match named {
            _ if site == Site::Initialiser => {
                return error(*position, "an initialiser takes no annotation");
            }
            // Anywhere else it would be ignored, and a rule would check nothing.
            _ if is_test_annotation(name) && !matches!(site, Site::Method | Site::Constructor) => {
                return unsupported(*position, format!("@{name} on anything but a method"));
            }
            Named::Declared(class) if declared.contains_key(&class) && name == "IR" => {
                return Ok(());
            }
            Named::Declared(class) if declared.contains_key(&class) => &declared[&class],
            Named::Library(LibraryClass { role, .. }) => {
                standard = Elements::from_iter(match (role, site) {
                    (Role::TestAnnotation, _) => return Ok(()),
                    (Role::Override, Site::Method) => vec![],
                    (Role::Deprecated, _) => [
                        ("since", Scalar::String),
                        ("forRemoval", Scalar::Primitive(Primitive::Boolean)),
                    ]
                    .map(|(name, scalar)| {
                        (name, ElementType { scalar, is_array: false, is_required: false })
                    })
                    .into(),
                    (Role::SuppressWarnings, _) => vec![one("value", Scalar::String, true)],
                    (Role::Retention, Site::AnnotationType) => {
                        vec![one("value", Scalar::RetentionPolicy, false)]
                    }
                    _ => return error(*position, format!("@{name} does not apply here")),
                });
                &standard
            }
            _ => return error(*position, format!("`{name}` is no annotation type")),
        };
        let mut given = FxHashSet::default();
        for argument in &annotation.arguments {
            match elements.get(&*argument.name).filter(|_| given.insert(&*argument.name)) {
                Some(&element) => self.check_value(element, &argument.value)?,
                None => {
                    let message =
                        format!("@{name} has no `{}`, or it is given twice", argument.name);
                    return error(argument.position, message);
                }
            }
        }
        let missing =
            elements.iter().filter(|(name, element)| element.is_required && !given.contains(*name));
        match missing.map(|(name, _)| name).min() {
            Some(missing) => error(*position, format!("@{name} needs a value for `{missing}`")),
            None => Ok(()),
        }
    }

    fn check_value(&self, element: ElementType, value: &AnnotationValue) -> Result<()> {
        use AnnotationValueKind::*;
        let fits = match (&value.kind, element.scalar) {
            (List(items), _) if element.is_array => {
                let item = ElementType { is_array: false, ..element };
                return items.iter().try_for_each(|value| self.check_value(item, value));
            }
            (Name(name), Scalar::RetentionPolicy) => {
                let parts: Vec<_> = name.split('.').collect();
                let [class @ .., "SOURCE" | "CLASS" | "RUNTIME"] = &parts[..] else {
                    return error(value.position, format!("`{name}` is no RetentionPolicy"));
                };
                !class.is_empty()
                    && matches!(self.resolve_class(None, class, value.position)?,
                        Named::Library(class) if class.name == "RetentionPolicy")
            }
            (Name(_), _) => return unsupported(value.position, "a name as this value"),
            (String(_), Scalar::String) | (Boolean(_), Scalar::Primitive(Primitive::Boolean)) => {
                true
            }
            (&Integer(number), Scalar::Primitive(ty)) if ty != Primitive::Boolean => {
                ty > Primitive::Int
                    || arithmetic::convert(Value::Long(number), ty).integer() == Some(number)
            }
            _ => false,
        };
        if fits {
            Ok(())
        } else {
            error(value.position, "this value does not have the element's type")
        }
    }
}
