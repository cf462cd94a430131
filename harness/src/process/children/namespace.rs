//! The namespace route: since Linux 6.7 a user namespace can have a `binfmt_misc` of its own.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitCode;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{getgid, getuid};

use super::Emulator;

/// Under this name, xarch is the interpreter that the kernel starts for a foreign program.
pub const INTERPRETER: &str = "xarch-emulate";
/// Beside the interpreter, since the program's environment may be empty.
const SETTINGS: &str = "emulator.json";

pub fn enter(emulator: &Emulator) -> anyhow::Result<()> {
    let scratch = &emulator.scratch;
    fs::create_dir_all(scratch)?;
    let (uid, gid) = (getuid().as_raw(), getgid().as_raw());
    // Mounting takes a namespace with a root user. A second one within it restores the real ids.
    become_user(CloneFlags::CLONE_NEWNS, (0, 0), (uid, gid))?;
    let registered = register(emulator, scratch);
    become_user(CloneFlags::empty(), (uid, gid), (0, 0))?;
    registered
}

fn become_user(also: CloneFlags, inside: (u32, u32), outside: (u32, u32)) -> anyhow::Result<()> {
    unshare(CloneFlags::CLONE_NEWUSER | also)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{} {} 1", inside.0, outside.0))?;
    fs::write("/proc/self/gid_map", format!("{} {} 1", inside.1, outside.1))?;
    Ok(())
}

fn register(emulator: &Emulator, scratch: &Path) -> anyhow::Result<()> {
    let mount_new =
        |kind, on: &Path| mount(Some(kind), on, Some(kind), MsFlags::empty(), None::<&str>);
    mount_new("tmpfs", scratch)?;
    let (interpreter, registry) = (scratch.join(INTERPRETER), scratch.join("binfmt_misc"));
    std::os::unix::fs::symlink(std::env::current_exe()?, &interpreter)?;
    fs::write(scratch.join(SETTINGS), serde_json::to_vec(emulator)?)?;
    fs::create_dir(&registry)?;
    mount_new("binfmt_misc", &registry)?;

    let escaped =
        |bytes: &[u8]| bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
    let (magic, mask) = emulator.programs.magic_and_mask();
    let (magic, mask) = (escaped(&magic), escaped(&mask));
    let interpreter = interpreter.as_os_str().as_bytes();
    // The first byte is the separator; a path may hold the usual colon. `P` keeps `argv[0]`.
    let fields: [&[u8]; 8] =
        [b"", b"xarch", b"M", b"", magic.as_bytes(), mask.as_bytes(), interpreter, b"P"];
    Ok(fs::write(registry.join("register"), fields.join(&1))?)
}

/// `arguments` are the interpreter, the program, and the program's own from `argv[0]` on.
pub fn interpreter_main(arguments: &[OsString]) -> ExitCode {
    let execute = || -> anyhow::Result<std::io::Error> {
        let [interpreter, program, argv0, rest @ ..] = arguments else {
            anyhow::bail!("only the kernel starts this program");
        };
        let settings = fs::read(Path::new(interpreter).with_file_name(SETTINGS))?;
        let emulator: Emulator = serde_json::from_slice(&settings)?;
        Ok(emulator.command(&[], program, argv0).args(rest).exec())
    };
    let error = execute().map_or_else(|error| error, anyhow::Error::from);
    eprintln!("{INTERPRETER}: {error:#}");
    ExitCode::from(126)
}
