//! The methods that every class has from `Object`. None can be called, but they take part in
//! the choice of an overload, and limit what a class may declare.

use super::Signature;
use super::throws::Throwable;
use super::types::Ty;
use guest_parser::syntax::{Access, MethodDecl};
use guest_parser::{Result, error, unsupported};

/// The parameters of each method of `Object` with this name.
pub fn overloads(name: &str) -> Vec<Vec<Ty>> {
    match name {
        "getClass" | "hashCode" | "clone" | "toString" | "notify" | "notifyAll" | "finalize" => {
            vec![vec![]]
        }
        "equals" => vec![vec![Ty::OBJECT]],
        "wait" => vec![vec![], vec![Ty::LONG], vec![Ty::LONG, Ty::INT]],
        _ => Vec::new(),
    }
}

pub fn check_override(declaration: &MethodDecl, signature: &Signature) -> Result<()> {
    let MethodDecl { name, modifiers, annotations, .. } = declaration;
    if !overloads(name.text).contains(&signature.parameters) {
        return match annotations.iter().find(|annotation| annotation.name == "Override") {
            Some(annotation) => error(annotation.position, "this method overrides nothing"),
            None => Ok(()),
        };
    }
    let (has_right_result, access, clause): (_, _, &[_]) = match name.text {
        "hashCode" => (signature.result == Ty::INT, Access::Public, &[]),
        "equals" => (signature.result == Ty::BOOLEAN, Access::Public, &[]),
        "clone" => {
            (signature.result.is_reference(), Access::Protected, &[Throwable::CloneNotSupported])
        }
        "finalize" => return unsupported(name.position, "a finaliser"),
        // These are final, or give a `String`.
        _ => (false, Access::Public, &[]),
    };
    let throws_no_more = signature.throws.iter().all(|thrown| thrown.is_covered_by(clause));
    if has_right_result && throws_no_more && modifiers.access >= access && !modifiers.is_static {
        return Ok(());
    }
    error(
        name.position,
        format!("this clashes with the `{}` that every class has from Object", name.text),
    )
}
