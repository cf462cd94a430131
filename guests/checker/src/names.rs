//! What the name of a class or package means: the file's classes, its imports and the library.

use super::Checker;
use super::throws::Throwable;
use cranelift_entity::EntityRef;
use guest_parser::syntax::{Access, Import, Name};
use guest_parser::{Result, error, unsupported};
use guest_program::{Class, ClassId, Position, Primitive, ReferenceKind};

pub enum Named<'s> {
    Declared(ClassId),
    Library(LibraryClass),
    /// Whatever is no class may be a package. The position is that of the first part.
    Package(Vec<&'s str>, Position),
}

#[derive(Clone, Copy)]
pub struct LibraryClass {
    pub name: &'static str,
    pub role: Role,
}

/// What a program can do with a class of the library.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Type(Class),
    System,
    /// No class, but like one it only stands before a dot.
    SystemOut,
    Thread,
    WhiteBox,
    Asserts,
    Boxed(Primitive),
    Throwable(Throwable),
    Override,
    Deprecated,
    SuppressWarnings,
    Retention,
    /// An annotation for the compiler or the IR rules.
    TestAnnotation,
    /// Only named in an annotation's value.
    Constants,
}

/// Whether a package's classes can be named without an import.
#[derive(PartialEq, Eq)]
enum Visibility {
    Always,
    Imported,
}

/// A package, with its classes by role.
type Package = (&'static str, Visibility, &'static [(Role, &'static str)]);

/// The test libraries are built in, so they need no import. The empty packages are often imported
/// out of habit, and have no class whose name is also in another package here.
const PACKAGES: &[Package] = &[
    (
        "java.lang",
        Visibility::Always,
        &[
            (Role::Type(Class::Object), "Object"),
            (Role::Type(Class::String), "String"),
            (Role::System, "System"),
            (Role::Thread, "Thread"),
            (Role::Boxed(Primitive::Byte), "Byte"),
            (Role::Boxed(Primitive::Short), "Short"),
            (Role::Boxed(Primitive::Char), "Character"),
            (Role::Boxed(Primitive::Int), "Integer"),
            (Role::Boxed(Primitive::Long), "Long"),
            (Role::Boxed(Primitive::Float), "Float"),
            (Role::Boxed(Primitive::Double), "Double"),
            (Role::Override, "Override"),
            (Role::Deprecated, "Deprecated"),
            (Role::SuppressWarnings, "SuppressWarnings"),
            (Role::Throwable(Throwable::Any), "Throwable"),
            (Role::Throwable(Throwable::Exception), "Exception"),
            (Role::Throwable(Throwable::Interrupted), "InterruptedException"),
            (Role::Throwable(Throwable::CloneNotSupported), "CloneNotSupportedException"),
            (
                Role::Throwable(Throwable::Unchecked),
                "RuntimeException Error ArithmeticException NullPointerException \
                 IndexOutOfBoundsException ArrayIndexOutOfBoundsException NegativeArraySizeException \
                 ClassCastException ArrayStoreException IllegalArgumentException IllegalStateException \
                 UnsupportedOperationException AssertionError StackOverflowError OutOfMemoryError \
                 ExceptionInInitializerError",
            ),
        ],
    ),
    (
        "java.lang.ref",
        Visibility::Imported,
        &[
            (Role::Type(Class::AnyReference), "Reference"),
            (Role::Type(Class::Reference(ReferenceKind::Soft)), "SoftReference"),
            (Role::Type(Class::Reference(ReferenceKind::Weak)), "WeakReference"),
            (Role::Type(Class::Reference(ReferenceKind::Phantom)), "PhantomReference"),
            (Role::Type(Class::ReferenceQueue), "ReferenceQueue"),
        ],
    ),
    (
        "java.lang.annotation",
        Visibility::Imported,
        &[(Role::Retention, "Retention"), (Role::Constants, "RetentionPolicy")],
    ),
    ("java.io", Visibility::Imported, &[(Role::Throwable(Throwable::Io), "IOException")]),
    ("java.math", Visibility::Imported, &[]),
    ("java.util", Visibility::Imported, &[]),
    ("java.util.concurrent", Visibility::Imported, &[]),
    ("java.util.function", Visibility::Imported, &[]),
    (
        "compiler.lib.ir_framework",
        Visibility::Always,
        &[
            (Role::TestAnnotation, "Test IR Run Check Arguments Warmup DontInline ForceInline"),
            (Role::Type(Class::TestInfo), "TestInfo RunInfo"),
            (Role::Constants, "IRNode CompilePhase Argument CheckAt RunMode"),
        ],
    ),
    (
        "jdk.internal.vm.annotation",
        Visibility::Always,
        &[(Role::TestAnnotation, "DontInline ForceInline")],
    ),
    ("jdk.test.lib", Visibility::Always, &[(Role::Asserts, "Asserts")]),
    ("jdk.test.whitebox", Visibility::Always, &[(Role::WhiteBox, "WhiteBox")]),
    ("sun.hotspot", Visibility::Always, &[(Role::WhiteBox, "WhiteBox")]),
];

/// Each class of the library, with its package.
fn library() -> impl Iterator<Item = (&'static Package, LibraryClass)> {
    PACKAGES.iter().flat_map(|package| {
        package.2.iter().flat_map(move |&(role, names)| {
            names.split(' ').map(move |name| (package, LibraryClass { name, role }))
        })
    })
}

fn is_package(parts: &[&str], name: &str) -> bool {
    name.split('.').eq(parts.iter().copied())
}

pub fn is_test_annotation(name: &str) -> bool {
    library().any(|(_, class)| class.name == name && class.role == Role::TestAnnotation)
}

impl<'s> Checker<'s> {
    /// Finds the classes of the library that the file can name simply.
    pub(super) fn declare_imports(&mut self) -> Result<()> {
        let visible = library().filter(|(package, _)| package.1 == Visibility::Always);
        self.imported.extend(visible.map(|(_, class)| (class.name, class)));
        for Import { path, is_on_demand } in &self.file.imports {
            let (package, name) =
                path.parts.split_at(path.parts.len() - usize::from(!is_on_demand));
            let classes: Vec<_> = library()
                .filter(|(each, class)| {
                    is_package(package, each.0) && name.iter().all(|&name| name == class.name)
                })
                .map(|(_, class)| (class.name, class))
                .collect();
            let is_known = match is_on_demand {
                true => PACKAGES.iter().any(|each| is_package(package, each.0)),
                false => !classes.is_empty(),
            };
            if !is_known {
                return unsupported(path.position, format!("`{}`", path.parts.join(".")));
            }
            if let [name] = name
                && self.class_names.contains_key(&(None, *name))
            {
                return error(path.position, format!("this file already has a class `{name}`"));
            }
            self.imported.extend(classes);
        }
        Ok(())
    }

    /// The first part of a name that is written inside a class, or else at the top level.
    pub(super) fn simple_class(&self, inside: Option<ClassId>, name: Name<'s>) -> Named<'s> {
        let scopes = inside.into_iter().flat_map(|class| self.enclosing(class)).map(Some);
        let declared =
            scopes.chain([None]).find_map(|outer| self.class_names.get(&(outer, name.text)));
        match (declared, self.imported.get(name.text)) {
            (Some(&class), _) => Named::Declared(class),
            (_, Some(&class)) => Named::Library(class),
            _ => Named::Package(vec![name.text], name.position),
        }
    }

    /// What follows a dot, if it is no field.
    pub(super) fn member_class(
        &self,
        inside: Option<ClassId>,
        outer: Named<'s>,
        name: Name<'s>,
    ) -> Result<Named<'s>> {
        match outer {
            Named::Declared(outer) => match self.class_names.get(&(Some(outer), name.text)) {
                Some(&inner) => {
                    self.check_class_access(inside, inner, name.position)?;
                    Ok(Named::Declared(inner))
                }
                None => {
                    let outer = &self.program.classes[outer].name;
                    error(name.position, format!("{outer} has no member `{}`", name.text))
                }
            },
            Named::Library(class) => {
                unsupported(name.position, format!("`{}.{}`", class.name, name.text))
            }
            Named::Package(mut parts, position) => {
                let own =
                    self.class_names.get(&(None, name.text)).filter(|_| parts == self.file.package);
                let known = || {
                    library()
                        .find(|(each, class)| class.name == name.text && is_package(&parts, each.0))
                };
                Ok(match (own, known()) {
                    (Some(&class), _) => Named::Declared(class),
                    (_, Some((_, class))) => Named::Library(class),
                    _ => {
                        parts.push(name.text);
                        Named::Package(parts, position)
                    }
                })
            }
        }
    }

    /// Never gives a package.
    pub(super) fn resolve_class(
        &self,
        inside: Option<ClassId>,
        parts: &[&'s str],
        position: Position,
    ) -> Result<Named<'s>> {
        let mut named = self.simple_class(inside, Name { text: parts[0], position });
        for &text in &parts[1..] {
            named = self.member_class(inside, named, Name { text, position })?;
        }
        match named {
            Named::Package(parts, position) => unknown(&parts, position),
            class => Ok(class),
        }
    }

    pub(super) fn check_class_access(
        &self,
        inside: Option<ClassId>,
        class: ClassId,
        position: Position,
    ) -> Result<()> {
        let declaration = &self.file.classes[class.index()];
        let name = Name { position, ..declaration.name };
        let owner = self.classes[class].outer.unwrap_or(class);
        self.check_access(inside, owner, declaration.modifiers.access, name)
    }

    /// A private member is for all the code of its outermost class.
    pub(super) fn check_access(
        &self,
        inside: Option<ClassId>,
        owner: ClassId,
        access: Access,
        name: Name,
    ) -> Result<()> {
        let outermost = |class| self.enclosing(class).last();
        if access == Access::Private && outermost(owner) != inside.and_then(outermost) {
            let owner = &self.program.classes[owner].name;
            return error(name.position, format!("`{}` is private to {owner}", name.text));
        }
        Ok(())
    }
}

/// The error for a name that had to be a class, or to lead to one.
pub fn unknown<T>(parts: &[&str], position: Position) -> Result<T> {
    match library().find(|(_, class)| class.name == parts[0]) {
        Some(((package, ..), LibraryClass { name, .. })) => {
            error(position, format!("`{name}` needs `import {package}.{name};`"))
        }
        None => unsupported(
            position,
            format!("`{}` is not declared in this file, and", parts.join(".")),
        ),
    }
}
