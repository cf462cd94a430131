//! `minijit run`.

use crate::Input;
use crate::graphs::Graphs;
use crate::target::Target;
use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use guest_ir::dump::{Level, Phase};
use guest_jit::Jit;
use minijit::Engine;
use std::io::Write;
use std::process::ExitCode;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    input: Input,
    /// Use the interpreter
    #[arg(long)]
    interpret: bool,
    /// Execute the graphs as they are after this phase
    #[arg(long, value_name = "PHASE", conflicts_with = "interpret", ignore_case = true, value_parser = ideal_phase())]
    after: Option<Phase>,
    /// List the machine code before running the program
    #[arg(long)]
    print_assembly: bool,
    /// After the run, count on standard error the methods compiled, calls patched and blobs moved
    #[arg(long, conflicts_with_all = ["interpret", "after"])]
    print_code_cache: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    graphs: Graphs,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let (program, flags) = self.input.load()?;
        let file = self.input.file.display();
        if program.main.is_none() {
            bail!("{file}: error: no top-level class has a `public static void main(String[])`");
        }
        self.graphs.write(&self.input.file, &program, &flags, self.target.variant())?;
        if self.print_assembly {
            let listing = guest_jit::compile(&program, &flags, self.target.variant())
                .and_then(|code| code.listing())
                .with_context(|| format!("{file}: error: cannot compile the program"))?;
            std::io::stdout().write_all(listing.as_bytes())?;
        }
        let engine = match self.after {
            _ if self.interpret => Engine::Interpreter,
            Some(phase) => Engine::Graph(phase),
            None => Engine::best(),
        };
        if self.print_code_cache && !matches!(engine, Engine::Compiled(_)) {
            bail!(
                "error: --print-code-cache needs an s390x or ppc64le machine; run minijit with `cargo xtask run`"
            );
        }
        let report = |jit: &Jit| {
            if self.print_code_cache {
                eprintln!("{}", jit.statistics());
            }
        };
        let exception = (engine.run_and_inspect(&program, &flags, &mut std::io::stdout(), report))
            .with_context(|| format!("{file}: error: cannot run the program"))?;
        Ok(exception.map_or(ExitCode::SUCCESS, |exception| {
            eprintln!("Exception in thread \"main\" {exception}");
            ExitCode::FAILURE
        }))
    }
}

fn ideal_phase() -> impl TypedValueParser<Value = Phase> {
    let phases = || Phase::ALL.iter().copied().filter(|phase| phase.level() == Level::Ideal);
    PossibleValuesParser::new(phases().map(Phase::name)).map(move |name| {
        let phase = phases().find(|phase| phase.name().eq_ignore_ascii_case(&name));
        phase.expect("clap accepts only these names")
    })
}
