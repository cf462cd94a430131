//! What a guest gets from the host: the user's identity, and a view of the host's files.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::{self, AccessFlags, Group};

use super::Arrival;
use super::wire::{ElfMachine, Job, Programs, Setup, Share, User, View};
use crate::config::FILE_NAME;
use crate::machine::Site;
use crate::process::{Process, RESULTS_FD};
use crate::project::Project;

/// Folders that hold files of the guest's own, which a share would hide.
const GUESTS_OWN: [&str; 10] =
    ["/", "/bin", "/dev", "/etc", "/lib", "/sbin", "/usr", "/usr/bin", "/usr/lib", "/usr/sbin"];
const KERNELS_OWN: [&str; 2] = ["/proc", "/sys"];
/// The guest has its own, so the host's folders in it need shares.
const SHARED_MEMORY: &str = "/dev/shm";

/// Who a guest's processes run as.
pub struct Identity {
    user: User,
    home: Option<PathBuf>,
    /// The folders that the user expects to be able to write to.
    scratch: Vec<PathBuf>,
}

impl Identity {
    pub fn of(site: &Site) -> anyhow::Result<Identity> {
        let folder = |name: &str| {
            let path = PathBuf::from(site.env.get(OsStr::new(name))?);
            (path.is_absolute() && !is_kernels(&path)).then_some(path)
        };
        let scratch = ["HOME", "TMPDIR", "XDG_RUNTIME_DIR"].into_iter().filter_map(folder);
        Ok(Identity { user: user()?, home: folder("HOME"), scratch: scratch.collect() })
    }

    /// The set-up of a machine that sees nothing of the host, and is the same every time.
    pub fn fixed_setup(self) -> Setup {
        /// The start of 2025.
        const FIXED_TIME: Duration = Duration::from_secs(1_735_689_600);
        let mut files = self.system_files(|_| Vec::new());
        for path in ["/etc/localtime", "/etc/services", "/etc/protocols"] {
            files.extend(fs::read(path).map(|bytes| (path.into(), bytes)));
        }
        Setup { user: self.user, files, scratch: self.scratch, now: FIXED_TIME, entropy: [0; 32] }
    }

    /// The set-up of a machine that has a [`View`].
    pub fn setup(&self) -> anyhow::Result<Setup> {
        let mut entropy = [0; 32];
        File::open("/dev/urandom")?.read_exact(&mut entropy)?;
        let needs_making = |dir: &PathBuf| {
            dir.starts_with(SHARED_MEMORY) || unistd::access(dir, AccessFlags::W_OK).is_err()
        };
        let scratch = self.scratch.iter().cloned().chain(["/tmp".into(), "/var/tmp".into()]);
        Ok(Setup {
            user: self.user.clone(),
            files: self.system_files(|path| fs::read(path).unwrap_or_default()),
            scratch: scratch.filter(needs_making).collect(),
            now: SystemTime::UNIX_EPOCH.elapsed()?,
            entropy,
        })
    }

    /// Adds the user's names and the machine's to the files that `start` gives, where they lack them.
    fn system_files(&self, start: fn(&str) -> Vec<u8>) -> Vec<(PathBuf, Vec<u8>)> {
        let User { uid, gid, .. } = self.user;
        let account = |name: &str, rest: &str| (format!("\n{name}:"), format!("{name}:x:{rest}"));
        let name = unistd::User::from_uid(uid.into()).ok().flatten().map(|user| user.name);
        let home = self.home.as_deref().unwrap_or("/".as_ref()).display();
        let users = vec![
            account("root", "0:0:root:/root:/bin/sh"),
            account(name.as_deref().unwrap_or("user"), &format!("{uid}:{gid}::{home}:/bin/sh")),
            account("nobody", "65534:65534:nobody:/nonexistent:/bin/false"),
        ];
        let gids: BTreeSet<_> = self.user.groups.iter().chain([&0, &gid]).collect();
        let groups = gids.into_iter().map(|gid| {
            let name = Group::from_gid((*gid).into()).ok().flatten().map(|group| group.name);
            account(&name.unwrap_or(format!("group{gid}")), &format!("{gid}:"))
        });
        let hosts = [
            ("localhost", "127.0.0.1 localhost\n::1 localhost ip6-localhost"),
            (" xarch\n", "127.0.0.1 xarch"),
        ];
        let hosts = hosts.map(|(sign, line)| (sign.to_owned(), line.to_owned())).into();
        let completed =
            [("/etc/passwd", users), ("/etc/group", groups.collect()), ("/etc/hosts", hosts)];
        let completed = completed.map(|(path, additions)| {
            // Every line then follows a line break.
            let mut text = [&b"\n"[..], &start(path)].concat();
            for (sign, line) in additions {
                if memchr::memmem::find(&text, sign.as_bytes()).is_none() {
                    text.extend((!text.ends_with(b"\n")).then_some(b'\n'));
                    text.extend(format!("{line}\n").bytes());
                }
            }
            (path.into(), text.split_off(1))
        });
        completed.into_iter().chain([("/etc/hostname".into(), b"xarch\n".into())]).collect()
    }
}

/// The view of the host's files that processes get when they come by `arrival`.
pub fn view(site: &Site, identity: &Identity, arrival: Arrival) -> anyhow::Result<View> {
    let configured = |paths: &[camino::Utf8PathBuf]| -> anyhow::Result<Vec<PathBuf>> {
        let check = |path| {
            let path = site.root.join(path).into_std_path_buf();
            anyhow::ensure!(
                shareable(&path).is_some(),
                "{} does not exist, or is a folder of the guest's own",
                path.display()
            );
            Ok(path)
        };
        paths
            .iter()
            .map(check)
            .collect::<anyhow::Result<_>>()
            .context(format!("in `[system]` of {FILE_NAME}"))
    };
    let (mut write, mut read) = (configured(&site.options.write)?, configured(&site.options.read)?);
    if let Some(file) = write.iter().find(|path| !path.is_dir()) {
        anyhow::bail!(
            "`write` in `[system]` of {FILE_NAME} takes folders, and {} is none",
            file.display()
        );
    }
    write.push(site.root.clone().into());
    if let Ok(project) = site.project() {
        for dir in build_dirs(project) {
            // If this fails, the build will say why.
            let _ = fs::create_dir_all(dir);
            write.push(dir.to_owned());
        }
        let members = project.metadata.packages.iter().filter_map(|it| it.manifest_path.parent());
        write.extend(members.map(PathBuf::from));
    }
    let programs = match arrival {
        Arrival::Chosen => Programs::BusyBox { hidden: program_dirs(site) },
        Arrival::Moved => {
            // It could write there under qemu-user.
            read.clear();
            Programs::Hosts { machine: hosts_machine()? }
        }
    };
    let in_memory = fs::read_dir(SHARED_MEMORY).into_iter().flatten().flatten();
    read.extend(in_memory.map(|entry| entry.path()).filter(|path| {
        fs::read_dir(path).is_ok() && !identity.scratch.iter().any(|dir| dir.starts_with(path))
    }));
    Ok(View { shares: arrange(&write, &read), programs })
}

/// The folders that cargo writes to.
pub fn build_dirs(project: &Project) -> impl Iterator<Item = &Path> {
    [&project.target_dir].into_iter().chain(&project.build_dir).map(AsRef::as_ref)
}

pub fn job(process: &Process) -> Job {
    let stamp =
        fs::metadata(&process.program).map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()));
    Job {
        program: process.program.clone(),
        args: process.args.clone(),
        cwd: process.cwd.clone(),
        env: process.env.clone().into_iter().collect(),
        results_fd: RESULTS_FD,
        program_stamp: format!("{:?}", stamp.ok()),
    }
}

/// The host's folders of programs on `PATH`. A search would stop at a program there that cannot run.
fn program_dirs(site: &Site) -> Vec<PathBuf> {
    let dirs = site.env.get(OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths);
    let holds_programs = |dir: &PathBuf| {
        (dir.ends_with("bin") || dir.ends_with("sbin"))
            && fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some())
    };
    let dirs = dirs.filter(|dir| dir.is_absolute()).filter_map(|dir| shareable(&dir));
    dirs.filter(holds_programs).collect::<BTreeSet<_>>().into_iter().collect()
}

fn hosts_machine() -> anyhow::Result<ElfMachine> {
    let mut header = [0; ElfMachine::HEADER_LENGTH];
    File::open("/proc/self/exe")?.read_exact(&mut header)?;
    ElfMachine::of(&header).context("xarch is not an ELF program")
}

fn is_kernels(path: &Path) -> bool {
    KERNELS_OWN.iter().any(|dir| path.starts_with(dir))
}

/// The real path, if something can be mounted there.
fn shareable(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    (!is_kernels(&path) && !GUESTS_OWN.iter().any(|dir| path == Path::new(dir))).then_some(path)
}

/// Orders the shares outer first, less those that add nothing, and numbers the writable ones.
fn arrange(write: &[PathBuf], read: &[PathBuf]) -> Vec<Share> {
    let real = |paths: &[PathBuf]| -> BTreeSet<_> {
        paths.iter().filter_map(|path| shareable(path)).collect()
    };
    let (write, read) = (real(write), real(read));
    let (mut shares, mut numbers) = (Vec::<Share>::new(), 0..);
    for path in write.union(&read) {
        let writes = write.contains(path);
        let covers =
            |outer: &Share| path.starts_with(&outer.path) && (outer.writable.is_some() || !writes);
        if !shares.iter().any(covers) {
            let writable = if writes { numbers.next() } else { None };
            shares.push(Share { path: path.clone(), writable });
        }
    }
    shares
}

fn user() -> anyhow::Result<User> {
    /// The guest kernel's `fs.nr_open`.
    const MOST_FILES: u64 = 1 << 20;
    // Reading the mask by its system call would change it under the other threads.
    let status = std::fs::read_to_string("/proc/self/status")?;
    let umask = status
        .lines()
        .find_map(|line| u32::from_str_radix(line.strip_prefix("Umask:")?.trim(), 8).ok());
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(User {
        uid: unistd::geteuid().as_raw(),
        gid: unistd::getegid().as_raw(),
        groups: unistd::getgroups()?.iter().map(|group| group.as_raw()).collect(),
        umask: umask.unwrap_or(0o022),
        open_files: (soft.min(MOST_FILES), hard.min(MOST_FILES)),
        stack: getrlimit(Resource::RLIMIT_STACK)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_folder_is_mounted_once_and_outer_ones_first() {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        let [outer, workspace, target, link] =
            ["outer", "outer/workspace", "outer/workspace/target", "link"].map(|it| top.join(it));
        std::fs::create_dir_all(&target).unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();

        let write = [link, workspace.clone(), "/".into(), top.join("absent")];
        let shares = arrange(&write, &[outer.clone(), target]);
        let summary: Vec<_> = shares.into_iter().map(|it| (it.path, it.writable)).collect();
        assert_eq!(summary, [(outer, None), (workspace, Some(0))]);
    }
}
