//! From reruns to a cause. Each line of a diagnosis is something that a run has shown.

use std::path::Path;
use std::sync::Arc;

use xarch_images::{Arch, Catalog, Endian};

use super::forensics;
use super::lab::{Lab, Missing, Showing};
use crate::model::{Cause, Diagnosis, Mode, Place, Status, TestId, TestResult};
use crate::plan::{Backend, Machine, command_line};
use crate::run::Subject;

/// Reruns that must agree before a test counts as failing where it failed, as passing on the host,
/// where a rerun costs least, and as passing elsewhere. A test with random results then has under
/// one chance in 500 of looking like one that follows the architecture.
const FAILURES_AT_HOME: usize = 2;
const PASSES_ON_HOST: usize = 8;
const PASSES_ELSEWHERE: usize = 2;

const STACK_OVERFLOW: &str = "has overflowed its stack";
const LARGE_STACK: usize = 256 << 20;

const HOST_ENDIAN: Endian = if cfg!(target_endian = "big") { Endian::Big } else { Endian::Little };
const HOST_CHAR_IS_SIGNED: bool = std::ffi::c_char::MIN != 0;

struct Inquiry<'a> {
    lab: &'a Lab<'a>,
    catalog: &'a Catalog,
    failure: &'a TestResult,
    test: TestId,
    /// That of the machine that failed.
    mode: Mode,
    /// With the feature set of the machine that failed.
    host: Machine,
    findings: Vec<String>,
    /// Machines that need a large download, which is worth it only if nothing else gives a cause.
    postponed: Vec<Suspicion>,
}

/// If the test passes on this machine, that is the cause.
struct Suspicion {
    machine: Machine,
    cause: Cause,
    meaning: String,
}

/// Stops an inquiry, with its answer.
type Step = Result<(), Cause>;

/// Gives nothing for a failure that is not a run's, such as a doctest that does not compile.
pub fn diagnose(
    lab: &Lab,
    catalog: &Catalog,
    machine: &Machine,
    failure: &TestResult,
) -> Option<Diagnosis> {
    let (test, mut place) = (failure.test(), failure.ran_in?);
    // Another test may have moved the process. One that stays when alone is far quicker to rerun.
    if failure.moved.is_some() && failure.status != Status::TimedOut {
        let alone = lab.subject(machine, &test).ok().and_then(|subject| lab.run(&subject));
        if let Some((outcome, Place::User)) = alone
            && outcome.status == failure.status
        {
            place = Place::User;
        }
    }
    let subject = lab.subject(&machine.at(place), &test).ok();
    let subject = subject.filter(|subject| subject.expectation.failure.is_none())?;
    let findings = match failure.status {
        Status::Crashed if !failure.output.contains(STACK_OVERFLOW) => {
            forensics::crash(lab, &subject)
        }
        Status::TimedOut => forensics::hang(lab, &subject),
        _ => Vec::new(),
    };
    let host = Machine::host().with_features_of(machine);
    let mut inquiry = Inquiry {
        lab,
        catalog,
        failure,
        test,
        mode: machine.mode(),
        host,
        findings,
        postponed: Vec::new(),
    };
    let mut cause = inquiry.pursue(subject).err().unwrap_or(Cause::Unknown);
    if matches!(cause, Cause::Unknown | Cause::Architecture) {
        cause = inquiry.try_postponed().err().unwrap_or(cause);
    }
    let message = inquiry.findings.join("\n");
    (!message.is_empty()).then_some(Diagnosis { cause, message })
}

impl Inquiry<'_> {
    fn conclude(&mut self, cause: Cause, finding: String) -> Step {
        self.findings.push(finding);
        Err(cause)
    }

    fn pursue(&mut self, subject: Subject) -> Step {
        let machine = subject.machine().clone();
        if self.failure.status == Status::TimedOut {
            return self.compare_hang(&machine);
        }
        if self.failure.status == Status::Crashed && self.failure.output.contains(STACK_OVERFLOW) {
            return self.enlarge_stack(subject);
        }
        match self.lab.showing(&Ok(subject), FAILURES_AT_HOME, FAILURES_AT_HOME) {
            Showing::Fails => {}
            Showing::Varies => return self.random_on(&machine),
            Showing::Passes => {
                let finding =
                    "passes when rerun alone: its result is random, or depends on other tests";
                return self.conclude(Cause::Unknown, finding.into());
            }
            Showing::Untried(_) => return Err(Cause::Unknown),
        }
        let Some(arch) = machine.arch() else {
            return Ok(());
        };
        // The same build first, since it costs no compiling.
        self.vary_page_size(&machine, arch)?;
        self.vary_cpu(&machine, arch)?;
        let on_host = self.try_on(&self.host.clone())?;
        if on_host == Showing::Fails {
            return self.conclude(Cause::Everywhere, "fails on the host too".into());
        }
        // What the other architectures show stands unless the emulator turns out to be at fault.
        let (cause, finding) = self.vary_architecture(arch, on_host)?;
        match self.vary_emulator(&machine, on_host) {
            Err(Cause::Unknown) if self.lab.is_closed() && cause == Cause::Endianness => {
                self.findings.push("there was no time to try other emulators".into());
            }
            other => other?,
        }
        self.conclude(cause, finding)
    }

    fn random_on(&mut self, machine: &Machine) -> Step {
        self.conclude(
            Cause::Random,
            format!("both passes and fails when rerun on {}", machine.id()),
        )
    }

    fn try_on(&mut self, machine: &Machine) -> Result<Showing, Cause> {
        let passes = if machine.arch().is_some() { PASSES_ELSEWHERE } else { PASSES_ON_HOST };
        // One failure of a random test on the host would pass for a failure everywhere.
        let failures = if machine.arch().is_some() { 1 } else { PASSES_ON_HOST };
        let showing = self.lab.showing(&self.lab.subject(machine, &self.test), passes, failures);
        match showing {
            Showing::Varies => self.random_on(machine)?,
            Showing::Untried(Missing::DoesNotBuild) => {
                self.findings.push(format!("does not build for {}", machine.id()))
            }
            // What is left untried for lack of time rules nothing out.
            Showing::Untried(_) if self.lab.is_closed() => return Err(Cause::Unknown),
            _ => {}
        }
        Ok(showing)
    }

    /// Concludes `cause` if the test passes on `other`.
    fn blame_if_passes(
        &mut self,
        other: Machine,
        cause: Cause,
        meaning: &str,
    ) -> Result<Showing, Cause> {
        let showing = self.try_on(&other)?;
        match showing {
            Showing::Passes => {
                self.conclude(cause, format!("passes on {}: {meaning}", other.id()))?
            }
            Showing::Fails => self.findings.push(format!("fails on {} too", other.id())),
            Showing::Untried(Missing::NotDownloaded) => {
                self.postponed.push(Suspicion { machine: other, cause, meaning: meaning.into() })
            }
            _ => {}
        }
        Ok(showing)
    }

    /// A cause that cannot be ruled out leaves the answer open.
    fn try_postponed(&mut self) -> Step {
        for Suspicion { machine, cause, meaning } in std::mem::take(&mut self.postponed) {
            if self.lab.subject_anywhere(&machine, &self.test).is_err() {
                let mut arguments = machine.arguments();
                let is_older = machine.backend == Backend::OlderUser;
                arguments.extend(is_older.then(|| "--older-qemu".to_owned()));
                let (id, setup) = (machine.id(), command_line("setup", &arguments));
                return self
                    .conclude(Cause::Unknown, format!("cannot try {id}; to fetch it: {setup}"));
            }
            self.blame_if_passes(machine, cause, &meaning)?;
        }
        Ok(())
    }

    fn enlarge_stack(&mut self, mut subject: Subject) -> Step {
        subject.program.process.env.insert("RUST_MIN_STACK".into(), LARGE_STACK.to_string().into());
        let finding = match self.lab.run(&subject).map(|(outcome, _)| outcome) {
            Some(outcome) if outcome.status == Status::Passed => {
                "passes with a larger stack: set RUST_MIN_STACK, or use less"
            }
            Some(outcome) if outcome.output.contains(STACK_OVERFLOW) => {
                "overflows with RUST_MIN_STACK at 256 MiB too"
            }
            _ => "overflowed its stack",
        };
        self.conclude(Cause::StackOverflow, finding.into())
    }

    /// Emulation is slow, so a pass on the host shows no cause.
    fn compare_hang(&mut self, machine: &Machine) -> Step {
        let on_host = machine
            .arch()
            .and_then(|_| self.lab.run(&self.lab.subject(&self.host, &self.test).ok()?));
        match on_host.map(|(outcome, _)| (outcome.status, outcome.seconds.unwrap_or_default())) {
            Some((Status::TimedOut, _)) => {
                self.conclude(Cause::Everywhere, "times out on the host too".into())
            }
            Some((Status::Passed, seconds)) => {
                let finding = format!(
                    "passes on the host in {seconds:.3} s; if it is only slow here, try --fast or a longer --timeout"
                );
                self.conclude(Cause::Unknown, finding)
            }
            _ => Ok(()),
        }
    }

    fn vary_cpu(&mut self, machine: &Machine, arch: &Arch) -> Step {
        let models = &arch.cpus;
        let own = models.iter().position(|cpu| cpu.name == machine.cpu.name).unwrap_or_default();
        let name = &machine.cpu.name;
        for (position, cpu) in models.iter().enumerate().filter(|(position, _)| *position != own) {
            let other = Machine { cpu: cpu.clone(), ..machine.clone() };
            if self.try_on(&other)? == Showing::Passes {
                let meaning = match position > own {
                    true => format!("the code needs a newer CPU than {name}"),
                    false => format!("the failure comes with a feature of {name}"),
                };
                return self
                    .conclude(Cause::CpuFeature, format!("passes on {}: {meaning}", other.id()));
            }
        }
        Ok(())
    }

    fn vary_page_size(&mut self, machine: &Machine, arch: &Arch) -> Step {
        let (Backend::System(own) | Backend::Moved(own), Some(system)) =
            (machine.backend, &arch.system)
        else {
            return Ok(());
        };
        let meaning = format!("the code does not allow for {own} pages");
        for size in system.page_sizes.iter().filter(|size| **size != own) {
            self.blame_if_passes(machine.with(Backend::System(*size)), Cause::PageSize, &meaning)?;
        }
        Ok(())
    }

    fn vary_emulator(&mut self, machine: &Machine, on_host: Showing) -> Step {
        if machine.backend != Backend::User {
            let meaning = "the failure needs the virtual machine";
            return self
                .blame_if_passes(machine.with(Backend::User), Cause::Unknown, meaning)
                .map(drop);
        }
        let mut fails_with_a_kernel = false;
        // A process that `auto` has left under qemu-user kept to the allow-list.
        let may_be_unfaithful = self.mode == Mode::User || self.failure.unconfirmed.is_some();
        if let Some(system) = machine.in_system_mode().filter(|_| may_be_unfaithful) {
            let meaning = "qemu-user lacks something; leave out `--mode user`, or set `needs-system` in xarch.toml";
            fails_with_a_kernel =
                self.blame_if_passes(system, Cause::UserModeLimit, meaning)? == Showing::Fails;
        }
        let older = machine.with(Backend::OlderUser);
        self.blame_if_passes(older, Cause::Emulator, "the failure follows QEMU's version")?;
        if on_host == Showing::Passes && !fails_with_a_kernel {
            self.emulate_host()?;
        }
        Ok(())
    }

    /// The host's own build under qemu-user differs from a native run in nothing but the emulator.
    fn emulate_host(&mut self) -> Step {
        let Ok(qemu) = self.lab.provisioner().cached_only().host_user_emulator() else {
            return Ok(());
        };
        let native = self.lab.subject(&self.host, &self.test);
        match self.lab.showing(&native.map(|subject| under(&qemu, subject)), 1, PASSES_ELSEWHERE) {
            Showing::Fails => {
                let finding =
                    "passes on the host, but not there under qemu-user: try --mode system";
                self.conclude(Cause::UserModeLimit, finding.into())
            }
            Showing::Untried(_) if self.lab.is_closed() => Err(Cause::Unknown),
            _ => Ok(()),
        }
    }

    fn vary_architecture(
        &mut self,
        own: &Arch,
        on_host: Showing,
    ) -> Result<(Cause, String), Cause> {
        // Each takes a build. One that shares a rare byte order is worth it.
        let is_witness = |arch: &&Arc<Arch>| {
            arch.name != own.name && (arch.default || arch.endian != HOST_ENDIAN)
        };
        let (mut passing, mut failing) = (Vec::new(), Vec::new());
        for arch in self.catalog.all().iter().filter(is_witness) {
            match self.try_on(&Machine::usual(arch).with_features_of(&self.host))? {
                Showing::Passes => passing.push(arch),
                Showing::Fails => failing.push(arch),
                _ => {}
            }
        }
        let host = (on_host == Showing::Passes).then_some("the host");
        let passers: Vec<&str> =
            host.into_iter().chain(passing.iter().map(|arch| arch.name.as_str())).collect();
        let failers: Vec<&str> = failing.iter().map(|arch| arch.name.as_str()).collect();
        if !failers.is_empty() {
            self.findings.push(format!("fails on {} too", failers.join(" and ")));
        }
        if passers.is_empty() {
            return Ok((Cause::Unknown, "passes on no machine that was tried".into()));
        }
        let passes = format!("passes on {}", passers.join(" and "));

        let follows_byte_order = own.endian != HOST_ENDIAN
            && !passing.is_empty()
            && passing.iter().all(|arch| arch.endian != own.endian)
            && failing.iter().all(|arch| arch.endian == own.endian);
        let follows_char = own.char_signed != HOST_CHAR_IS_SIGNED
            && passing.iter().all(|arch| arch.char_signed != own.char_signed)
            && failing.iter().all(|arch| arch.char_signed == own.char_signed);
        if follows_byte_order {
            Ok((
                Cause::Endianness,
                format!("{passes}, whose byte order differs from {}'s", own.name),
            ))
        } else if let Some((unsigned, signed)) =
            one_byte_two_ways(&self.failure.output).filter(|_| follows_char)
        {
            let finding = format!(
                "{passes}, whose `char` has the other sign; {unsigned} and {signed} are the same byte"
            );
            Ok((Cause::CharSignedness, finding))
        } else {
            Ok((Cause::Architecture, passes))
        }
    }
}

/// The same test, started by `emulator`.
fn under(emulator: &Path, mut subject: Subject) -> Subject {
    let process = &mut subject.program.process;
    process.args.insert(0, std::mem::replace(&mut process.program, emulator.into()).into());
    subject
}

/// The two sides of a failed assertion, if they are one byte read as unsigned and as signed.
fn one_byte_two_ways(output: &str) -> Option<(i64, i64)> {
    let side = |label| {
        let value = output
            .lines()
            .find_map(|line| line.trim_start().strip_prefix(label))
            .unwrap_or_default();
        value
            .split(|c: char| c != '-' && !c.is_ascii_digit())
            .filter_map(|number| number.parse::<i64>().ok())
    };
    let (left, right) = side("left:").zip(side("right:")).find(|(left, right)| left != right)?;
    let (unsigned, signed) = (left.max(right), left.min(right));
    ((128..256).contains(&unsigned) && signed == unsigned - 256).then_some((unsigned, signed))
}
