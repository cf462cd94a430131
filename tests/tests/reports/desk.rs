//! Made-up reports, and a workspace to keep them in.

use std::process::Command;

use serde_json::{Value, json};
use xarch_tests::{Fixture, Ran};

/// All that a format could take for its own syntax.
pub const HOSTILE: &str =
    "</script><img src=x onerror=alert(1)> ]]> &amp; a|b\\|c ``` *d* [e](f) @g \"'<!--";

pub fn desk() -> Fixture {
    Fixture::library("")
}

pub fn put(desk: &Fixture, name: &str, content: impl ToString) {
    desk.write(name, content.to_string());
}

pub fn get(desk: &Fixture, name: &str) -> String {
    std::fs::read_to_string(desk.path(name)).unwrap()
}

pub fn ran(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// A run on the given day of January, from each result's machine, name and status.
pub fn night(day: u32, results: &[(&str, &str, &str)]) -> Value {
    let mut ids: Vec<_> = results.iter().map(|(machine, ..)| machine).collect();
    ids.sort();
    ids.dedup();
    let machine = |id| {
        json!({ "id": id, "arch": id, "cpu": "", "mode": "user", "page_size": 4096,
                "qemu": "10.0.13", "rustc": "1.95.0" })
    };
    let result = |(machine, name, status): &(&str, &str, &str)| {
        json!({ "machine": machine, "package": "codec", "binary": "codec", "kind": "lib",
                "name": name, "status": status, "seconds": 0.002, "output": "" })
    };
    json!({
        "format": 1,
        "run": { "started": format!("2027-01-{day:02}T03:00:00Z"), "commit": "1a2b3c4",
                 "profile": "test", "features": [], "shard": null },
        "machines": Vec::from_iter(ids.into_iter().map(machine)),
        "results": Vec::from_iter(results.iter().map(result)),
    })
}

/// A failure with [`HOSTILE`] in every field that a user controls.
pub fn hostile_night() -> Value {
    let mut report = night(1, &[(HOSTILE, &format!("{HOSTILE}\x1b\n"), "failed")]);
    report["run"]["commit"] = HOSTILE.into();
    report["machines"][0]["qemu"] = HOSTILE.into();
    let result = &mut report["results"][0];
    for field in ["package", "reason", "rerun"] {
        result[field] = HOSTILE.into();
    }
    result["diagnosis"] = json!({ "cause": "unknown", "message": HOSTILE });
    result["output"] = format!("\x1b[31m{HOSTILE}\x1b[0m\n```\n\x1b]0;\0\u{ffff}end").into();
    report
}
