//! A program, with all that it takes to start its processes on one machine.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Instant;

use super::choice::Setting;
use super::driver::{Access, Aside, Driver};
use super::ledger::{Finding, Ledger, Policy, Terms};
use super::route::Route;
use crate::machine::Machines;
use crate::model::{Mode, Place};
use crate::plan::{LEAST_TIME_OUTSIDE_TESTS, Selection, thread_count};
use crate::process::forks::{Forks, Preload};
use crate::suite::protocol::Protocol;
use crate::suite::{Manner, Moves, Program};
use crate::tasks::{Cancel, Memo};

/// Idle fork servers end when it is dropped.
pub struct Runnable {
    pub setting: Arc<Setting>,
    /// With the variables of the config's overrides.
    pub program: Program,
    starting: Starting,
    forks: Memo<Place, Option<Arc<Forks>>>,
    moves: Option<Moves>,
}

/// How a libtest binary's processes come about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Starting {
    Afresh,
    /// Worth it only for several processes with one test each.
    Forked,
}

/// How to run some of a program's tests.
pub struct Order<'a> {
    pub members: BTreeMap<usize, Terms>,
    pub selection: &'a Selection,
    pub threads: usize,
    pub retries: u32,
    pub aside: &'a (dyn Fn(Aside) + Sync),
    pub cancel: &'a Cancel,
}

impl Setting {
    /// `program` with the variables of the config's overrides.
    pub(super) fn adapt(&self, program: Program) -> Program {
        Program { process: program.process.with_env(&self.sharing.env), ..program }
    }

    /// The number of threads that the user has asked libtest for.
    pub fn threads_asked(&self, program: &Program, selection: &Selection) -> Option<usize> {
        const VARIABLE: &str = "RUST_TEST_THREADS";
        let variable = program.process.env.get(OsStr::new(VARIABLE)).and_then(|it| it.to_str());
        let asked = selection.threads.or_else(|| thread_count(VARIABLE, variable?).ok());
        if self.sharing.serial { Some(1) } else { asked.map(usize::from) }
    }
}

impl Runnable {
    pub fn new(setting: Arc<Setting>, program: Program, starting: Starting) -> Runnable {
        let may_move = setting.route(program.protocol) == Route::Watched;
        let moves = may_move.then(|| Moves::of(&program, setting.machine.at(Place::System).id()));
        Runnable { setting, program, starting, forks: Memo::default(), moves }
    }

    fn forks_libtest(&self, selection: &Selection) -> bool {
        // An option that we do not know may change which thread libtest starts first.
        self.starting == Starting::Forked
            && self.program.protocol == Protocol::Libtest
            && self.setting.machine.mode() != Mode::Native
            && selection.passed_on.is_empty()
    }

    fn access(&self, machines: &Machines, place: Place, order: &Order) -> anyhow::Result<Access> {
        let Setting { machine, suite, .. } = &*self.setting;
        let launcher = machines.launcher_at(machine, place, order.cancel)?;
        let forks = self.forks.get(place, || {
            if self.program.protocol == Protocol::MergedDoctests {
                return Some(Arc::new(Forks::of_server()));
            }
            let compile = |source: &str| {
                suite.builder.helper_library("xarch_forks", source, &machine.target, order.cancel)
            };
            let preload = || Preload::prepare(&self.program.process, compile);
            self.forks_libtest(order.selection).then(preload)?.map(Forks::of_libtest).map(Arc::new)
        });
        Ok(Access { launcher, forks })
    }

    /// Every member gets its finding, even after an error. Each comes with the number of members
    /// that have yet to give a verdict.
    pub fn run(
        &self,
        machines: &Machines,
        mut order: Order,
        report: &mut dyn FnMut(Finding, usize),
    ) -> anyhow::Result<()> {
        let Runnable { program, setting, .. } = self;
        let shared = if order.selection.no_capture { Manner::Uncaptured } else { Manner::Captured };
        let policy = Policy {
            route: setting.route(program.protocol),
            retries: order.retries,
            shared,
            // A test that prints much takes several times as long if libtest does not capture it.
            alone: if self.forks_libtest(order.selection) { shared } else { Manner::Uncaptured },
            grace: LEAST_TIME_OUTSIDE_TESTS,
            protocol: program.protocol,
        };
        let ledger = Ledger::new(program.tests.clone(), std::mem::take(&mut order.members), policy);
        let driver = Driver {
            program,
            selection: order.selection,
            threads: order.threads,
            access: &|place| self.access(machines, place, &order),
            moves: self.moves.as_ref(),
            aside: order.aside,
            cancel: order.cancel,
            clock: Instant::now,
        };
        driver.drive(ledger, report)
    }
}
