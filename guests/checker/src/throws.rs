//! Checked exceptions. Nothing is caught, so every caller must declare what a callee does.

use super::Checker;
use super::body::Body;
use super::names::{LibraryClass, Named, Role};
use guest_parser::syntax::Path;
use guest_parser::{Result, error};
use guest_program::{ClassId, MethodId, Position};

/// A class that a `throws` clause can name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Throwable {
    Any,
    Exception,
    Interrupted,
    CloneNotSupported,
    Io,
    Unchecked,
}

impl Throwable {
    pub fn is_covered_by(self, clause: &[Self]) -> bool {
        let covers = |&declared: &Self| match declared {
            Self::Any => true,
            Self::Exception => self != Self::Any,
            _ => declared == self,
        };
        self == Self::Unchecked || clause.iter().any(covers)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Any => "Throwable",
            Self::Exception => "Exception",
            Self::Interrupted => "InterruptedException",
            Self::CloneNotSupported => "CloneNotSupportedException",
            Self::Io => "IOException",
            Self::Unchecked => "RuntimeException",
        }
    }
}

impl<'s> Checker<'s> {
    pub(super) fn resolve_throws(
        &self,
        class: ClassId,
        clause: &[Path<'s>],
    ) -> Result<Vec<Throwable>> {
        let mut resolved = Vec::new();
        for Path { parts, position } in clause {
            match self.resolve_class(Some(class), parts, *position)? {
                Named::Library(LibraryClass { role: Role::Throwable(thrown), .. }) => {
                    resolved.extend(Some(thrown).filter(|thrown| !resolved.contains(thrown)));
                }
                _ => return error(*position, format!("`{}` is no exception", parts.join("."))),
            }
        }
        Ok(resolved)
    }
}

impl Body<'_, '_> {
    /// Checks a call that may throw these.
    pub fn check_thrown(&self, thrown: &[Throwable], position: Position) -> Result<()> {
        let members = &self.checker.classes[self.class];
        let is_declared = |thrown: Throwable| {
            let declares =
                |&method: &MethodId| thrown.is_covered_by(&self.checker.signatures[method].throws);
            if members.instance_initialiser != Some(self.method) {
                return declares(&self.method);
            }
            // Instance initialisers run in each constructor that does not start with `this(…)`.
            let delegates = |method| self.checker.signatures[method].delegation().is_some();
            members.methods["<init>"].iter().all(|method| delegates(*method) || declares(method))
        };
        match thrown.iter().find(|&&thrown| !is_declared(thrown)) {
            Some(thrown) => {
                let name = thrown.name();
                error(
                    position,
                    format!("this may throw {name}, so its caller needs `throws {name}`"),
                )
            }
            None => Ok(()),
        }
    }
}
