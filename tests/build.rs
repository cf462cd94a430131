//! Finds out what this host allows, since libtest can skip a test only at compile time.

use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = std::env::var("OUT_DIR").unwrap();
    let probes = [
        ("has_binfmt_namespaces", r#"unshare -Urm mount -t binfmt_misc binfmt_misc "$0""#),
        ("has_gpg", "gpg --version"),
        ("has_libclang", "ls /usr/lib/llvm-*/lib/libclang.so.1 || ls /usr/lib64/libclang.so*"),
        ("has_make", "make --version"),
        ("has_nextest", "cargo nextest --version"),
        ("has_private_mounts", r#"unshare -Urm mount -t tmpfs tmpfs "$0""#),
        ("is_root", "test $(id -u) = 0"),
    ];
    for (name, script) in probes {
        println!("cargo::rustc-check-cfg=cfg({name})");
        let output = Command::new("sh").args(["-c", script, &folder]).output();
        if output.is_ok_and(|output| output.status.success()) {
            println!("cargo::rustc-cfg={name}");
        } else if name.starts_with("has_") {
            rerun_after_an_installation();
        }
    }
}

/// A new program changes a folder on `PATH`, and a new library changes the loader's cache.
fn rerun_after_an_installation() {
    println!("cargo::rerun-if-env-changed=PATH");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = std::env::split_paths(&path).chain([PathBuf::from("/etc/ld.so.cache")]);
    // Cargo takes a path that does not exist for one that changes every time.
    for place in places.filter(|place| place.is_absolute() && place.exists()) {
        println!("cargo::rerun-if-changed={}", place.display());
    }
}
