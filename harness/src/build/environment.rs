//! The variables that cargo gives a test. Cargo would tell a runner, but only once the whole build
//! is over, and we start each binary as soon as it exists.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{BuildScript, Package, PackageId};

use crate::process::Environment;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// What the build scripts have said so far.
#[derive(Default)]
pub struct Scripts {
    by_package: HashMap<PackageId, Vec<BuildScript>>,
    search_paths: BTreeSet<Utf8PathBuf>,
}

impl Scripts {
    pub fn add(&mut self, script: BuildScript) {
        // A path may come as `KIND=PATH`.
        let bare = |path: &Utf8PathBuf| match path.as_str().split_once('=') {
            Some((kind, bare)) if !kind.contains('/') => bare.into(),
            _ => path.clone(),
        };
        self.search_paths.extend(script.linked_paths.iter().map(bare));
        self.by_package.entry(script.package_id.clone()).or_default().push(script);
    }

    /// `output` is the profile's folder, such as `target/debug`. A package that is also built for
    /// the host has had its script run once for each.
    pub fn apply(&self, package: &Package, output: &Utf8Path, env: &mut Environment) {
        let runs = self.by_package.get(&package.id).into_iter().flatten();
        if let Some(script) = runs.rev().find(|script| script.out_dir.starts_with(output)) {
            env.insert("OUT_DIR".into(), script.out_dir.clone().into());
            env.extend(script.env.iter().map(|(name, value)| (name.into(), value.into())));
        }
    }

    pub fn extend_library_path(&self, output: &Utf8Path, std_dir: PathBuf, env: &mut Environment) {
        let built = self.search_paths.iter().filter(|path| path.starts_with(output)).cloned();
        let own = built.chain([output.to_owned(), output.join("deps")]).map(PathBuf::from);
        let inherited = env.get(&OsString::from(LIBRARY_PATH)).filter(|paths| !paths.is_empty());
        let paths =
            own.chain([std_dir]).chain(inherited.into_iter().flat_map(std::env::split_paths));
        // The loader has no way to spell a folder with a colon in its name.
        let paths = paths.filter(|path| !path.as_os_str().as_encoded_bytes().contains(&b':'));
        let joined = std::env::join_paths(paths).expect("no path has a colon");
        env.insert(LIBRARY_PATH.into(), joined);
    }
}

pub fn describe_package(package: &Package, env: &mut Environment) -> anyhow::Result<()> {
    fn text(value: &Option<impl ToString>) -> String {
        value.as_ref().map(ToString::to_string).unwrap_or_default()
    }
    let version = &package.version;
    let variables = [
        ("CARGO_MANIFEST_DIR", text(&package.manifest_path.parent())),
        ("CARGO_MANIFEST_PATH", package.manifest_path.to_string()),
        ("CARGO_PKG_AUTHORS", package.authors.join(":")),
        ("CARGO_PKG_DESCRIPTION", text(&package.description)),
        ("CARGO_PKG_HOMEPAGE", text(&package.homepage)),
        ("CARGO_PKG_LICENSE", text(&package.license)),
        ("CARGO_PKG_LICENSE_FILE", text(&package.license_file)),
        ("CARGO_PKG_NAME", package.name.to_string()),
        ("CARGO_PKG_README", text(&package.readme)),
        ("CARGO_PKG_REPOSITORY", text(&package.repository)),
        ("CARGO_PKG_RUST_VERSION", rust_version(package)?),
        ("CARGO_PKG_VERSION", version.to_string()),
        ("CARGO_PKG_VERSION_MAJOR", version.major.to_string()),
        ("CARGO_PKG_VERSION_MINOR", version.minor.to_string()),
        ("CARGO_PKG_VERSION_PATCH", version.patch.to_string()),
        ("CARGO_PKG_VERSION_PRE", version.pre.to_string()),
    ];
    env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    Ok(())
}

/// The parsed version has lost whether it was written `1.70` or `1.70.0`.
fn rust_version(package: &Package) -> anyhow::Result<String> {
    let Some(version) = &package.rust_version else {
        return Ok(String::new());
    };
    let full = version.to_string();
    let is_spelled_out = version.patch != 0
        || std::fs::read_to_string(&package.manifest_path)?
            .contains(&format!("rust-version = \"{full}\""));
    Ok(if is_spelled_out { full } else { format!("{}.{}", version.major, version.minor) })
}
