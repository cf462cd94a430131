//! Whatever goes wrong with the mirror, the disk or the run, the message names it, nothing is left
//! running, and the next run works.

use std::fs;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use xarch_tests::{Ran, eventually, is_in_use, xarch};

use crate::mirror::{Fault, Site};

const NEWEST: &str = "10.0.10";
const OLDER: &str = "10.0.9";

/// Tests that sign a stand-in mirror.
macro_rules! with_a_mirror {
    ($($test:item)*) => {$(
        #[test]
        #[cfg_attr(not(has_gpg), ignore = "signing the stand-in mirror needs gpg")]
        $test
    )*};
}
pub(crate) use with_a_mirror;

pub fn start(mut command: Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Sends `signal`, and checks the exit code and that nothing that uses `cache` outlives the run.
pub fn interrupt(child: Child, signal: Signal, cache: &std::path::Path) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    if signal != Signal::SIGKILL {
        ran.exits(130).says("interrupted");
    }
    eventually("every process to end", || (!is_in_use(cache)).then_some(()));
}

pub const SIGNALS: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL];

fn emulator(site: &Site) -> std::path::PathBuf {
    let mut files = walkdir::WalkDir::new(&site.cache).into_iter().flatten();
    files.find(|it| it.file_name() == "qemu-toy").unwrap().into_path()
}

with_a_mirror! {
    fn a_warm_run_needs_no_network() {
        let site = Site::new();
        site.run("exec --offline program").exits(96).says("offline");
        assert_eq!(site.requests(""), 0);
        site.works_with(NEWEST);
        let before = site.requests("");
        site.works_with(NEWEST);
        site.run("exec --offline program").exits(0);
        assert_eq!(site.requests(""), before);
    }

    fn the_next_version_serves_when_the_newest_is_gone_and_stays_until_an_update() {
        let site = Site::new();
        site.own_std();
        site.set(Fault::Lacks(NEWEST));
        site.works_with(OLDER).says("the mirror lacks qemu-user 10.0.10, so 10.0.9 is used");
        site.set(Fault::Lacks("qemu-user"));
        site.run("setup --update").exits(96).says("does not have the file");
        site.set(Fault::None);
        site.works_with(OLDER);
        site.run("setup --update").exits(0).says("QEMU 10.0.10");
        site.works_with(NEWEST);
    }

    fn a_pin_holds_through_an_update_and_is_never_replaced() {
        let site = Site::new();
        site.own_std();
        site.configure("pins.qemu = '10.0.9'");
        site.run("setup --update").exits(0).says("QEMU 10.0.9");
        site.configure("pins.qemu = '10.0.1'");
        site.run("exec program").exits(96).says("pinned to 10.0.1, but the mirror has 10.0.10, 10.0.9");
        site.configure("pins.qemu = '10.0.10'");
        site.set(Fault::Lacks(NEWEST));
        site.run("exec program").exits(96).says("no other version");

        site.set(Fault::None);
        site.configure("");
        site.works_with(NEWEST);
        site.set(Fault::Down);
        site.configure("pins = { qemu = '10.0.10', sysroot = '2.41' }");
        site.works_with(NEWEST);
    }

    fn a_faulty_mirror_is_named_and_leaves_no_trace() {
        let site = Site::new();
        for (fault, cause) in [
            (Fault::Down, "cannot get the package index"),
            (Fault::Alters("InRelease"), "cannot get the package index"),
            (Fault::Alters("Packages"), "cannot get the package index"),
            (Fault::Truncates("qemu-user"), "differs from its signed index"),
            (Fault::Alters("qemu-user"), "differs from its signed index"),
            (Fault::Lacks("qemu-user"), "does not have the file"),
        ] {
            site.set(fault);
            site.run("exec program").exits(96).says(cause);
        }
        site.set(Fault::None);
        site.works_with(NEWEST);
    }

    fn only_debians_keys_are_trusted_unless_the_config_names_others() {
        let site = Site::new();
        fs::write(site.path("xarch.toml"), "arch = 'toy'\narchitectures = 'toy.toml'").unwrap();
        site.run("exec program").exits(96).says("not signed");
        assert_eq!(site.requests("pool"), 0);
    }

    fn a_host_without_apt_or_debian_sources_is_told_the_one_step() {
        let site = Site::new();
        let run = |command: &mut Command| Ran::from(command.output().unwrap()).exits(96);
        run(site.command("exec program").env("PATH", site.path("bin"))).says("install your distribution's `apt`");
        site.stand_in("apt-get", "");
        run(site.command("exec program").env_remove("XARCH_MIRROR")).says("set XARCH_MIRROR");
        run(site.command("exec program").env("XARCH_MIRROR", "debian")).says("is not an address");
        site.stand_in("rustc", "exit 1");
        run(site.command("doctor").env_remove("XARCH_MIRROR")).says("PROBLEM mirror").says("PROBLEM Rust");
    }

    fn a_signal_during_a_slow_download_ends_it() {
        let site = Site::new();
        site.own_std();
        site.set(Fault::Stalls("qemu-user"));
        for signal in SIGNALS {
            let before = site.requests("qemu-user");
            let child = start(site.command("setup"));
            eventually("the download", || (site.requests("qemu-user") > before).then_some(()));
            interrupt(child, signal, &site.cache);
        }
        let before = site.requests("qemu-user");
        let child = start(site.command("exec program"));
        eventually("the download", || (site.requests("qemu-user") > before).then_some(()));
        site.set(Fault::None);
        Ran::from(child.wait_with_output().unwrap()).exits(0).says(NEWEST);
    }

    fn a_signal_during_unpacking_ends_it() {
        let site = Site::new();
        site.own_std();
        let mark = site.path("mark");
        site.stand_in("tar", &format!("touch half '{}'; exec tail -f \"$PWD/half\"", mark.display()));
        for signal in SIGNALS {
            // Several packages are unpacked at once, so the last round may have left a mark.
            let _ = fs::remove_file(&mark);
            let child = start(site.command("setup"));
            eventually("tar", || mark.exists().then_some(()));
            interrupt(child, signal, &site.cache);
        }
        fs::remove_file(site.path("bin/tar")).unwrap();
        site.works_with(NEWEST);
        let mut entries = walkdir::WalkDir::new(&site.cache).into_iter().flatten();
        assert!(!entries.any(|it| it.file_name() == "half"));
    }

    fn damage_to_the_cache_is_mended() {
        let site = Site::new();
        site.works_with(NEWEST);
        fs::write(emulator(&site), "#!/bin/sh\necho damaged").unwrap();
        site.works_with(NEWEST).says("was damaged");

        fs::remove_file(emulator(&site)).unwrap();
        let files = walkdir::WalkDir::new(&site.cache).into_iter().flatten().filter(|it| it.file_type().is_file());
        files.for_each(|file| fs::write(file.path(), "rubbish").unwrap());
        site.works_with(NEWEST);
    }

    fn four_runs_on_an_empty_cache_download_once() {
        let site = Site::new();
        for child in [(); 4].map(|()| start(site.command("exec program"))) {
            Ran::from(child.wait_with_output().unwrap()).exits(0).says(NEWEST);
        }
        assert_eq!((site.requests("qemu-user"), site.requests("libc6-toy")), (1, 1));
    }

    fn the_cache_may_have_an_odd_path_and_be_moved() {
        let mut site = Site::new();
        let real = site.path(&"it's a, b: \"é\" $x ".repeat(10));
        fs::create_dir(&real).unwrap();
        std::os::unix::fs::symlink(&real, site.path("link")).unwrap();
        site.cache = real.join("cache");
        site.works_with(NEWEST);
        site.set(Fault::Down);
        site.cache = site.path("link/cache");
        site.works_with(NEWEST);
    }

    fn no_home_is_needed_and_clean_removes_only_its_own() {
        let site = Site::new();
        let mut command = site.command("exec program");
        Ran::from(command.env_remove("XARCH_CACHE_DIR").env("XDG_CACHE_HOME", site.path("xdg")).output().unwrap()).exits(0);
        fs::rename(site.path("xdg/xarch"), &site.cache).unwrap();
        fs::write(site.cache.join("mine"), "kept").unwrap();

        site.run("clean --dry-run").exits(0).says("would free");
        site.run("exec --offline program").exits(0);
        site.run("clean").exits(0).says("freed");
        site.run("clean").exits(0).says("freed 0 B");
        site.run("exec --offline program").exits(96);
        assert_eq!(fs::read_to_string(site.cache.join("mine")).unwrap(), "kept");
    }

    fn the_users_own_emulator_is_used_as_it_is() {
        let site = Site::new();
        site.stand_in("mine", "echo qemu-toy version 9.9.9");
        site.configure("own.TOY.qemu = 'bin/mine'");
        site.run("exec program").exits(0).says("9.9.9");
        assert_eq!(site.requests("qemu-user"), 0);
        site.configure("own.toy.qemu = 'bin/absent'");
        site.run("exec program").exits(96).says("bin/absent");
    }
}

#[test]
#[cfg_attr(
    not(all(has_gpg, has_private_mounts)),
    ignore = "needs gpg, and a user namespace to mount a small disk in"
)]
fn a_full_disk_is_named() {
    let site = Site::new();
    fs::create_dir(&site.cache).unwrap();
    let script = r#"mount -t tmpfs -o size=4k tmpfs cache
        for size in 4k 40k 700k; do
            mount --options-mode ignore -o remount,size=$size cache; "$0" exec program 2>&1; echo "$size gave $?"
        done
        mount --options-mode ignore -o remount,size=50m cache; "$0" exec program"#;
    let output = site.program("unshare").args(["-Urm", "sh", "-c", script]).arg(xarch()).output();
    let ran = Ran::from(output.unwrap()).exits(0).closes_with("emulator 10.0.10");
    let failures: Vec<_> = ran.stdout.split(" gave 96").collect();
    assert!(
        failures.len() == 4 && failures[..3].iter().all(|text| text.contains("disk is full")),
        "{ran}"
    );
}
