//! Six algorithms compiled by the JIT, beside the same ones in safe Rust.
//!
//! A JIT region covers linking, patching, the whole run and its collections. Compiling is done ahead.

mod rust;

use guest_flags::Flags;
use guest_jit::{Variant, compile};
use guest_runtime::Runtime;
use xarch_count::region;

fn main() {
    let Some(variant) = Variant::host() else {
        return eprintln!("skipped: executes s390x or ppc64le code");
    };
    let compare = |name: &str, source: &str, in_rust: fn() -> i64| {
        let (program, flags) = (guest_checker::check(source).unwrap(), Flags::default());
        let mut code = compile(&program, &flags, variant).unwrap();
        let mut output = Vec::new();
        let mut runtime = Runtime::new(&program, &flags, &mut output).unwrap();
        region(&format!("{name}/jit"), || code.run(&mut runtime)).unwrap().unwrap();
        drop(runtime);
        let expected = region(&format!("{name}/rust"), in_rust);
        assert_eq!(String::from_utf8(output).unwrap(), format!("{expected}\n"), "{name}");
    };
    compare("sieve", include_str!("Sieve.java"), rust::sieve);
    compare("matrix", include_str!("Matrix.java"), rust::matrix);
    compare("sort", include_str!("Sort.java"), rust::sort);
    compare("hash", include_str!("Hash.java"), rust::hash);
    compare("recursion", include_str!("Recursion.java"), rust::recursion);
    compare("allocation", include_str!("Allocation.java"), rust::allocation);
}
