//! A linker that takes a C compiler's arguments, as rustc and users write them, and adds the start
//! files and folders that GCC would.

use std::fs;
use std::io::{BufWriter, Write};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context as _, Result, bail};

use tempfile::NamedTempFile;

use super::{Context, order};
use crate::{LIBTEST_ENTRIES, Provisioner, files, libtest_symbol};

#[derive(Debug, Default, PartialEq, Eq)]
struct Request {
    /// For the linker itself, in order.
    arguments: Vec<String>,
    shared: bool,
    is_static: bool,
    pie: bool,
    relocatable: bool,
    no_start_files: bool,
    no_default_libraries: bool,
}

#[expect(clippy::disallowed_methods, reason = "this process is below a supervised cargo")]
pub(super) fn link(
    context: &Context,
    provisioner: &Provisioner,
    arguments: &[std::ffi::OsString],
) -> Result<ExitCode> {
    let mut words = Vec::new();
    for argument in arguments {
        let argument = files::utf8(argument)?;
        match argument.strip_prefix('@') {
            Some(file) => {
                let text =
                    fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
                words.extend(
                    shlex::split(&text).with_context(|| format!("{file} has an unclosed quote"))?,
                );
            }
            None => words.push(argument.to_owned()),
        }
    }
    let mut request = Request::parse(words)?;
    let _order = context.lld.as_ref().and_then(|_| request.order_functions());
    let line = request.command_line(context)?;
    let mut command = match &context.lld {
        Some(lld) => {
            let mut command = Command::new(lld);
            command.args(["-flavor", "gnu"]);
            command
        }
        None => provisioner.binutil(&context.arch, "ld")?.command(),
    };
    let status = match command.args(&line).stdin(Stdio::null()).status() {
        Err(error) if error.kind() == std::io::ErrorKind::ArgumentListTooLong => {
            let mut file = NamedTempFile::new()?;
            for word in &line {
                writeln!(file, "\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\""))?;
            }
            let fixed = command.get_args().take(command.get_args().len() - line.len());
            Command::new(command.get_program())
                .args(fixed)
                .arg(format!("@{}", file.path().display()))
                .status()
        }
        status => status,
    };
    let status = status.context("cannot start the linker")?;
    if status.code().is_none() {
        bail!("the linker ended with {status}");
    }
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Request {
    fn parse(words: Vec<String>) -> Result<Self> {
        let mut request = Self { pie: true, ..Self::default() };
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let mut value = || words.next().with_context(|| format!("`{word}` needs a value"));
            match word.as_str() {
                "-shared" => request.shared = true,
                "-static" => (request.is_static, request.pie) = (true, false),
                "-static-pie" => (request.is_static, request.pie) = (true, true),
                "-pie" => request.pie = true,
                "-no-pie" => request.pie = false,
                "-r" => request.relocatable = true,
                "-nostartfiles" => request.no_start_files = true,
                "-nodefaultlibs" | "-nolibc" => request.no_default_libraries = true,
                "-nostdlib" => {
                    (request.no_start_files, request.no_default_libraries) = (true, true)
                }
                "-rdynamic" => request.arguments.push("--export-dynamic".to_owned()),
                "-pthread" => request.arguments.push("-lpthread".to_owned()),
                "-fopenmp" => request.arguments.push("-lgomp".to_owned()),
                "-Xlinker" => request.arguments.push(value()?),
                "-o" | "-L" | "-l" | "-T" | "-u" | "-z" | "-e" => {
                    let value = value()?;
                    request.arguments.extend([word, value]);
                }
                "-B" | "-target" | "--sysroot" => drop(value()?),
                _ => {
                    if let Some(list) = word.strip_prefix("-Wl,") {
                        request.arguments.extend(list.split(',').map(str::to_owned));
                    } else if !is_for_the_compiler(&word) {
                        request.arguments.push(word);
                    }
                }
            }
        }
        Ok(request)
    }

    /// Has lld lay callers beside their callees, by a file that must outlive the link.
    fn order_functions(&mut self) -> Option<NamedTempFile> {
        // Optimised code makes few calls, and an order of the user's own stands.
        let rules_out = |word: &String| {
            word == "-O1" || word.contains("ordering-file") || word.contains("call-graph")
        };
        if self.relocatable || self.arguments.iter().any(rules_out) {
            return None;
        }
        // The standard library is always optimised.
        let is_input = |word: &&str| {
            word.ends_with(".o") || word.ends_with(".rlib") && !word.contains("/lib/rustlib/")
        };
        let inputs: Vec<&str> =
            self.arguments.iter().map(String::as_str).filter(is_input).collect();
        let file = NamedTempFile::new().ok()?;
        order::write(&inputs, &mut BufWriter::new(&file)).ok()?;
        self.arguments.extend([
            format!("--symbol-ordering-file={}", file.path().to_str()?),
            "--no-warn-symbol-ordering".to_owned(),
        ]);
        Some(file)
    }

    fn command_line(self, context: &Context) -> Result<Vec<String>> {
        let mut line = vec![format!("--sysroot={}", files::utf8(&context.sysroot)?)];
        let mut add = |words: &[&str]| line.extend(words.iter().map(|word| (*word).to_owned()));
        add(&["-m", &context.arch.linker_emulation]);
        let loader = files::utf8(&context.arch.loader)?;
        let (kind, first, begin, end): (&[&str], _, _, _) = match self {
            Self { relocatable: true, .. } => (&["-r"], None, "", ""),
            Self { shared: true, .. } => (&["-shared"], None, "crtbeginS.o", "crtendS.o"),
            Self { is_static: true, pie: true, .. } => (
                &["-static", "-pie", "--no-dynamic-linker", "-z", "text"],
                Some("rcrt1.o"),
                "crtbeginS.o",
                "crtendS.o",
            ),
            Self { is_static: true, .. } => {
                (&["-static"], Some("crt1.o"), "crtbeginT.o", "crtend.o")
            }
            Self { pie: true, .. } => {
                (&["-pie", "-dynamic-linker", loader], Some("Scrt1.o"), "crtbeginS.o", "crtendS.o")
            }
            _ => (&["-dynamic-linker", loader], Some("crt1.o"), "crtbegin.o", "crtend.o"),
        };
        add(kind);
        if !self.relocatable {
            add(&["--build-id", "--eh-frame-hdr", "--hash-style=gnu"]);
        }
        if !(self.relocatable || self.shared || self.is_static) {
            // A fork server calls these.
            add(&["--export-dynamic-symbol=main"]);
            for name in LIBTEST_ENTRIES {
                add(&[&format!("--export-dynamic-symbol=*{}*", libtest_symbol(name))]);
            }
        }
        let start_files = |names: &[&str]| -> Result<Vec<String>> {
            let wanted = names.iter().filter(|_| !self.no_start_files && !self.relocatable);
            let find = |name: &&str| {
                let found = context
                    .library_dirs
                    .iter()
                    .map(|dir| dir.join(name))
                    .find(|path| path.exists());
                let path = found.with_context(|| {
                    format!("the sysroot {} has no {name}", context.sysroot.display())
                })?;
                Ok(files::utf8(&path)?.to_owned())
            };
            wanted.map(find).collect()
        };
        line.extend(start_files(first.as_slice())?);
        line.extend(start_files(&["crti.o", begin])?);
        line.extend(self.arguments.iter().cloned());
        for dir in &context.library_dirs {
            line.push(format!("-L{}", files::utf8(dir)?));
        }
        if !self.no_default_libraries && !self.relocatable {
            let unwinder = if self.is_static { "-lgcc_eh" } else { "-lgcc_s" };
            line.extend(
                ["--start-group", "-lgcc", unwinder, "-lc", "--end-group"].map(str::to_owned),
            );
        }
        line.extend(start_files(&[end, "crtn.o"])?);
        Ok(line)
    }
}

/// Whether a C compiler would keep `word` to itself. The choice of linker is among these: one
/// that the user picked for the host seldom knows the target.
fn is_for_the_compiler(word: &str) -> bool {
    [
        "-m",
        "-f",
        "-W",
        "-O",
        "-g",
        "-B",
        "-D",
        "-I",
        "-static-lib",
        "-shared-lib",
        "--target=",
        "--ld-path=",
        "--sysroot=",
        "-pipe",
    ]
    .iter()
    .any(|prefix| word.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compilers_arguments_become_the_linkers() {
        let words = "-m64 a.o -Wl,--as-needed,-z,now -fuse-ld=mold -Xlinker -map -L dir -o -out -static-pie -nodefaultlibs";
        let request = Request::parse(words.split(' ').map(str::to_owned).collect()).unwrap();
        assert_eq!(request.arguments.join(" "), "a.o --as-needed -z now -map -L dir -o -out");
        assert!(
            request.is_static && request.pie && request.no_default_libraries && !request.shared
        );
    }
}
