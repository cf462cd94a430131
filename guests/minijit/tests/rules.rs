//! One trial for each `@Test` method in `tests/rules`, and one for each optimisation's flag.
//!
//! A method is checked, and run if it has a run, with the default flags, and again with those of each line
//! `//scenario: NAME=VALUE …` in its file. A machine with a back end checks its own code; any other
//! checks the code for all.

use guest_flags::Flags;
use guest_jit::Variant;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use minijit::{Compilation, Engine, RuleFile};
use std::path::Path;
use std::sync::{Arc, OnceLock};

/// A file, compiled when its first trial runs.
struct Suite {
    file: RuleFile,
    scenarios: Vec<String>,
    compilations: OnceLock<Result<Vec<(String, Compilation)>, Failed>>,
}

fn main() -> anyhow::Result<std::process::ExitCode> {
    let mut suites = Vec::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rules").read_dir()? {
        suites.push(Arc::new(Suite::load(&entry?.path())?));
    }
    suites.sort_by(|a, b| a.file.path.cmp(&b.file.path));

    let mut trials = Vec::new();
    for suite in &suites {
        for (index, test) in suite.file.tests.iter().enumerate() {
            let suite = suite.clone();
            trials.push(Trial::ignorable_test(test.name.replace('.', "::"), move || {
                suite.check(index)
            }));
        }
    }
    for flag in Flags::optimisations() {
        let suites = suites.clone();
        trials.push(Trial::ignorable_test(format!("a_rule_fails_without::{flag}"), move || {
            some_rule_needs(flag, &suites)
        }));
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn variants() -> Vec<Variant> {
    Variant::host().map_or(Variant::ALL.into(), |variant| vec![variant])
}

fn flags(assignments: &str) -> Result<Flags, Failed> {
    let mut flags = Flags { verify_graph: Variant::host().is_none(), ..Flags::default() };
    assignments.split_whitespace().try_for_each(|assignment| flags.assign(assignment))?;
    Ok(flags)
}

impl Suite {
    fn load(path: &Path) -> anyhow::Result<Self> {
        let source = minijit::read_source(path)?;
        let listed = source.lines().filter_map(|line| line.strip_prefix("//scenario:"));
        Ok(Self {
            file: RuleFile::new(path, minijit::load(path)?)?,
            scenarios: [""].into_iter().chain(listed).map(str::to_owned).collect(),
            compilations: OnceLock::new(),
        })
    }

    fn compile(&self) -> Result<Vec<(String, Compilation)>, Failed> {
        let mut compilations = Vec::new();
        for scenario in &self.scenarios {
            for variant in variants() {
                compilations.push((
                    format!("{variant}{scenario}"),
                    self.file.compile(&flags(scenario)?, variant)?,
                ));
            }
        }
        Ok(compilations)
    }

    fn check(&self, index: usize) -> Result<Completion, Failed> {
        let compilations =
            self.compilations.get_or_init(|| self.compile()).as_ref().map_err(Failed::clone)?;
        let (mut passed, mut skipped) = (0, Vec::new());
        for (name, compilation) in compilations {
            let result = compilation.check(&self.file.tests[index]);
            if result.failed() {
                let report = compilation.explain(&[result], Path::new(env!("CARGO_TARGET_TMPDIR")));
                return Err(format!("for {name}:\n{report}").into());
            }
            passed += result.passed_rules();
            skipped.extend(result.skipped_rules());
        }
        if let Some(run) = &self.file.tests[index].run {
            for scenario in &self.scenarios {
                if let Some(failure) = self.file.run(run, &flags(scenario)?, Engine::best())? {
                    return Err(format!("with [{scenario}]: {failure}").into());
                }
                passed += 1;
            }
        }
        match passed {
            0 if Variant::host().is_none() => {
                Err("no rule applies to any machine or scenario".into())
            }
            0 => Ok(Completion::ignored_with(skipped.join("; "))),
            _ => Ok(Completion::Completed),
        }
    }
}

fn some_rule_needs(flag: &str, suites: &[Arc<Suite>]) -> Result<Completion, Failed> {
    if Variant::host().is_some() {
        return Ok(Completion::ignored_with("the host checks this for every back end"));
    }
    let flags = Flags { verify_graph: false, ..flags(&format!("{flag}=false"))? };
    for variant in variants() {
        for suite in suites {
            let compilation = suite.file.compile(&flags, variant)?;
            if suite.file.tests.iter().any(|test| compilation.check(test).failed()) {
                return Ok(Completion::Completed);
            }
        }
    }
    Err(format!("every rule holds with {flag}=false; write one that needs it").into())
}
