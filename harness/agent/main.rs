//! The virtual machine's init: it prepares the system, then runs what the harness sends.
//!
//! The harness carries this source and builds it for each architecture. It is also an example
//! target of the harness's package, so that the workspace's checks cover it.

mod boot;
mod count;
mod entropy;
mod port;
mod reach;
mod root;
mod serve;
mod spawn;
#[allow(dead_code, reason = "the harness uses the rest")]
mod wire;
mod world;

use anyhow::{Result, ensure};

use crate::port::Port;
use crate::wire::{MAILBOX_VARIABLE, Reply};

fn main() -> Result<()> {
    ensure!(std::process::id() == 1, "the agent runs only as the init of xarch's virtual machine");
    boot::prepare_system()?;
    let port: &'static Port = Box::leak(Box::new(Port::open()?));
    let Err(error) = match std::env::var(MAILBOX_VARIABLE) {
        Ok(mebibytes) => count::run(port, mebibytes.parse()?),
        Err(_) => serve::run(port),
    };
    port.send(&Reply::Failed(format!("{error:#}")), &[])?;
    // An init that ends panics the kernel, which would hide the cause.
    loop {
        std::thread::park();
    }
}
