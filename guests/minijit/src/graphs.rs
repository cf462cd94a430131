//! `--igv` and `--graph-html`.

use anyhow::Result;
use clap::Args;
use guest_flags::Flags;
use guest_jit::Variant;
use guest_program::Program;
use minijit::{Compilation, Export};
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Graphs {
    /// Write every phase of every method for the Ideal Graph Visualizer
    #[arg(long, value_name = "FILE")]
    igv: Option<PathBuf>,
    /// Draw every phase of every method in one self-contained page
    #[arg(long, value_name = "FILE")]
    graph_html: Option<PathBuf>,
}

impl Graphs {
    pub fn write(
        &self,
        source: &Path,
        program: &Program,
        flags: &Flags,
        variant: Variant,
    ) -> Result<()> {
        if self.igv.is_none() && self.graph_html.is_none() {
            return Ok(());
        }
        let compilation = Compilation::new(source, program, flags, variant)?;
        for (export, path) in [(Export::Igv, &self.igv), (Export::Html, &self.graph_html)] {
            if let Some(path) = path {
                export.write(
                    path,
                    &compilation.title,
                    &compilation.source,
                    &compilation.methods,
                )?;
            }
        }
        Ok(())
    }
}
