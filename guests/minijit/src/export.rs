//! Writing the phases of compiled methods to a file.

use anyhow::{Context, Result, ensure};
use guest_ir::dump::MethodDump;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    Igv,
    Html,
}

impl Export {
    pub fn write(
        self,
        path: &Path,
        title: &str,
        source: &str,
        methods: &[MethodDump],
    ) -> Result<()> {
        let name = path.display();
        // Two swapped arguments must not cost anyone a source file.
        ensure!(
            !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("java")),
            "{name}: error: a graph is not written over a Java file; name a .{} file",
            self.extension()
        );
        let mut bytes = Vec::new();
        match self {
            Self::Igv => guest_igv::write_xml(&mut bytes, methods),
            Self::Html => guest_igv::write_html(&mut bytes, title, source, methods),
        }
        .and_then(|()| std::fs::write(path, bytes))
        .with_context(|| format!("{name}: error: cannot write the graph"))
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Igv => "xml",
            Self::Html => "html",
        }
    }
}
