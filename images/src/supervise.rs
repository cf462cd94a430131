//! Child processes that cannot outlive this one, however it dies.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};

/// A child in a process group of its own. The group is killed when this is dropped, or when this
/// process ends.
///
/// The group's leader is a shell that waits for the end of a pipe that only this process holds. A
/// parent-death signal would reach the child alone, and not the compilers that it started.
#[derive(Debug)]
pub struct Supervised {
    pub child: Child,
    watchdog: Child,
}

impl Supervised {
    #[expect(clippy::disallowed_methods, reason = "this is what the rest must use")]
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut watchdog = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        match command.process_group(watchdog.id().cast_signed()).spawn() {
            Ok(child) => Ok(Self { child, watchdog }),
            Err(error) => watchdog.wait().and(Err(error)),
        }
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        // Waiting closes the watchdog's input, which sets it off.
        let _ = self.watchdog.wait();
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a command that ran to its end said.
pub(crate) struct Finished {
    pub succeeded: bool,
    pub stderr: String,
}

/// Runs `command`, handing each line of its output to `on_line`.
pub(crate) fn stream(command: &mut Command, mut on_line: impl FnMut(&str)) -> Result<Finished> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = Supervised::spawn(command)
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let stdout = process.child.stdout.take().expect("piped above");
    let mut stderr = process.child.stderr.take().expect("piped above");
    let errors = thread::spawn(move || {
        let mut bytes = Vec::new();
        stderr.read_to_end(&mut bytes).map(|_| bytes)
    });
    for line in BufReader::new(stdout).split(b'\n') {
        on_line(&String::from_utf8_lossy(&line?));
    }
    let status = process.child.wait()?;
    drop(process);
    let errors = errors.join().expect("reading does not panic")?;
    let mut stderr = String::from_utf8_lossy(&errors).trim().to_owned();
    if stderr.is_empty() {
        stderr = status.to_string();
    }
    Ok(Finished { succeeded: status.success(), stderr })
}

/// The lines that `command` prints. Its failure is an error that quotes it.
pub fn lines(command: &mut Command) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    let finished = stream(command, |line| lines.push(line.to_owned()))?;
    ensure!(finished.succeeded, "{} failed: {}", command.get_program().display(), finished.stderr);
    Ok(lines)
}
