//! Reading and writing the JSON report.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};

use anyhow::{Context, bail, ensure};
use camino::Utf8Path;
use serde::Deserialize;

use crate::model::{FORMAT, Report};

const MOST_BYTES: u64 = 1 << 30;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, report)?;
    writeln!(out)
}

pub fn read(path: &Utf8Path) -> anyhow::Result<Report> {
    load(path).with_context(|| format!("cannot read the report {path}"))
}

fn load(path: &Utf8Path) -> anyhow::Result<Report> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    const TOO_LARGE: &str = "it is larger than the limit of 1 GiB";
    const NO_REPORT: &str = "it is not a whole report as `--json` writes it";

    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MOST_BYTES, TOO_LARGE);
    // A pipe has no length to look at first.
    let mut bytes = Vec::new();
    file.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, TOO_LARGE);
    let text = String::from_utf8(bytes).context("it is not UTF-8; save it as that")?;
    let text = text.trim_start_matches('\u{feff}');

    let Header { format } = serde_json::from_str(text).context(NO_REPORT)?;
    ensure!(
        format == FORMAT,
        "it has format {format}, and this xarch reads format {FORMAT}; use the xarch that wrote it"
    );
    let mut report: Report = serde_json::from_str(text).context(NO_REPORT)?;

    let modes: HashMap<_, _> = report.machines.iter().map(|it| (&it.id, it.mode)).collect();
    for result in &mut report.results {
        let Some(mode) = modes.get(&result.machine) else {
            bail!("it has results on {:?}, which its `machines` lacks", result.machine.0);
        };
        result.ran_in.get_or_insert(mode.first_place());
    }
    Ok(report)
}
