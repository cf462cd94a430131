//! Joins the IR rules to the compiler.

use crate::{Engine, Export};
use anyhow::{Context, Result, anyhow, ensure};
use guest_flags::Flags;
use guest_ir::dump::MethodDump;
use guest_ir_rules::{Cpu, Environment, FailureReport, MethodResult, Run, TestMethod, Vocabulary};
use guest_jit::Variant;
use guest_program::{ASSERTION_PREFIX, Exception, Program};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// A program with well-formed rules and at least one `@Test` method.
pub struct RuleFile {
    pub path: PathBuf,
    pub program: Program,
    pub tests: Vec<TestMethod>,
}

impl RuleFile {
    pub fn new(path: &Path, program: Program) -> Result<Self> {
        let name = path.display();
        let tests = guest_ir_rules::parse(&program, &BackEnds).map_err(|errors| {
            anyhow!(Vec::from_iter(errors.iter().map(|error| format!("{name}:{error}"))).join("\n"))
        })?;
        ensure!(
            !tests.is_empty(),
            "{name}: error: no method is marked @Test, so there is nothing to check"
        );
        Ok(Self { path: path.into(), program, tests })
    }

    pub fn compile(&self, flags: &Flags, variant: Variant) -> Result<Compilation> {
        Compilation::new(&self.path, &self.program, flags, variant)
    }

    /// Runs a test on the interpreter and on `engine`, and says what went wrong, if anything did.
    pub fn run(&self, run: &Run, flags: &Flags, engine: Engine) -> Result<Option<String>> {
        let program = run.program(&self.program);
        let outcome = |engine: Engine| {
            (engine.outcome(&program, flags))
                .with_context(|| format!("{}: error: cannot run {}", self.path.display(), run.name))
        };
        let (expected, found) = (outcome(Engine::Interpreter)?, outcome(engine)?);
        let Some(exception) = &expected.exception else {
            return Ok(found
                .difference_from(&expected)
                .map(|difference| format!("{engine} differs from the interpreter: {difference}")));
        };
        let assertion = expected
            .output
            .rsplit_once(ASSERTION_PREFIX)
            .filter(|_| exception == Exception::Assertion.java_name());
        Ok(Some(match assertion.and_then(|(_, lines)| lines.split_once('\n')) {
            Some((what, "")) => what.to_owned(),
            Some((what, values)) => {
                format!("{what}, with {}", Vec::from_iter(values.lines()).join(" and "))
            }
            None => format!("it threw {exception}"),
        }))
    }
}

/// Every phase of every method, for one machine and one set of flags.
pub struct Compilation {
    pub title: String,
    pub source: String,
    pub methods: Vec<MethodDump>,
    flags: Flags,
    variant: Variant,
}

impl Compilation {
    pub fn new(source: &Path, program: &Program, flags: &Flags, variant: Variant) -> Result<Self> {
        let name = source.display();
        let (_, methods) = guest_jit::compile_with_dumps(program, flags, variant)
            .with_context(|| format!("{name}: error: cannot compile the program"))?;
        let file_name = source.file_name().unwrap_or_default().display();
        Ok(Self {
            title: format!("{file_name} for {variant}"),
            source: program.source.clone(),
            methods,
            flags: flags.clone(),
            variant,
        })
    }

    pub fn check<'a>(&self, test: &'a TestMethod) -> MethodResult<'a> {
        let cpu = match self.variant {
            Variant::S390x => Cpu::S390x,
            Variant::Power8 => Cpu::Power8,
            Variant::Power9 => Cpu::Power9,
        };
        test.check(self.dump(test), Environment { flags: &self.flags, cpu })
    }

    /// Writes the failed methods' graphs to a new folder in `parent`, and returns the report, which
    /// names the files.
    pub fn explain(&self, results: &[MethodResult], parent: &Path) -> String {
        let failed = results.iter().filter(|result| result.failed());
        let methods: Vec<_> =
            failed.filter_map(|result| self.dump(result.method)).cloned().collect();
        let write = || {
            let folder = tempfile::TempDir::with_prefix_in("minijit-", parent)?.keep();
            let files = [Export::Html, Export::Igv].map(|export| {
                let path = folder.join(format!("{}.{}", self.variant, export.extension()));
                export.write(&path, &self.title, &self.source, &methods)?;
                Ok(format!("Graph: {}\n", path.display()))
            });
            files.into_iter().collect::<Result<String>>()
        };
        // The failed rules matter more than their picture.
        let files = write().unwrap_or_else(|error| format!("No graph was written: {error:#}\n"));
        format!("{}\n{files}", FailureReport(results))
    }

    fn dump(&self, test: &TestMethod) -> Option<&MethodDump> {
        let index = self.methods.binary_search_by_key(&test.id, |dump| dump.method).ok()?;
        Some(&self.methods[index])
    }
}

struct BackEnds;

impl Vocabulary for BackEnds {
    fn has_machine_node(&self, name: &str) -> bool {
        static NAMES: LazyLock<BTreeSet<String>> =
            LazyLock::new(|| Variant::ALL.into_iter().flat_map(guest_jit::lowerings).collect());
        // These four come from blocks and registers, and are the lowering of no ideal node.
        ["Start", "Region", "Phi", "MachSpillCopy"].contains(&name) || NAMES.contains(name)
    }

    fn has_instruction(&self, mnemonic: &str) -> bool {
        static MNEMONICS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
            let samples = guest_asm::Target::ALL.into_iter().flat_map(guest_asm::Target::samples);
            samples
                .filter_map(|insn| insn.to_string().split(' ').next().map(str::to_owned))
                .collect()
        });
        MNEMONICS.contains(mnemonic)
    }
}
