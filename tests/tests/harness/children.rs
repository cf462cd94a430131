//! Tests that start programs, by each route.

use xarch_tests::Fixture;

fn passes_with(route: &str) {
    let fixture = Fixture::copy("children");
    let ran = fixture.test_with(
        "--arch s390x,ppc64le --cpu z13,power8 --test spawn --no-triage",
        |command| {
            command.env("XARCH_CHILDREN", route).env("REAL_UID", nix::unistd::getuid().to_string())
        },
    );
    ran.exits(0).closes_with("14 passed, 0 failed, 0 skipped");
}

#[test]
fn through_ptrace() {
    passes_with("trace");
}

#[test]
#[cfg_attr(
    not(has_binfmt_namespaces),
    ignore = "this host allows no binfmt_misc in a user namespace"
)]
fn through_a_user_namespace() {
    passes_with("namespace");
}
