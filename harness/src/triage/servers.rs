//! Fork servers for the reruns of a binary that has several failures.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use crate::model::MachineId;
use crate::plan::{BinaryId, Focus};
use crate::process::forks::Forks;
use crate::run::Subject;
use crate::tasks::Cancel;

/// With fewer, a server takes as long to start as it saves.
const FEWEST_FAILURES: usize = 3;

/// What the processes of one server have in common.
#[derive(PartialEq, Eq, Hash)]
struct Kin {
    binary: BinaryId,
    machine: MachineId,
    env: BTreeMap<String, String>,
}

/// Filled by the first thread that asks, while those that ask for another kin go on.
type Prepared = OnceLock<Option<Arc<Forks>>>;

pub struct Servers {
    worthwhile: HashSet<BinaryId>,
    kept: Mutex<HashMap<Kin, Arc<Prepared>>>,
}

impl Servers {
    pub fn new(failures: &Focus) -> Servers {
        let many = failures.iter().filter(|(_, tests)| tests.len() >= FEWEST_FAILURES);
        Servers {
            worthwhile: many.map(|(binary, _)| binary.clone()).collect(),
            kept: Mutex::default(),
        }
    }

    /// Only the latest binary's are kept, since an idle server can hold a whole virtual machine.
    pub fn serving(&self, subject: &Subject, cancel: &Cancel) -> Option<Arc<Forks>> {
        let binary = &subject.test.binary;
        let mut kept = self.kept.lock().unwrap();
        kept.retain(|kin, _| kin.binary == *binary);
        let binary = self.worthwhile.get(binary)?.clone();
        let kin = Kin { binary, machine: subject.machine.id(), env: subject.env.clone() };
        let forks = kept.entry(kin).or_default().clone();
        drop(kept);
        forks.get_or_init(|| subject.forks(cancel).map(Arc::new)).clone()
    }
}
