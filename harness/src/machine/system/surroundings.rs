//! What a guest gets from the host: the user's identity, and the folders that it may see.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::{self, Group};

use super::wire::{Job, Setup, Share, User};
use crate::config::FILE_NAME;
use crate::machine::Site;
use crate::process::{Process, RESULTS_FD};

/// Folders that the guest needs its own of.
const GUESTS_OWN: [&str; 9] =
    ["/", "/bin", "/etc", "/lib", "/run", "/sbin", "/usr", "/usr/bin", "/usr/lib"];
const KERNELS_OWN: [&str; 2] = ["/proc", "/sys"];

pub struct Surroundings {
    /// The real paths of the shares that are writable, by number.
    writable: Vec<PathBuf>,
    shares: Vec<Share>,
    /// Folders to share that the build has yet to make.
    awaited: Vec<PathBuf>,
    scratch: Vec<PathBuf>,
    user: User,
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl Surroundings {
    pub fn of(site: &Site) -> anyhow::Result<Surroundings> {
        let variable = |name: &str| {
            site.env
                .get(std::ffi::OsStr::new(name))
                .map(PathBuf::from)
                .filter(|it| it.is_absolute())
        };
        let configured = |paths: &[camino::Utf8PathBuf]| -> anyhow::Result<Vec<PathBuf>> {
            let check = |path| {
                let path = site.root.join(path).into_std_path_buf();
                anyhow::ensure!(
                    share(&path).is_some(),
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
        let options = &site.options;
        let (mut write, mut read) = (configured(&options.write)?, configured(&options.read)?);
        if let Some(file) = write.iter().find(|path| !path.is_dir()) {
            anyhow::bail!(
                "`write` in `[system]` of {FILE_NAME} takes folders, and {} is none",
                file.display()
            );
        }
        write.push(site.root.clone().into());
        if let Ok(project) = site.project() {
            // If this fails, the build will say why.
            let _ = std::fs::create_dir_all(&project.target_dir);
            write.push(project.target_dir.clone().into());
            write.extend(project.metadata.build_directory.clone().map(PathBuf::from));
            let members = project
                .metadata
                .packages
                .iter()
                .filter_map(|package| package.manifest_path.parent());
            write.extend(members.map(PathBuf::from));
            read.extend(path_dependencies(project));
        }
        let cargo_home =
            variable("CARGO_HOME").or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        // Not the whole of cargo's home, which holds its credentials.
        read.extend(
            cargo_home
                .iter()
                .flat_map(|home| [home.join("registry/src"), home.join("git/checkouts")]),
        );

        let (writable, shares) = arrange(&write, &read);
        let home = variable("HOME");
        let user = user()?;
        Ok(Surroundings {
            files: system_files(&user, home.as_deref()),
            scratch: [home, variable("TMPDIR"), variable("XDG_RUNTIME_DIR")]
                .into_iter()
                .flatten()
                .filter(|dir| !is_kernels(dir))
                .collect(),
            awaited: read.into_iter().filter(|dir| !dir.exists()).collect(),
            writable,
            shares,
            user,
        })
    }

    pub fn writable(&self) -> &[PathBuf] {
        &self.writable
    }

    /// The set-up of a machine that shares nothing, and is the same every time.
    pub fn fixed_setup(&self) -> Setup {
        /// The start of 2025.
        const FIXED_TIME: std::time::Duration = std::time::Duration::from_secs(1_735_689_600);
        let (user, files, scratch) = (self.user.clone(), self.files.clone(), self.scratch.clone());
        Setup { user, files, scratch, now: FIXED_TIME, entropy: [0; 32], shares: Vec::new() }
    }

    pub fn setup(&self) -> anyhow::Result<Setup> {
        let mut setup = Setup {
            now: SystemTime::UNIX_EPOCH.elapsed()?,
            shares: self.shares.clone(),
            ..self.fixed_setup()
        };
        std::fs::File::open("/dev/urandom")?.read_exact(&mut setup.entropy)?;
        Ok(setup)
    }

    pub fn job(&self, process: &Process) -> Job {
        let libraries = process
            .env
            .get(std::ffi::OsStr::new("LD_LIBRARY_PATH"))
            .into_iter()
            .flat_map(std::env::split_paths);
        let needed = [process.cwd.clone(), process.program.clone()]
            .into_iter()
            .chain(libraries)
            .chain(self.awaited.iter().cloned());
        // A link in a shared folder may lead out of it.
        let is_shared = |need: &Share| {
            self.shares.iter().any(|it| need.path.starts_with(&it.path))
                && self.shares.iter().any(|it| need.real_path.starts_with(&it.real_path))
        };
        let stamp = std::fs::metadata(&process.program)
            .map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()));
        Job {
            program: process.program.clone(),
            args: process.args.clone(),
            cwd: process.cwd.clone(),
            env: process.env.clone().into_iter().collect(),
            results_fd: RESULTS_FD,
            needs: needed
                .filter(|path| path.is_absolute())
                .filter_map(|path| share(&path))
                .filter(|it| !is_shared(it))
                .collect(),
            program_stamp: format!("{:?}", stamp.ok()),
        }
    }
}

fn is_kernels(path: &Path) -> bool {
    KERNELS_OWN.iter().any(|dir| path.starts_with(dir))
}

fn share(path: &Path) -> Option<Share> {
    let real_path = path.canonicalize().ok()?;
    let is_taken = is_kernels(&real_path)
        || real_path == Path::new("/dev")
        || GUESTS_OWN.iter().any(|dir| real_path == Path::new(dir));
    (!is_taken).then(|| Share {
        path: path.to_owned(),
        real_path,
        writable: None,
        is_covered: false,
    })
}

/// Orders the shares outer first, and gives a device to each writable one that lies in no other.
fn arrange(write: &[PathBuf], read: &[PathBuf]) -> (Vec<PathBuf>, Vec<Share>) {
    let wanted = write.iter().map(|path| (path, true)).chain(read.iter().map(|path| (path, false)));
    let mut wanted: Vec<(Share, bool)> =
        wanted.filter_map(|(path, writes)| Some((share(path)?, writes))).collect();
    wanted.sort_by(|(a, _), (b, _)| a.real_path.cmp(&b.real_path));
    let (mut writable, mut readable, mut shares) = (Vec::<PathBuf>::new(), Vec::new(), Vec::new());
    for (mut share, writes) in wanted {
        let is_in = |dirs: &[PathBuf]| dirs.iter().any(|dir| share.real_path.starts_with(dir));
        share.is_covered = is_in(&writable) || !writes && is_in(&readable);
        if !share.is_covered && writes {
            share.writable = Some(writable.len());
            writable.push(share.real_path.clone());
        } else if !share.is_covered {
            readable.push(share.real_path.clone());
        }
        // A covered share may still need the link that leads to it.
        if !share.is_covered || share.path != share.real_path {
            shares.push(share);
        }
    }
    (writable, shares)
}

/// The folders of the path dependencies, and of theirs in turn.
fn path_dependencies(project: &crate::project::Project) -> BTreeSet<PathBuf> {
    let of = |package: &cargo_metadata::Package| -> Vec<_> {
        package.dependencies.iter().filter_map(|it| it.path.clone()).collect()
    };
    let mut waiting: Vec<_> = project.metadata.packages.iter().flat_map(of).collect();
    let mut found = BTreeSet::new();
    while let Some(dir) = waiting.pop() {
        // A manifest that cannot be read is the build's to report.
        if found.insert(PathBuf::from(&dir))
            && let Ok(package) = project.package(&dir.join("Cargo.toml"))
        {
            waiting.extend(of(&package));
        }
    }
    found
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

fn system_files(user: &User, home: Option<&Path>) -> Vec<(PathBuf, Vec<u8>)> {
    let User { uid, gid, .. } = *user;
    let (mut passwd, mut groups) =
        ("root:x:0:0:root:/root:/bin/sh\n".to_owned(), "root:x:0:\n".to_owned());
    if uid != 0 {
        let name = unistd::User::from_uid(uid.into())
            .ok()
            .flatten()
            .map_or("user".to_owned(), |user| user.name);
        passwd +=
            &format!("{name}:x:{uid}:{gid}::{}:/bin/sh\n", home.unwrap_or("/".as_ref()).display());
    }
    for gid in user.groups.iter().chain([&gid]).filter(|gid| **gid != 0).collect::<BTreeSet<_>>() {
        let name = Group::from_gid((*gid).into())
            .ok()
            .flatten()
            .map_or(format!("group{gid}"), |group| group.name);
        groups += &format!("{name}:x:{gid}:\n");
    }
    passwd += "nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n";
    let hosts = "127.0.0.1 localhost xarch\n::1 localhost ip6-localhost\n".to_owned();
    let own = [
        ("/etc/passwd", passwd),
        ("/etc/group", groups),
        ("/etc/hosts", hosts),
        ("/etc/hostname", "xarch\n".to_owned()),
    ];
    let hosts_own = ["/etc/localtime", "/etc/services", "/etc/protocols"]
        .into_iter()
        .filter_map(|path| Some((path, std::fs::read(path).ok()?)));
    own.map(|(path, text)| (path, text.into_bytes()))
        .into_iter()
        .chain(hosts_own)
        .map(|(path, bytes)| (path.into(), bytes))
        .collect()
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

        let write = [link.clone(), workspace.clone(), "/".into(), top.join("absent")];
        let (writable, shares) = arrange(&write, &[outer.clone(), target]);
        assert_eq!(writable, std::slice::from_ref(&workspace));
        let summary: Vec<_> =
            shares.into_iter().map(|it| (it.path, it.writable, it.is_covered)).collect();
        assert_eq!(
            summary,
            [(outer, None, false), (workspace, Some(0), false), (link, None, true)]
        );
    }
}
