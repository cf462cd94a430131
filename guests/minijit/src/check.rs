//! `minijit check`.

use crate::Input;
use crate::target::Target;
use anyhow::Result;
use clap::Args;
use guest_flags::Flags;
use guest_ir_rules::MethodResult;
use guest_jit::Variant;
use minijit::{Engine, RuleFile};
use std::collections::btree_map::{BTreeMap, Entry};
use std::io::Write;
use std::process::ExitCode;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    target: Target,
}

impl Check {
    pub fn execute(self) -> Result<ExitCode> {
        let (program, flags) = self.input.load()?;
        let file = RuleFile::new(&self.input.file, program)?;
        let mut out = std::io::stdout();
        let mut code = ExitCode::SUCCESS;
        let chosen = self.target.chosen();
        for variant in chosen.map_or(Variant::ALL.into(), |variant| vec![variant]) {
            let compilation = file.compile(&flags, variant)?;
            let results: Vec<_> = file.tests.iter().map(|test| compilation.check(test)).collect();
            let mut skipped = 0;
            for result in &results {
                for reason in result.skipped_rules() {
                    writeln!(out, "{variant}: skipped {} {reason}", result.method.name)?;
                    skipped += 1;
                }
            }
            if results.iter().any(MethodResult::failed) {
                writeln!(out, "{}", compilation.explain(&results, &std::env::temp_dir()))?;
                code = ExitCode::FAILURE;
            }
            let passed: usize = results.iter().map(MethodResult::passed_rules).sum();
            let failed: usize = results.iter().map(MethodResult::failed_rules).sum();
            writeln!(out, "{variant}: {passed} rules passed, {failed} failed, {skipped} skipped")?;
        }
        Ok(if run_tests(&file, &flags, &mut out)? { code } else { ExitCode::FAILURE })
    }
}

/// Says whether every test that was run passed.
fn run_tests(file: &RuleFile, flags: &Flags, out: &mut impl Write) -> Result<bool> {
    let engine = Engine::best();
    // Tests that share a `@Run` method share its one run.
    let mut failures = BTreeMap::new();
    let (mut passed, mut failed, mut not_run) = (0, 0, 0);
    for test in &file.tests {
        let Some(run) = &test.run else {
            not_run += 1;
            continue;
        };
        let failure = match failures.entry(run.method()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(file.run(run, flags, engine)?),
        };
        match failure {
            Some(failure) => {
                writeln!(out, "{} failed: {failure}", test.name)?;
                failed += 1;
            }
            None => passed += 1,
        }
    }
    writeln!(out, "on {engine}: {passed} tests passed, {failed} failed, {not_run} only compiled")?;
    Ok(failed == 0)
}
