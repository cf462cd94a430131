//! The JSON report. Users store these, so a field's name and meaning never change within a format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Code, Counts, MachineId, Place, Shard, TestResult};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    pub run: Run,
    pub machines: Vec<MachineInfo>,
    pub results: Vec<TestResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub started: jiff::Timestamp,
    pub commit: Option<String>,
    pub profile: String,
    pub features: Vec<String>,
    /// `--all-features` and `--no-default-features`, where they were given.
    #[serde(default)]
    pub feature_options: Vec<String>,
    /// The options that chose the packages. Reports of the first release lack them.
    #[serde(default)]
    pub package_options: Option<Vec<String>>,
    pub shard: Option<Shard>,
    /// Whether `--fast` changed the profile.
    #[serde(default)]
    pub fast: bool,
    /// Whether `--target-cpu` was given.
    #[serde(default)]
    pub for_each_cpu: bool,
    /// Whether an unconfirmed result fails the run.
    #[serde(default)]
    pub require_confirmed: bool,
    /// The machines that the run before had and this one lacks, where `report` was given both.
    #[serde(default)]
    pub absent: Vec<MachineId>,
    /// Why the run is incomplete, if it is.
    #[serde(default)]
    pub error: Option<RunError>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunError {
    pub stage: Stage,
    pub message: String,
}

/// Of several errors, the one whose stage comes first here decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Interrupted,
    Usage,
    Setup,
    Build,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineInfo {
    pub id: MachineId,
    pub arch: String,
    pub cpu: String,
    pub mode: Mode,
    pub page_size: u32,
    pub qemu: Option<String>,
    pub rustc: String,
    /// The CPU that the code was compiled for.
    #[serde(default)]
    pub target_cpu: Option<String>,
    /// Versions of the other parts, such as `sysroot` and `kernel`.
    #[serde(default)]
    pub parts: BTreeMap<String, String>,
    /// Wall time during which a test was running here.
    #[serde(default)]
    pub seconds: f64,
    /// Not asked for: it only takes tests that cannot run on the chosen machine, such as a
    /// proc macro's or those that need system mode.
    #[serde(default)]
    pub auxiliary: bool,
    /// How many of its tests were left to a machine that they need.
    #[serde(default)]
    pub on_other_machines: usize,
    /// How many of its tests were left to other shards.
    #[serde(default)]
    pub in_other_shards: usize,
    /// The stage at which it failed, if it did. The run's error has the message.
    #[serde(default)]
    pub failed_at: Option<Stage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Native,
    Auto,
    User,
    System,
}

impl Mode {
    /// Where a test starts.
    pub fn first_place(self) -> Place {
        match self {
            Mode::Native => Place::Native,
            Mode::Auto | Mode::User => Place::User,
            Mode::System => Place::System,
        }
    }
}

impl Run {
    /// Every format must show this, though it changes no verdict.
    pub fn note_on_absent(&self) -> Option<String> {
        let ids = Vec::from_iter(self.absent.iter().map(|id| id.0.as_str())).join(", ");
        (!ids.is_empty()).then(|| format!("Tested in the run before, and not in this one: {ids}."))
    }
}

impl Report {
    pub fn counts(&self) -> Counts {
        self.results.iter().collect()
    }

    pub fn counts_on(&self, machine: &MachineId) -> Counts {
        let results = self.results.iter();
        results.filter(|result| result.machine == *machine).collect()
    }

    /// What a machine's row says besides its counts.
    pub fn remarks_on(&self, machine: &MachineInfo) -> Vec<String> {
        let Counts { moved, unconfirmed, .. } = self.counts_on(&machine.id);
        let failure = machine.failed_at.map(|stage| match stage {
            Stage::Build => "did not build".to_owned(),
            _ => "set-up or the emulator failed".to_owned(),
        });
        let moved = (moved > 0).then(|| format!("{moved} moved to a real kernel"));
        let unconfirmed = (unconfirmed > 0).then(|| format!("{unconfirmed} unconfirmed"));
        [failure, moved, unconfirmed].into_iter().flatten().collect()
    }

    /// The chosen machines none of whose tests executed, here or elsewhere.
    pub fn idle_machines(&self) -> impl Iterator<Item = &MachineInfo> {
        self.machines.iter().filter(|machine| {
            let Counts { passed, failed, .. } = self.counts_on(&machine.id);
            !machine.auxiliary
                && passed + failed + machine.on_other_machines + machine.in_other_shards == 0
        })
    }

    /// Whether `--require-confirmed` fails the run.
    pub fn lacks_confirmation(&self) -> bool {
        self.run.require_confirmed && self.counts().unconfirmed > 0
    }

    pub fn exit_code(&self) -> Code {
        match self.run.error.as_ref().map(|error| error.stage) {
            Some(stage) => stage.into(),
            None if self.counts().failed > 0 || self.lacks_confirmation() => Code::TestFailed,
            None if self.machines.is_empty() || self.idle_machines().next().is_some() => {
                Code::NoTests
            }
            None => Code::Success,
        }
    }
}
