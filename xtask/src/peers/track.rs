//! Runs and times the steps of one crate on one architecture.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::{Context, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::MetadataCommand;
use cargo_xarch::model::{Report, Status};
use xarch_images::UserEmulator;
use xshell::{Cmd, Shell, cmd};

use super::cases::{Scope, State, Step, Tool};
use super::usual::Usual;
use crate::chores::{self, tail};
use crate::outcomes::Outcomes;
use crate::published::Subject;

/// Beyond this many times `cargo test`'s time, noise cannot make nextest the faster.
const CLOSE: f64 = 1.15;

pub struct Track<'a> {
    sh: &'a Shell,
    subject: &'a Subject,
    pub usual: &'a Usual,
    dir: Utf8PathBuf,
    pub emulator: &'a UserEmulator,
    /// How many times faster it was than xarch's QEMU, if a trial chose it over that.
    pub emulators_lead: Option<f64>,
    /// Whether nextest may be the faster peer.
    pub is_nextest_close: bool,
    /// The lanes in which all is built.
    warm: BTreeSet<Utf8PathBuf>,
    /// Trials that can stand for the first round's measurements.
    trials: BTreeMap<Step, Sample>,
}

pub struct Sample {
    pub seconds: f64,
    /// The tests that ran, since the sides do not all name the skipped ones.
    pub ran: Outcomes,
}

impl<'a> Track<'a> {
    pub fn new(sh: &'a Shell, scratch: &Utf8Path, subject: &'a Subject, usual: &'a Usual) -> Self {
        Track {
            sh,
            subject,
            usual,
            dir: scratch.join(subject.folder_name()),
            emulator: &usual.emulators[0],
            emulators_lead: None,
            is_nextest_close: true,
            warm: BTreeSet::new(),
            trials: BTreeMap::new(),
        }
    }

    /// Gives the peers whichever QEMU runs this crate's tests sooner, with the same results, and
    /// tries nextest with it.
    pub fn choose_peers(&mut self, has_nextest: bool) -> anyhow::Result<()> {
        let step =
            Step { scope: Scope::Tests, state: State::Built, optimised: false, tool: Tool::Cargo };
        let [newer, older] = &self.usual.emulators;
        let with_newer = self.measure(step)?;
        self.emulator = older;
        let better = |old: &Sample| old.ran == with_newer.ran && old.seconds < with_newer.seconds;
        let with_older = self.measure(step).ok().filter(better);
        self.emulators_lead = with_older.as_ref().map(|old| with_newer.seconds / old.seconds);
        let best = with_older.unwrap_or_else(|| {
            self.emulator = newer;
            with_newer
        });
        if has_nextest {
            let step = Step { tool: Tool::Nextest, ..step };
            let trial = self.measure(step)?;
            self.is_nextest_close = trial.seconds < CLOSE * best.seconds;
            self.trials.insert(step, trial);
        }
        Ok(())
    }

    pub fn measure(&mut self, step: Step) -> anyhow::Result<Sample> {
        if let Some(trial) = self.trials.remove(&step) {
            return Ok(trial);
        }
        let lane = self.lane(step)?;
        let _dir = self.sh.push_dir(&lane);
        let _target = self.sh.push_env("CARGO_TARGET_DIR", lane.join("target"));
        if step.state != State::Clean && !self.warm.contains(&lane) {
            self.warm_up(step, &lane)?;
        }
        if step.tool == Tool::XarchSystem {
            let setup = ["setup", "--mode=system", "--arch", &self.usual.arch.name];
            chores::xarch(self.sh)?.args(setup).output()?;
        }
        // After a change, only a step with doctests builds everything.
        match step.state == State::Built || step.scope == Scope::All {
            true => self.warm.insert(lane.clone()),
            false => self.warm.remove(&lane),
        };
        match step.state {
            State::Built => {}
            State::Edited => self.edit(&lane)?,
            State::Clean => self.sh.remove_path(lane.join("target"))?,
        }

        let json = self.dir.join("report.json");
        self.sh.remove_path(&json)?;
        let mut command = self.command(step, &lane)?.ignore_status();
        if step.is_ours() {
            command = command.args(["--json", json.as_str()]);
        }
        let started = Instant::now();
        let output = command.output()?;
        let seconds = started.elapsed().as_secs_f64();

        let stdout = String::from_utf8_lossy(&output.stdout);
        let failure = || format!("`{command}` failed in {lane}:\n{}", tail(&output.stderr));
        let outcomes = match step.tool {
            Tool::Cargo => Outcomes::of_cargo(&stdout)?,
            Tool::Nextest => Outcomes::of_nextest(&stdout),
            Tool::Xarch | Tool::XarchIsolated | Tool::XarchUser | Tool::XarchSystem => {
                let text = self.sh.read_file(&json).with_context(failure)?;
                let report: Report = serde_json::from_str(&text)?;
                ensure!(report.run.error.is_none(), failure());
                Outcomes::of_xarch(&report.results)
            }
        };
        // A crate may have no doctests, which xarch does not call a success.
        ensure!(output.status.success() || outcomes.len() > 0 || step.is_ours(), failure());
        let ran = outcomes.iter().filter(|(_, status)| *status != Status::Skipped);
        Ok(Sample { seconds, ran: ran.collect() })
    }

    /// A copy of the crate for one side and profile, so that no build undoes another's.
    fn lane(&self, step: Step) -> anyhow::Result<Utf8PathBuf> {
        let original = self.dir.join("original");
        if !original.join("Cargo.lock").exists() {
            self.subject.unpack(self.sh, &original, |_| {})?;
            let manifest = original.join("Cargo.toml");
            cmd!(self.sh, "cargo fetch --quiet --manifest-path {manifest}").read()?;
        }
        let side = if step.is_ours() { "xarch" } else { "peers" };
        let name = format!("{side}-o{}", u8::from(step.optimised));
        let lane = self.dir.join(name);
        if !lane.exists() {
            cmd!(self.sh, "cp -R {original} {lane}").quiet().run()?;
        }
        Ok(lane)
    }

    /// The peers keep nothing but cargo's build, so a listing is enough to warm them. xarch also keeps
    /// its doctests and each binary's times, which takes a whole run.
    fn warm_up(&self, step: Step, lane: &Utf8Path) -> anyhow::Result<()> {
        let all = |tool| self.command(Step { scope: Scope::All, tool, ..step }, lane);
        let command = match step.is_ours() {
            true => all(Tool::XarchIsolated)?,
            false => all(Tool::Cargo)?.args(["--", "--list"]),
        };
        command.ignore_status().output()?;
        Ok(())
    }

    fn command(&self, step: Step, lane: &Utf8Path) -> anyhow::Result<Cmd<'a>> {
        let command = match step.tool {
            Tool::Cargo => self.peer(step, lane, "test")?.arg("--no-fail-fast"),
            Tool::Nextest => (self.peer(step, lane, "nextest")?)
                .args(["run", "--no-fail-fast", "--no-tests=pass"])
                .args(["--message-format", "libtest-json"])
                .env("NEXTEST_EXPERIMENTAL_LIBTEST_JSON", "1"),
            Tool::Xarch | Tool::XarchIsolated | Tool::XarchUser | Tool::XarchSystem => {
                chores::xarch(self.sh)?
                    .args(["test", "--arch", &self.usual.arch.name])
                    .args(step.optimised.then_some("--fast"))
                    .args((step.tool == Tool::XarchUser).then_some("--mode=user"))
                    .args((step.tool == Tool::XarchSystem).then_some("--mode=system"))
                    .args((step.tool == Tool::XarchIsolated).then_some("--isolate"))
            }
        };
        Ok(command.args(match step.scope {
            Scope::All => None,
            Scope::Tests => Some("--tests"),
            Scope::Doctests => Some("--doc"),
        }))
    }

    fn peer(&self, step: Step, lane: &Utf8Path, subcommand: &str) -> anyhow::Result<Cmd<'a>> {
        Ok(cmd!(self.sh, "cargo {subcommand}")
            .envs(self.usual.configure(self.sh, lane, self.emulator)?)
            .envs(step.optimised.then_some(("CARGO_PROFILE_DEV_OPT_LEVEL", "1"))))
    }

    /// Adds a function to the end of the last member's library, leaving every line number as it was.
    fn edit(&self, lane: &Utf8Path) -> anyhow::Result<()> {
        let metadata = MetadataCommand::new().current_dir(lane).no_deps().exec()?;
        let mut targets = metadata.packages.iter().flat_map(|package| &package.targets);
        let library = targets.rfind(|target| target.is_lib());
        let path = &library.context("there is no library to edit")?.src_path;
        let mut source = self.sh.read_file(path)?;
        let number = source.len();
        source += &format!("\n#[doc(hidden)]\npub fn edit_{number}() -> u32 {{ {number} }}\n");
        Ok(self.sh.write_file(path, source)?)
    }
}
