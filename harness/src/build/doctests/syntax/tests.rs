use std::fs;

use super::*;

const LIBRARY: &str = r#"
    #[macro_export] macro_rules! twice { ($x:expr) => { $crate::add($x, $x) } }
    #[macro_export] macro_rules! via { ($x:expr) => { $crate::twice!($x) } }
    #[macro_export] macro_rules! here { () => { module_path!() } }
    #[macro_export] macro_rules! via_here { () => { $crate::here!() } }
    #[macro_export] macro_rules! symbol { () => { #[no_mangle] fn hook() {} } }
    #[macro_export] macro_rules! implement { ($t:ty) => { impl $crate::Of<$t> for u8 {} } }
    #[macro_export] macro_rules! word { () => { env!("WORD") } }
    #[macro_export] macro_rules! call { ($m:ident) => { $m!() } }
    #[macro_export] macro_rules! reach { () => { backend::f() } }
    #[macro_export] macro_rules! assert_ne { ($($t:tt)*) => { module_path!() } }
    #[macro_export] macro_rules! list { () => { $crate::alloc::vec![1] } }
    pub extern crate alloc;
    #[cfg(any())] macro_rules! either { () => {} }
    pub use derives::{either, Debug};
    pub mod prelude { pub use crate::twice; }
"#;

/// Each line starts with how the rest is handled as the body of `main`. After `=>` it is a crate.
const CASES: &str = r#"
    Shared let v = vec![1]; assert_eq!(v.len(), 1); if !(v.is_empty()) { std::panic!() }
    Shared let backend = 1; let text = "crate::super include!()"; assert!(backend != (2));
    Shared #[derive(Clone, Debug)] pub(crate) struct S; impl S { fn f() -> impl Copy {} }
    Shared use std::{fmt::Debug, io::{self, *}}; #[derive(Debug)] struct S;
    Shared macro_rules! one { ($($x:expr),*) => { 1 $(+ $x)* } } one!();
    Shared use lib::*; #[derive(Debug)] struct S;
    Shared use lib::*; via!(1);
    Shared use lib::*; assert_ne!(1, 2);
    Shared lib::list!();
    Shared use lib::prelude::*; twice!(1);
    Shared use backend as _; lib::reach!();
    Shared => #![deny(warnings)] fn main() -> Result<(), ()> { Ok(()) }
    Shared => #[macro_use] extern crate lib; fn main() { twice!(1); }
    Alone struct S; impl Drop for S { fn drop(&mut self) {} }
    Alone assert!({ struct S; impl lib::Of<S> for u8 {} true });
    Alone lib::implement!(u8);
    Alone lib::symbol!();
    Alone lib::via_here!();
    Alone use lib::assert_ne; assert_ne!(1, 2);
    Alone extern "C" { fn f(); }
    Alone extern crate backend;
    Alone crate::f();
    Alone use super::*;
    Alone macro_rules! m { () => { $crate::f() } }
    Alone use std::any::type_name as name;
    Alone use std::{panic, env};
    Alone use std::*;
    Alone std::env::current_exe();
    Alone let é = 1;
    Alone line!();
    Alone observer::f();
    Alone lib::reach!();
    Alone stringify!(backend::f());
    Alone #[cfg(any())] backend::f();
    Alone mod backend { pub fn f() {} } backend::f();
    Alone use lib::*; backend::f();
    Alone #[deny(missing_docs)] pub struct S;
    Alone => #![no_std] fn main() {}
    Alone => #![deny(unused_crate_dependencies)] fn main() {}
    Alone => #![deny(warnings)] #[macro_use] extern crate lib; fn main() {}
    Alone => extern crate self as me; fn main() {}
    Alone => extern "C" fn main() {}
    Alone => #[track_caller] fn main() {}
    Alone => fn main<'a>() {}
    Afresh include_str!("a");
    Afresh lib::word!();
    Afresh lib::call!(line);
    Afresh lib::either!();
    Afresh lib::unknown!();
    Afresh use lib::*; r#async!(1);
    Afresh derives::f();
    Afresh use lib::Debug; #[derive(Debug)] struct S;
    Afresh use std::env as vec; vec!("WORD");
    Afresh use lib::hidden::*; twice!(1);
    Afresh #[derive(derives::Clone)] struct S;
    Afresh #[derive(lib::Other)] struct S;
    Afresh #[lib::attribute] fn f() {}
    Afresh #[cfg_attr(all(), attribute)] fn f() {}
    Afresh #[doc = include_str!("a")] fn f() {}
    Afresh => mod file; fn main() {}
    Afresh => #[macro_use] extern crate lib; #[derive(Debug)] struct S; fn main() {}
"#;

fn handling(code: &str) -> Handling {
    let folder = tempfile::tempdir().unwrap();
    let observer = "pub fn f() { std::panic::Location::caller(); }";
    let mut files = BTreeMap::from([("derives".into(), vec!["libderives.so".into()])]);
    for (name, source) in [("lib", LIBRARY), ("backend", ""), ("observer", observer)] {
        fs::write(folder.path().join(format!("{name}.rs")), source).unwrap();
        fs::write(folder.path().join(format!("{name}.d")), format!("{name}.rs:\n")).unwrap();
        files.insert(name.to_owned(), vec![folder.path().join(format!("lib{name}.rlib"))]);
    }
    let whole = code.strip_prefix("=>").map_or(format!("fn main() {{ {code} }}"), str::to_owned);
    Externs::new(files, folder.path()).handling(&whole)
}

#[test]
fn only_what_is_on_the_lists_is_shared_or_kept() {
    let is_wrong = |line: &&str| {
        let (expected, code) = line.trim().split_once(' ').unwrap();
        !format!("{:?}", handling(code)).starts_with(expected)
    };
    assert_eq!(CASES.trim().lines().filter(is_wrong).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn doctests_that_link_different_crates_have_different_roots() {
    assert_eq!(handling("lib::f();"), handling("use lib::f; let backend = f();"));
    assert_eq!(
        handling("lib::f();"),
        handling("let backend: ::std::primitive::u8 = lib::f().backend::<u8>();")
    );
    assert_ne!(handling("lib::f();"), handling("use backend as _; lib::f();"));
}

#[test]
fn the_deepest_doctest_that_is_read_fits_the_stack() {
    for (open, close) in [("(", ")"), ("{", "}"), ("!", ""), ("&", "")] {
        let depth = (LONGEST - 20) / (open.len() + close.len());
        let code = format!("{}1{}", open.repeat(depth), close.repeat(depth));
        let reader = std::thread::Builder::new().stack_size(STACK).spawn(move || handling(&code));
        assert!(matches!(reader.unwrap().join().unwrap(), Handling::Shared(_)));
    }
}
