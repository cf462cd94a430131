//! Finds out what this host allows, since libtest can skip a test only at compile time.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = std::env::var("OUT_DIR").unwrap();
    let probes = [
        ("has_binfmt_namespaces", r#"unshare -Urm mount -t binfmt_misc binfmt_misc "$0""#),
        ("has_gpg", "gpg --version"),
        ("has_libclang", "ls /usr/lib/llvm-*/lib/libclang.so.1 || ls /usr/lib64/libclang.so*"),
        ("has_make", "make --version"),
        ("has_private_mounts", r#"unshare -Urm mount -t tmpfs tmpfs "$0""#),
        ("is_root", "test $(id -u) = 0"),
    ];
    for (name, script) in probes {
        println!("cargo::rustc-check-cfg=cfg({name})");
        let output = Command::new("sh").args(["-c", script, &folder]).output();
        if output.is_ok_and(|output| output.status.success()) {
            println!("cargo::rustc-cfg={name}");
        }
    }
}
