//! Runs each file in `tests/java` on each engine, and compares with what its comments expect.

#[path = "judges/jvm.rs"]
mod jvm;

use guest_flags::Flags;
use guest_ir::dump::{Level, Phase};
use guest_jit::Variant;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use minijit::{Engine, TestFile};
use std::path::{Path, PathBuf};

/// One trial of each file.
struct Mode {
    name: &'static str,
    runs: fn() -> Vec<(Engine, String)>,
    is_stress: bool,
}

const STRESS: &str = "CollectAtEverySafepoint=true VerifyHeap=true";
const SMALL_CACHE: &str = "CodeCacheSize=1k";
const OTHER_HEAP: &str = "UseCompressedOops=false Collector=concurrent";

const MODES: &[Mode] = &[
    Mode {
        name: "interpreter",
        runs: || vec![(Engine::Interpreter, String::new())],
        is_stress: false,
    },
    Mode { name: "compiled", runs: || compiled(&[""]), is_stress: false },
    Mode {
        name: "compiled_stress",
        runs: || compiled(&[STRESS, &format!("{STRESS} {OTHER_HEAP} {SMALL_CACHE}")]),
        is_stress: true,
    },
    Mode {
        name: "compiled_moving",
        runs: || compiled(&["MoveCodeAtEverySafepoint=true"]),
        is_stress: false,
    },
];

/// No runs at all, where the machine code cannot execute.
fn compiled(flag_sets: &[&str]) -> Vec<(Engine, String)> {
    let run = |&flags: &&str| Some((Engine::Compiled(Variant::host()?), flags.to_owned()));
    flag_sets.iter().filter_map(run).collect()
}

/// These run the same machine-independent code again, so they are kept off emulated machines.
const HOST_MODES: &[Mode] = &[
    Mode {
        name: "graph",
        runs: || vec![(Engine::OPTIMISED_GRAPH, String::new())],
        is_stress: false,
    },
    Mode {
        name: "each_phase",
        runs: || {
            let phases = Phase::ALL.iter().filter(|phase| phase.level() == Level::Ideal);
            phases.map(|&phase| (Engine::Graph(phase), OTHER_HEAP.to_owned())).collect()
        },
        is_stress: false,
    },
    Mode {
        name: "interpreter_stress",
        runs: || vec![(Engine::Interpreter, STRESS.to_owned())],
        is_stress: true,
    },
    Mode {
        name: "graph_stress",
        runs: || {
            [STRESS.to_owned(), format!("{STRESS} {OTHER_HEAP}")]
                .map(|flags| (Engine::OPTIMISED_GRAPH, flags))
                .into()
        },
        is_stress: true,
    },
];

const IS_GUEST_MACHINE: bool = cfg!(any(target_arch = "s390x", target_arch = "powerpc64"));

fn main() -> std::process::ExitCode {
    let mut trials = jvm::trials();
    for (stem, path) in java_files() {
        for mode in MODES.iter().chain(HOST_MODES.iter().filter(|_| !IS_GUEST_MACHINE)) {
            let path = path.clone();
            trials.push(Trial::ignorable_test(format!("{}::{stem}", mode.name), move || {
                check(&path, mode)
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Each with its name.
fn java_files() -> Vec<(String, PathBuf)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/java");
    let mut files = Vec::new();
    for entry in folder.read_dir().expect("the folder is readable") {
        let path = entry.expect("the folder is readable").path();
        files.push((path.file_stem().expect("it has a name").display().to_string(), path));
    }
    files.sort();
    files
}

fn check(path: &Path, mode: &Mode) -> Result<Completion, Failed> {
    let file = TestFile::parse(&minijit::read_source(path)?)?;
    if let Some(reason) = file.no_stress.filter(|_| mode.is_stress) {
        return Ok(Completion::ignored_with(reason));
    }
    let runs = (mode.runs)();
    if runs.is_empty() {
        return Ok(Completion::ignored_with("executes s390x or ppc64le code"));
    }
    let program = minijit::load(path)?;
    for (engine, assignments) in runs {
        let mut flags = Flags { verify_graph: !IS_GUEST_MACHINE, ..file.flags.clone() };
        assignments.split_whitespace().try_for_each(|assignment| flags.assign(assignment))?;
        if let Some(difference) = engine.outcome(&program, &flags)?.difference_from(&file.expected)
        {
            return Err(format!("{engine} [{assignments}]: {difference}").into());
        }
    }
    Ok(Completion::Completed)
}
