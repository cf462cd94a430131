//! Architectures as data, and the code that turns one into an emulator, a sysroot, a standard
//! library, a C compiler and a kernel.
//!
//! Everything is fetched without root into a private cache. Nothing here prints, other than the
//! build tools of [`tool_main`].

mod apt;
mod arch;
mod bundle;
mod cache;
mod catalog;
mod cross;
mod emulator;
mod files;
mod provisioner;
mod settings;
mod stdlib;
mod supervise;
mod sysroot;
mod system;
mod tool;
mod toolchain;

pub use arch::{Arch, Cpu, Endian, Linker, PageSize, System};
pub use bundle::HostProgram;
pub use cache::{Entry, Facts};
pub use catalog::Catalog;
pub use cross::{CrossBuild, CrossOptions, target_variable};
pub use emulator::UserEmulator;
pub use files::write_if_changed;
pub use provisioner::{NotCached, Progress, Provisioner, both};
pub use settings::{OwnParts, Pins, Settings, StdSource};
pub use stdlib::{LIBTEST_ENTRIES, isolate_cargo, libtest_symbol};
pub use supervise::{Supervised, lines as output_lines};
pub use sysroot::Sysroot;
pub use system::{Kernel, SystemEmulator};
pub use tool::tool_main;
pub use toolchain::{Compilers, OLDEST_RUST, Toolchain};
