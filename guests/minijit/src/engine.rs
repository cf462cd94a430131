//! The ways to run a program.

use guest_flags::Flags;
use guest_ir::dump::Phase;
use guest_jit::{Jit, Variant};
use guest_program::{Exception, Program};
use guest_runtime::Runtime;
use std::fmt;
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Interpreter,
    /// Executes each method's graph as it is after this phase.
    Graph(Phase),
    /// Compiles each method at its first call, to code that only that machine can run.
    Compiled(Variant),
}

/// All that a run shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub output: String,
    /// The Java name of the exception that ended the program.
    pub exception: Option<String>,
}

impl Engine {
    pub const OPTIMISED_GRAPH: Self = Self::Graph(Phase::BeforeMatching);

    /// The engine that takes a program furthest on this machine.
    pub fn best() -> Self {
        Variant::host().map_or(Self::OPTIMISED_GRAPH, Self::Compiled)
    }

    /// Runs the program, and returns the exception that ended it.
    pub fn run(
        self,
        program: &Program,
        flags: &Flags,
        output: &mut (dyn Write + Send),
    ) -> io::Result<Option<Exception>> {
        self.run_and_inspect(program, flags, output, |_| ())
    }

    /// As [`run`](Self::run). If that used the JIT, `inspect` sees it afterwards.
    pub fn run_and_inspect(
        self,
        program: &Program,
        flags: &Flags,
        output: &mut (dyn Write + Send),
        inspect: impl FnOnce(&Jit),
    ) -> io::Result<Option<Exception>> {
        let mut runtime = Runtime::new(program, flags, output)?;
        let result = match self {
            Self::Interpreter => guest_interpreter::run(&mut runtime),
            Self::Graph(phase) => guest_executor::run(&mut runtime, flags, phase),
            Self::Compiled(variant) => Jit::new(program, flags, variant)
                .and_then(|mut jit| jit.run(&mut runtime).inspect(|_| inspect(&jit)))
                .map_err(io::Error::other)?,
        };
        runtime.finish(result)
    }

    pub fn outcome(self, program: &Program, flags: &Flags) -> io::Result<Outcome> {
        self.outcome_and_inspect(program, flags, |_| ())
    }

    pub fn outcome_and_inspect(
        self,
        program: &Program,
        flags: &Flags,
        inspect: impl FnOnce(&Jit),
    ) -> io::Result<Outcome> {
        let mut output = Vec::new();
        let exception = self.run_and_inspect(program, flags, &mut output, inspect)?;
        Ok(Outcome {
            output: String::from_utf8(output).map_err(io::Error::other)?,
            exception: exception.map(|exception| exception.to_string()),
        })
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interpreter => f.write_str("the interpreter"),
            Self::Graph(phase) => write!(f, "the graph after {}", phase.name()),
            Self::Compiled(variant) => write!(f, "the code for {variant}"),
        }
    }
}

impl Outcome {
    /// The first thing that is not as expected.
    pub fn difference_from(&self, expected: &Self) -> Option<String> {
        (self != expected).then(|| {
            let differs = |(_, (found, expected)): &(usize, (String, String))| found != expected;
            match (1..).zip(self.events().zip(expected.events())).find(differs) {
                Some((line, (found, expected))) => {
                    format!("at line {line} of the output, expected {expected} but found {found}")
                }
                None => "the line ends of the output differ".to_owned(),
            }
        })
    }

    fn events(&self) -> impl Iterator<Item = String> {
        let end = self.exception.clone().unwrap_or("the end".to_owned());
        self.output.lines().map(|line| format!("{line:?}")).chain([end])
    }
}
