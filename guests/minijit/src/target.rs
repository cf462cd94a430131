//! `--target`: the machine whose code is shown.

use clap::{Args, ValueEnum};
use guest_jit::Variant;

#[derive(Args)]
pub struct Target {
    /// The machine whose code to show or check [default: this one if it has a back end, else s390x, or each for check]
    #[arg(long, value_name = "MACHINE", ignore_case = true)]
    target: Option<Machine>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Machine {
    #[value(aliases = ["z13", "z14", "z15"])]
    S390x,
    Power8,
    #[value(aliases = ["ppc64le", "power10"])]
    Power9,
}

impl Target {
    pub fn variant(&self) -> Variant {
        self.chosen().unwrap_or(Variant::S390x)
    }

    /// The machine that was named, else this one if it has a back end.
    pub fn chosen(&self) -> Option<Variant> {
        match self.target {
            Some(Machine::S390x) => Some(Variant::S390x),
            Some(Machine::Power8) => Some(Variant::Power8),
            Some(Machine::Power9) => Some(Variant::Power9),
            None => Variant::host(),
        }
    }
}
