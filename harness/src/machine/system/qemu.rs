//! qemu-system's command line and its monitor.
//!
//! QEMU reaches our sockets and files through inherited descriptors. So no path has to fit in a
//! socket's name, and nothing is left to remove when the harness is killed.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, bail};
use command_fds::CommandFdExt;
use serde_json::{Value, json};
use xarch_images::{HostProgram, System};

use super::wire::{HOST_TAG, WRITABLE_TAG};

/// All that shapes a machine's devices, and so must be the same for a snapshot and its restore.
#[derive(Debug)]
pub struct Shape {
    pub system: System,
    pub cpu: String,
    pub mebibytes: u64,
    pub vcpus: usize,
    /// The number of writable folders. A counting machine, which has `None`, shares nothing.
    pub writable: Option<usize>,
}

pub struct CommandLine {
    command: Command,
    inherited: Vec<OwnedFd>,
    bus: String,
}

impl CommandLine {
    /// `writable` fills as many of the shape's places as it can.
    pub fn new(
        qemu: &HostProgram,
        shape: &Shape,
        writable: &[&Path],
    ) -> anyhow::Result<CommandLine> {
        let mut line = CommandLine {
            command: qemu.command(),
            inherited: Vec::new(),
            bus: shape.system.bus.clone(),
        };
        line.command.args([
            "-nodefaults",
            "-no-user-config",
            "-no-reboot",
            "-display",
            "none",
            "-nic",
            "none",
        ]);
        line.option("-machine", &shape.system.machine).option("-cpu", &shape.cpu);
        line.option("-m", &format!("{}M", shape.mebibytes))
            .option("-smp", &shape.vcpus.to_string());
        let Some(places) = shape.writable else {
            // One nanosecond of the guest's for each instruction, and none of the host's.
            line.option("-accel", "tcg").option("-icount", "shift=0,sleep=off");
            line.option("-rtc", "clock=vm,base=2025-01-01").option("-seed", "1");
            return Ok(line);
        };
        line.option("-accel", "tcg,thread=multi");
        line.share(HOST_TAG, Path::new("/"), ",readonly=on")?;
        for number in 0..places {
            let tag = format!("{WRITABLE_TAG}{number}");
            match writable.get(number) {
                Some(path) => line.share(&tag, path, "")?,
                None => line.share(&tag, Path::new("/"), ",readonly=on")?,
            }
        }
        Ok(line)
    }

    pub fn option(&mut self, name: &str, value: &str) -> &mut Self {
        self.command.args([name, value]);
        self
    }

    fn share(&mut self, tag: &str, path: &Path, more: &str) -> anyhow::Result<()> {
        let path = path
            .to_str()
            .with_context(|| format!("{} is not UTF-8", path.display()))?
            .replace(',', ",,");
        self.option(
            "-fsdev",
            &format!("local,id={tag},security_model=none,multidevs=remap{more},path={path}"),
        );
        self.option("-device", &format!("virtio-9p-{},fsdev={tag},mount_tag={tag}", self.bus));
        Ok(())
    }

    /// The number that `file` has in QEMU.
    fn inherit(&mut self, file: &impl AsFd) -> io::Result<RawFd> {
        Ok(self.inherited.push_mut(file.as_fd().try_clone_to_owned()?).as_raw_fd())
    }

    /// The path by which QEMU can open `file`.
    pub fn pass(&mut self, file: &impl AsFd) -> io::Result<String> {
        Ok(format!("/proc/self/fd/{}", self.inherit(file)?))
    }

    fn socket(&mut self, id: &str, socket: &UnixStream) -> io::Result<()> {
        let number = self.inherit(socket)?;
        self.option("-chardev", &format!("socket,id={id},fd={number}"));
        Ok(())
    }

    pub fn map(&mut self, shape: &Shape, memory: &std::fs::File) -> io::Result<()> {
        let (path, size) = (self.pass(memory)?, shape.mebibytes);
        self.option(
            "-object",
            &format!(
                "memory-backend-file,id=memory,share=on,dump=off,size={size}M,mem-path={path}"
            ),
        );
        self.option("-machine", "memory-backend=memory");
        Ok(())
    }

    pub fn connect(
        &mut self,
        shape: &Shape,
        port: &UnixStream,
        monitor: &UnixStream,
        console: &std::fs::File,
    ) -> io::Result<()> {
        self.socket("port", port)?;
        self.option("-device", &format!("virtio-serial-{},max_ports=2", self.bus));
        self.option("-device", "virtserialport,chardev=port,name=xarch");
        self.socket("monitor", monitor)?;
        self.option("-mon", "chardev=monitor,mode=control");
        let console = self.pass(console)?;
        self.option("-chardev", &format!("file,id=console,append=on,path={console}"));
        self.command.args(&shape.system.console);
        Ok(())
    }

    pub fn finish(mut self) -> Command {
        self.command.preserved_fds(self.inherited);
        self.command
    }
}

/// A connection that speaks the QEMU Machine Protocol.
pub struct Monitor(BufReader<UnixStream>);

impl Monitor {
    pub fn new(socket: UnixStream) -> Monitor {
        Monitor(BufReader::new(socket))
    }

    pub fn greet(&mut self) -> anyhow::Result<()> {
        self.execute("qmp_capabilities", json!({}))?;
        // Its snapshots then hold the devices alone: the memory is ours to save and load.
        let capabilities = json!([{ "capability": "x-ignore-shared", "state": true }]);
        self.execute("migrate-set-capabilities", json!({ "capabilities": capabilities })).map(drop)
    }

    pub fn execute(&mut self, command: &str, arguments: Value) -> anyhow::Result<Value> {
        let request = json!({ "execute": command, "arguments": arguments });
        self.0.get_ref().write_all(format!("{request}\n").as_bytes())?;
        for line in (&mut self.0).lines() {
            // Anything else is a greeting or an event.
            let mut message: Value = serde_json::from_str(&line?)?;
            if let Some(error) = message["error"]["desc"].as_str() {
                bail!("QEMU refused `{command}`: {error}");
            }
            if let Some(result) = message.get_mut("return") {
                return Ok(result.take());
            }
        }
        bail!("QEMU closed its monitor")
    }

    /// Waits until a snapshot has been written or read.
    pub fn await_migration(&mut self) -> anyhow::Result<()> {
        loop {
            let state = self.execute("query-migrate", json!({}))?;
            match state["status"].as_str() {
                Some("completed") => return Ok(()),
                Some("failed") => {
                    bail!("{}", state["error-desc"].as_str().unwrap_or("QEMU gave no reason"))
                }
                _ => std::thread::sleep(Duration::from_millis(2)),
            }
        }
    }
}
