//! The four routes to a standard library, with stand-ins for the toolchain and its installers.

use std::fs;

use xarch_tests::{eventually, write_program};

use crate::mirror::Site;
use crate::provisioning::{SIGNALS, interrupt, start, with_a_mirror};

const TOOLCHAIN: &str = "toolchains/stand-in";
const STD: &str = "toolchains/stand-in/lib/rustlib/toy-unknown-linux-gnu/lib";
/// Announces one library, as a build of the real one does.
const CARGO: &str = r#"dir=$CARGO_TARGET_DIR/toy-unknown-linux-gnu; mkdir -p "$dir"; echo '!<arch>' > "$dir/libstd-1.rlib"
echo "{\"filenames\": [\"$dir/libstd-1.rlib\"]}""#;
const MICROMAMBA: &str =
    r#"while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/lib/rustlib/src/rust/library""#;

impl Site {
    fn toolchain(&self, version: &str) {
        let sysroot = self.path(TOOLCHAIN);
        let script = format!(
            "case $1 in --print) echo '{}';; *) printf 'host: h\\ncommit-hash: c\\nrelease: {version}\\n';; esac",
            sysroot.display()
        );
        self.stand_in("rustc", &script);
        self.in_toolchain("rustc", &script);
        self.in_toolchain("cargo", CARGO);
        self.stand_in("micromamba", "echo no such package >&2; exit 1");
        self.stand_in("rustup", "echo no network >&2; exit 1");
    }

    fn in_toolchain(&self, name: &str, script: &str) {
        write_program(
            &self.path(TOOLCHAIN).join("bin").join(name),
            format!("#!/bin/sh\n{script}\n"),
        );
    }

    pub fn own_std(&self) {
        self.toolchain("1.95.0");
        write_program(&self.path(STD).join("libstd-1.rlib"), "");
    }

    fn working_rustup(&self) {
        let script = format!(
            r#"test "$* $RUSTUP_TOOLCHAIN" = 'target add toy-unknown-linux-gnu stand-in' && mkdir -p {STD} && touch {STD}/libstd-1.rlib"#
        );
        self.stand_in("rustup", &script);
    }
}

with_a_mirror! {
    fn each_route_is_taken_when_those_before_it_fail() {
        let site = Site::new();
        site.toolchain("1.95.0");
        site.run("setup").exits(96).says("no such package").says("no network").says("has no rust-src");

        write_program(&site.path(TOOLCHAIN).join("lib/rustlib/src/rust/library/Cargo.lock"), "");
        site.run("setup").exits(0).says("built from the toolchain's rust-src");

        // A new toolchain cannot use the old one's library.
        site.toolchain("1.96.0");
        site.stand_in("micromamba", MICROMAMBA);
        site.working_rustup();
        site.run("setup").exits(0).says("built from conda-forge's rust-src");
        assert!(!site.path(STD).exists());

        site.toolchain("1.97.0");
        site.working_rustup();
        site.run("setup --std toolchain").exits(96).says("rustup target add toy-unknown-linux-gnu");
        site.run("setup").exits(0).says("which changes your toolchain").says("the toolchain's own");
        site.run("setup --std rust-src").exits(0).says("built from the toolchain's rust-src");
    }

    fn a_build_that_fails_or_is_stopped_leaves_the_toolchain_alone() {
        let site = Site::new();
        site.toolchain("1.95.0");
        site.stand_in("micromamba", MICROMAMBA);
        site.working_rustup();
        site.in_toolchain("cargo", "echo a reason >&2; exit 101");
        site.run("setup").exits(96).says("a reason");

        // The compiler is cargo's child, not ours.
        let mark = site.path("mark");
        let compiler = r#"tail -f "${CARGO_TARGET_DIR%/*}/linker""#;
        site.in_toolchain("cargo", &format!("{compiler} & touch '{}'; wait", mark.display()));
        for signal in SIGNALS {
            let child = start(site.command("setup"));
            eventually("the build", || fs::remove_file(&mark).ok());
            interrupt(child, signal, &site.cache);
        }
        site.in_toolchain("cargo", CARGO);
        site.run("setup").exits(0).says("built from conda-forge's rust-src");
        assert!(!site.path(STD).exists());
    }

    fn an_old_toolchain_is_refused() {
        let site = Site::new();
        site.toolchain("1.88.0");
        site.run("setup").exits(96).says("needs 1.89 or later");
    }

    fn the_workspaces_toolchain_file_beats_the_one_that_started_us() {
        let site = Site::new();
        site.stand_in("rustc", r#"echo "asked in ${PWD##*/} with [$RUSTUP_TOOLCHAIN]" >&2; exit 1"#);
        for file in ["Cargo.toml", "rust-toolchain.toml"] {
            write_program(&site.path("other").join(file), "");
        }
        for (source, seen) in [("default", "[]"), ("cli", "[outer]")] {
            let mut command = site.command("setup --manifest-path other/Cargo.toml");
            command.env("RUSTUP_TOOLCHAIN", "outer").env("RUSTUP_TOOLCHAIN_SOURCE", source);
            xarch_tests::Ran::from(command.output().unwrap()).exits(96).says(&format!("asked in other with {seen}"));
        }
    }
}
