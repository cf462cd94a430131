//! Asks javac and java about many programs at once, through `Judge.java`.

use libtest_mimic::Failed;
use minijit::Outcome;
use std::path::Path;
use std::process::Command;

pub const JVM_OPTIONS: [&str; 5] = [
    "-Dfile.encoding=UTF-8",
    "-Xmx256m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
];

pub enum Verdict {
    /// With javac's first message.
    Refused(String),
    /// It has no `main`; or steps were counted, and it ran out of them or is unpredictable.
    Unfinished,
    Ran(Outcome),
}

/// `steps` limits each program's calls and iterations.
pub fn verdicts<'a>(
    sources: impl Iterator<Item = &'a str>,
    steps: Option<u32>,
) -> Result<Vec<Verdict>, Failed> {
    let folder = tempfile::tempdir()?;
    let mut names = Vec::new();
    for (index, source) in sources.enumerate() {
        names.push(index.to_string());
        std::fs::write(folder.path().join(&names[index]), source)?;
    }
    let ran = Command::new("java")
        .args(JVM_OPTIONS)
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judges/Judge.java"))
        .arg(steps.unwrap_or(0).to_string())
        .args(&names)
        .current_dir(&folder)
        .output()?;
    if !ran.status.success() {
        return Err(String::from_utf8_lossy(&ran.stderr).into());
    }
    let read = |name| {
        let text = std::fs::read_to_string(folder.path().join(format!("{name}.verdict")))?;
        let (end, rest) = text.split_once('\n').ok_or("a verdict has a first line")?;
        Ok(match end {
            "refused" => Verdict::Refused(rest.to_owned()),
            "unfinished" => Verdict::Unfinished,
            _ => Verdict::Ran(Outcome {
                output: rest.to_owned(),
                exception: (end != "ended").then(|| end.to_owned()),
            }),
        })
    };
    names.iter().map(read).collect()
}
