//! Tests that start programs, by each route.

use xarch_tests::Fixture;

fn passes_with(route: &str, filter: &str, count: usize) {
    let fixture = Fixture::copy("children");
    let ran = fixture.test_with(
        &format!(
            "--arch s390x,ppc64le --cpu z13,power8 --mode user --test spawn --no-triage -- {filter}"
        ),
        |command| {
            command.env("XARCH_CHILDREN", route).env("REAL_UID", nix::unistd::getuid().to_string())
        },
    );
    ran.exits(0).says(&format!("{count} passed, 0 failed"));
}

#[test]
fn through_ptrace() {
    passes_with("trace", "", 20);
}

#[test]
#[cfg_attr(
    not(has_binfmt_namespaces),
    ignore = "this host allows no binfmt_misc in a user namespace"
)]
fn through_a_user_namespace() {
    // The kernel cannot hand a file that has no name to an interpreter.
    passes_with("namespace", "--skip no_name", 18);
}

#[test]
fn through_ptrace_where_the_kernel_refuses_seccomps_flags() {
    use std::os::unix::process::CommandExt;

    use nix::libc;
    use seccompiler::{SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition};

    let has_flags = SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, 0).unwrap();
    let rules =
        [(libc::SYS_seccomp, vec![seccompiler::SeccompRule::new(vec![has_flags]).unwrap()])];
    let (refuse, host) = (SeccompAction::Errno(libc::EINVAL as u32), std::env::consts::ARCH);
    let filter = seccompiler::SeccompFilter::new(
        rules.into(),
        SeccompAction::Allow,
        refuse,
        host.try_into().unwrap(),
    );
    let filter = seccompiler::BpfProgram::try_from(filter.unwrap()).unwrap();
    let install = move || seccompiler::apply_filter(&filter).map_err(std::io::Error::other);
    let ran = Fixture::copy("children").test_with(
        "--arch s390x --mode user --test spawn -- route grandchild",
        |command| {
            // SAFETY: the hook makes two system calls, and allocates nothing unless they fail.
            unsafe { command.env("XARCH_CHILDREN", "trace").pre_exec(install) }
        },
    );
    assert_eq!(ran.exits(0).names(xarch_tests::Status::Passed).len(), 2);
}
