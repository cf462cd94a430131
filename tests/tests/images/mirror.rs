//! A stand-in for a Debian mirror, with the packages of a toy architecture and faults on demand.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use tempfile::TempDir;
use xarch_tests::{Ran, write_program, xarch};

const TOY: &str = r#"
name = "toy"
triple = "toy-unknown-linux-gnu"
endian = "little"
elf-machine = 4660
char-signed = false
qemu = "toy"
debian = "toy"
gnu-triple = "toy-linux-gnu"
loader = "/lib/ld.so.1"
linker-emulation = "elf64toy"
baseline-cpu = "one"
default-cpu = "one"
cpus = [{ name = "one", qemu = "one", rustc = "one" }]
"#;

/// Makes the mirror in the current folder. Each "emulator" prints its version.
const RECIPE: &str = r#"
set -e
host=$(dpkg --print-architecture)
mkdir -p pool dists/trixie/main/binary-$host; mkdir -m 700 keys
package() {
  mkdir -p "root/DEBIAN" "root/$(dirname $3)"; chmod -R 755 root
  printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: none\n' $1 $2 > root/DEBIAN/control
  printf '#!/bin/sh\necho emulator %s\n' $2 > root/$3; chmod 755 root/$3
  head -c $4 /dev/zero > root/padding
  deb=pool/$1_$2_all.deb
  dpkg-deb --root-owner-group -Znone -b root $deb >/dev/null
  cat root/DEBIAN/control; rm -r root
  printf 'Filename: %s\nSize: %s\nSHA256: %s\n\n' $deb $(wc -c < $deb) $(sha256sum < $deb | cut -c-64)
}
index=main/binary-$host/Packages
{
  for version in 10.0.9 10.0.10; do package qemu-user $version usr/bin/qemu-toy 1000000; done
  package libc6-toy-cross 2.41 usr/toy-linux-gnu/lib/ld.so.1 0
  package libgcc-14-dev-toy-cross 1 usr/lib/gcc-cross/toy-linux-gnu/14/crtbeginS.o 0
  for name in libc6-dev linux-libc-dev libgcc-s1 libstdc++6 libstdc++-14-dev libatomic1 libgomp1; do
    package $name-toy-cross 1 usr/toy-linux-gnu/include/$name.h 0
  done
} > dists/trixie/$index
cd dists/trixie
printf 'Codename: trixie\nDate: %s\nArchitectures: %s\nComponents: main\nSHA256:\n %s %s %s\n' \
  "$(LC_ALL=C date -Ru)" $host $(sha256sum < $index | cut -c-64) $(wc -c < $index) $index > Release
export GNUPGHOME=$PWD/../../keys
trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
gpg --quiet --batch --passphrase '' --quick-generate-key stand-in ed25519 sign never
gpg --batch --clearsign --output InRelease Release
gpg --export > ../../keyring.gpg
"#;

/// By address.
static FILES: LazyLock<HashMap<String, Vec<u8>>> = LazyLock::new(|| {
    let dir = tempfile::tempdir().unwrap();
    Ran::from(Command::new("sh").args(["-c", RECIPE]).current_dir(&dir).output().unwrap()).exits(0);
    let files =
        walkdir::WalkDir::new(&dir).into_iter().flatten().filter(|it| it.file_type().is_file());
    let name = |path: &Path| format!("/{}", path.strip_prefix(&dir).unwrap().display());
    files.map(|it| (name(it.path()), fs::read(it.path()).unwrap())).collect()
});

/// All but `Down` apply to the files whose names hold the words.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    Down,
    Lacks(&'static str),
    Truncates(&'static str),
    Alters(&'static str),
    /// Sends half, and the rest when the fault is over.
    Stalls(&'static str),
}

#[derive(Default)]
struct State {
    fault: Fault,
    requests: Vec<String>,
}

/// A user of the toy architecture, with a mirror and a cache of their own.
pub struct Site {
    pub dir: TempDir,
    pub cache: PathBuf,
    address: String,
    state: Arc<Mutex<State>>,
}

impl Site {
    pub fn new() -> Site {
        let dir = tempfile::tempdir().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let site = Site { cache: dir.path().join("cache"), dir, address, state: Arc::default() };
        let state = site.state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(client, &state));
            }
        });
        fs::write(site.path("toy.toml"), TOY).unwrap();
        fs::write(site.path("keyring.gpg"), &FILES["/keyring.gpg"]).unwrap();
        site.configure("");
        // An ELF header as far as its machine, and room for the rest.
        let header = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0\x34\x12";
        write_program(&site.path("program"), [&header[..], &[0; 44]].concat());
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn configure(&self, more: &str) {
        let config =
            format!("arch = 'toy'\narchitectures = 'toy.toml'\nkeyring = 'keyring.gpg'\n{more}");
        fs::write(self.path("xarch.toml"), config).unwrap();
    }

    /// Puts a script ahead of any real program of that name.
    pub fn stand_in(&self, name: &str, script: &str) {
        write_program(&self.path("bin").join(name), format!("#!/bin/sh\n{script}\n"));
    }

    pub fn set(&self, fault: Fault) {
        self.state.lock().unwrap().fault = fault;
    }

    /// How often an address that holds `words` has been asked for.
    pub fn requests(&self, words: &str) -> usize {
        self.state.lock().unwrap().requests.iter().filter(|it| it.contains(words)).count()
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let path = format!("{}:/usr/bin:/bin", self.path("bin").display());
        command
            .current_dir(&self.dir)
            .env_clear()
            .env("PATH", path)
            .stdin(std::process::Stdio::null());
        command
            .env("XARCH_CACHE_DIR", &self.cache)
            .env("XARCH_MIRROR", &self.address)
            .env("no_proxy", "127.0.0.1");
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(xarch());
        command.args(arguments.split(' '));
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::from(self.command(arguments).output().unwrap())
    }

    #[track_caller]
    pub fn works_with(&self, version: &str) -> Ran {
        self.run("exec program").exits(0).closes_with(&format!("emulator {version}"))
    }
}

fn serve(mut client: TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let head: Vec<String> = BufReader::new(&client)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let address = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let address = address.replace("%2b", "+").replace("%2B", "+");
    state.lock().unwrap().requests.push(address.clone());
    let fault = || state.lock().unwrap().fault;
    let mut body = FILES.get(&address).cloned();
    match (fault(), &mut body) {
        (Fault::Down, _) => return Ok(()),
        (Fault::Lacks(words), _) if address.contains(words) => body = None,
        (Fault::Truncates(words), Some(body)) if address.contains(words) => {
            body.truncate(body.len() / 2)
        }
        (Fault::Alters(words), Some(body)) if address.contains(words) => body[70] ^= 1,
        _ => {}
    }
    let status = if body.is_some() { "200 OK" } else { "404 Not Found" };
    let body = body.unwrap_or_default();
    write!(
        client,
        "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    )?;
    let (first, second) = body.split_at(body.len() / 2);
    client.write_all(first)?;
    while matches!(fault(), Fault::Stalls(words) if address.contains(words)) {
        std::thread::sleep(Duration::from_millis(20));
    }
    client.write_all(second)?;
    // Closing with requests unread would reset the connection, and lose the end of the answer.
    client.shutdown(std::net::Shutdown::Write)?;
    std::io::copy(&mut client, &mut std::io::sink()).map(drop)
}
