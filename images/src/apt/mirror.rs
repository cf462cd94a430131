//! Finding the Debian mirror.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::supervise;

pub(super) fn find(configured: Option<&str>) -> Result<String> {
    for program in ["apt-get", "apt-cache", "dpkg-deb"] {
        ensure!(
            which::which(program).is_ok(),
            "xarch fetches Debian packages with `{program}`, which is not on PATH; \
             install your distribution's `apt` and `dpkg` packages"
        );
    }
    let Some(mirror) = configured.map(str::trim).filter(|mirror| !mirror.is_empty()) else {
        return hosts_own()?.context(
            "this host's apt sources name no Debian mirror; set XARCH_MIRROR, or `mirror` in \
             xarch.toml, to the address of one (the folder that holds `dists` and `pool`)",
        );
    };
    ensure!(
        mirror.contains(":/") && !mirror.contains(char::is_whitespace),
        "the mirror `{mirror}` is not an address: write it as http://HOST/debian or file:/FOLDER"
    );
    Ok(mirror.to_owned())
}

fn hosts_own() -> Result<Option<String>> {
    let targets = |arguments: &[&str]| {
        let mut command = Command::new("apt-get");
        supervise::lines(command.args(["indextargets", "--format", "$(REPO_URI)"]).args(arguments))
    };
    if let Some(mirror) = targets(&["Origin: Debian", "Label: Debian"])?.into_iter().next() {
        return Ok(Some(mirror));
    }
    // A container image has sources, but none of the downloaded lists that give their origin.
    let unlabelled = targets(&["--no-release-info", "Component: main"])?;
    let is_debian =
        std::path::Path::new("/etc/apt/trusted.gpg.d/debian-archive-bookworm-automatic.asc")
            .exists()
            || std::path::Path::new("/usr/share/keyrings/debian-archive-keyring.gpg").exists();
    Ok(unlabelled.into_iter().find(|address| {
        is_debian
            && (address.ends_with("/debian.list/")
                || address.ends_with("/debian/") && address.matches('/').count() == 4)
    }))
}
