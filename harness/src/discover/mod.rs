//! Finds the suites of a plan: builds them, and lists their tests on each machine.
//!
//! Each build and each list is made once, whichever stage asks for it.

mod roster;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

pub use self::roster::Roster;
use crate::build::doctests::{Doctests, Library};
use crate::build::{Binary, Builder, Console, Product};
use crate::event::{Event, Events};
use crate::machine::Machines;
use crate::model::{BinaryId, Failure, MachineId, Mode, Place};
use crate::plan::{
    Build, BuildShape, CargoCommand, LEAST_TIME_OUTSIDE_TESTS, Machine, Plan, TargetArgs,
};
use crate::project::Project;
use crate::suite::protocol::Protocol;
use crate::suite::{
    ALL_DOCTESTS, DoctestSource, History, Listed, Lister, Program, Suite, Unlistable,
};
use crate::tasks::{Background, Cancel, Memo, Pool};

pub type Listing = Result<Arc<Suite>, Unlistable>;

pub struct Discovery<'a> {
    pub plan: &'a Plan,
    pub machines: &'a Machines,
    pub events: Events,
    pub roster: Roster<'a>,
    project: Arc<Project>,
    builders: Memo<BuildShape, Background<Arc<Builder>>>,
    builds: Memo<BuildShape, Result<Arc<Built>, Failure>>,
    listings: Memo<(MachineId, BinaryId), Result<Option<Listing>, Failure>>,
}

struct Built {
    builder: Arc<Builder>,
    /// Those that took longest last time come first.
    products: Vec<Product>,
    /// They are the same on every machine of the build.
    doctests: Memo<BinaryId, Result<Option<Arc<DoctestSource>>, Failure>>,
}

impl<'a> Discovery<'a> {
    pub fn new(plan: &'a Plan, machines: &'a Machines, events: Events) -> anyhow::Result<Self> {
        Ok(Discovery {
            plan,
            machines,
            roster: Roster::new(plan, machines, events.clone()),
            events,
            project: machines.site.project()?.clone(),
            builders: Memo::default(),
            builds: Memo::default(),
            listings: Memo::default(),
        })
    }

    /// Gives `found` each suite of the plan with its machine, as soon as it is listed. Errors become
    /// events, and cost only the machines that they are about.
    pub fn each(&self, cancel: &Cancel, found: &(dyn Fn(&Machine, &BinaryId, Listing) + Sync)) {
        let (plan, roster, members) = (self.plan, &self.roster, self.project.members());
        self.events.emit(Event::Planned(plan.machines.iter().map(Machine::id).collect()));
        plan.machines.iter().for_each(|machine| drop(self.machines.start(machine)));
        let builds = self.start_builders();

        let console = Console::new(self.events.clone());
        // Several builds may each bring the same proc macro's tests to the host.
        let mut taken = HashSet::new();
        Pool::serve(plan.jobs, |pool| {
            for build in &builds {
                let building = || self.build(build, &plan.targets, &console, cancel);
                let Some(built) = roster.attempt(&build.machines, cancel, building) else {
                    continue;
                };
                roster.note_build(&built.builder);
                for product in built.products.iter().filter(|it| plan.wants_binary(it.id())) {
                    let machines = match (product.needs_host(), plan.command) {
                        (false, _) => build.machines.clone(),
                        (true, CargoCommand::Bench) => Vec::new(),
                        (true, _) => vec![Machine::host().with_features_of(&build.machines[0])],
                    };
                    for machine in machines {
                        let (built, id) = (built.clone(), product.id().clone());
                        if !taken.insert((machine.id(), id.clone())) {
                            continue;
                        }
                        pool.submit((), 1, move |_| {
                            roster.attempt(std::slice::from_ref(&machine), cancel, || {
                                roster.admit(&machine, cancel)?;
                                let listing = self.listing(&machine, &id, || Ok(built), cancel)?;
                                listing.into_iter().for_each(|it| found(&machine, &id, it));
                                Ok(())
                            });
                        });
                    }
                }
            }
        });
        // A machine with no tests still gets its row.
        for machine in &plan.machines {
            let admit = || roster.admit(machine, cancel);
            roster.attempt(std::slice::from_ref(machine), cancel, admit);
        }

        let is_whole = plan.targets.is_empty()
            && plan.selection.cargo_filter.is_none()
            && plan.focus.is_none()
            && plan.command == CargoCommand::Test;
        if is_whole && !roster.has_failures() && !cancel.is_requested() {
            let chosen: Vec<String> = builds.into_iter().flat_map(|build| build.members).collect();
            let complaints = plan.rules.unmatched(&plan.machines, &chosen, &members);
            complaints.into_iter().for_each(|complaint| self.events.warn(complaint));
        }
    }

    /// The test binaries of each of the plan's builds. No machine is brought up for them.
    pub fn binaries(
        &self,
        cancel: &Cancel,
    ) -> impl Iterator<Item = (Build, anyhow::Result<Vec<Binary>>)> {
        let console = Console::new(self.events.clone());
        self.start_builders().into_iter().map(move |build| {
            let built = self.build(&build, &self.plan.targets, &console, cancel);
            let binary = |product: &Product| match product {
                Product::Binary(binary) => Some(binary.clone()),
                Product::Library(_) => None,
            };
            (build, built.map(|built| built.products.iter().filter_map(binary).collect()))
        })
    }

    fn start_builders(&self) -> Vec<Build> {
        let Plan { machines, cargo, rules, .. } = self.plan;
        let builds = Build::group(machines, cargo, &self.project.members(), rules);
        builds.iter().for_each(|build| drop(self.builder(build)));
        builds
    }

    /// One suite on any machine, if it exists there. Where the plan has no build for that machine,
    /// `targets` are built, without the compiler's messages.
    pub fn one(
        &self,
        machine: &Machine,
        binary: &BinaryId,
        targets: &TargetArgs,
        cancel: &Cancel,
    ) -> anyhow::Result<Option<Arc<Suite>>> {
        let Plan { cargo, rules, .. } = self.plan;
        let Some(build) = Build::for_machine(machine, cargo, &self.project.members(), rules) else {
            return Ok(None);
        };
        let built = || self.build(&build, targets, &Console::new(Events::new(drop)), cancel);
        Ok(self.listing(machine, binary, built, cancel)?.and_then(Result::ok))
    }

    fn builder(&self, build: &Build) -> Background<Arc<Builder>> {
        self.builders.get(build.shape(), || {
            let (project, provisioner) =
                (self.project.clone(), self.machines.site.provisioner.clone());
            let (build, args) = (build.clone(), self.plan.cargo.clone());
            Background::start(|| Builder::prepare(project, provisioner, build, args).map(Arc::new))
        })
    }

    fn build(
        &self,
        build: &Build,
        targets: &TargetArgs,
        console: &Console,
        cancel: &Cancel,
    ) -> anyhow::Result<Arc<Built>> {
        self.builds.try_get(build.shape(), || {
            let builder = self.builder(build).wait(cancel)?;
            let filter = self.plan.selection.cargo_filter.as_deref().filter(|_| targets.is_empty());
            let mut products =
                self.events.during(format!("building for {}", build.label()), || {
                    builder.products(self.plan.command, targets, filter, console, cancel)
                })?;
            products.sort_by_cached_key(|product| match product {
                Product::Binary(binary) => Reverse(History::of(binary).expected()),
                Product::Library(_) => Reverse(Duration::ZERO),
            });
            Ok(Arc::new(Built { builder, products, doctests: Memo::default() }))
        })
    }

    fn listing(
        &self,
        machine: &Machine,
        id: &BinaryId,
        built: impl FnOnce() -> anyhow::Result<Arc<Built>>,
        cancel: &Cancel,
    ) -> anyhow::Result<Option<Listing>> {
        self.listings.try_get((machine.id(), id.clone()), || {
            let built = built()?;
            let is_for_it =
                |it: &&Product| it.id() == id && !(it.needs_host() && machine.arch().is_some());
            let suite = match built.products.iter().find(is_for_it) {
                Some(Product::Binary(binary)) => self.binary_suite(machine, &built, binary, cancel),
                Some(Product::Library(it)) => self.doctest_suite(machine, &built, it, cancel),
                None => return Ok(None),
            };
            let passed_on = &self.plan.selection.passed_on;
            match suite.map_err(anyhow::Error::downcast::<Unlistable>) {
                Ok(suite) => Ok(Some(Ok(Arc::new(suite)))),
                Err(Ok(refusal)) if passed_on.is_empty() => Ok(Some(Err(refusal))),
                Err(Ok(refusal)) => Err(Failure::usage(format!(
                    "{id} refused `{}`: {refusal}",
                    passed_on.join(" ")
                ))
                .into()),
                Err(Err(error)) => Err(error),
            }
        })
    }

    fn binary_suite(
        &self,
        machine: &Machine,
        built: &Built,
        binary: &Binary,
        cancel: &Cancel,
    ) -> anyhow::Result<Suite> {
        let kernel = || self.machines.launcher_at(machine, Place::System, cancel);
        let program = match self.plan.command {
            // Benchmarks are known only once they have run.
            CargoCommand::Bench => Program {
                process: binary.process.clone(),
                protocol: if binary.uses_libtest { Protocol::Libtest } else { Protocol::Opaque },
                tests: [].into(),
            },
            _ => Lister {
                binary,
                launcher: &|| self.machines.launcher(machine, cancel),
                kernel: machine.kernel_pages().map(|_| &kernel as _),
                selection: &self.plan.selection,
                limit: self.plan.default_timeout().max(LEAST_TIME_OUTSIDE_TESTS),
                cancel,
            }
            .program()?,
        };
        let history = Some(History::of(binary));
        Ok(Suite::of_program(binary.id.clone(), built.builder.clone(), program, history))
    }

    fn doctest_suite(
        &self,
        machine: &Machine,
        built: &Built,
        library: &Library,
        cancel: &Cancel,
    ) -> anyhow::Result<Suite> {
        let (id, builder) = (library.id.clone(), built.builder.clone());
        let cause = "xarch cannot take rustdoc's doctests apart, as RUSTDOCFLAGS says how to build \
            them or this rustdoc is too new";
        let source = built.doctests.try_get(id.clone(), || {
            let found = Doctests::find(library.clone(), cancel)?;
            if found.is_none() {
                self.events.warn(format!(
                    "{cause}, so those of {} run slowly, as one test named `{ALL_DOCTESTS}`",
                    id.package
                ));
            }
            Ok(found.map(DoctestSource::new).map(Arc::new))
        })?;
        if let Some(source) = source {
            return Ok(Suite::of_doctests(id, builder, source));
        }
        anyhow::ensure!(
            machine.mode() != Mode::System,
            "{cause}, and rustdoc cannot run in system mode: leave doctests out with --tests"
        );
        let (process, tests) = (library.rustdoc_for_people(), [Listed::named(ALL_DOCTESTS)].into());
        Ok(Suite::of_program(
            id,
            builder,
            Program { process, protocol: Protocol::Rustdoc, tests },
            None,
        ))
    }
}
