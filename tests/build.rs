//! Finds out what this host allows, since libtest can skip a test only at compile time.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(has_binfmt_namespaces)");
    let folder = std::env::var("OUT_DIR").unwrap();
    let mount = ["-Urm", "mount", "-t", "binfmt_misc", "binfmt_misc", &folder];
    if Command::new("unshare")
        .args(mount)
        .output()
        .is_ok_and(|output| output.status.success())
    {
        println!("cargo::rustc-cfg=has_binfmt_namespaces");
    }
}
