//! The harness's top-level modules use each other one way.

use std::path::Path;

use walkdir::WalkDir;

/// Each may use only those before it.
const LAYERS: [&str; 19] = [
    "model", "tasks", "event", "config", "plan", "process", "project", "machine", "build", "suite",
    "discover", "run", "triage", "timing", "report", "init", "roles", "cli", "trials",
];

#[test]
fn no_module_uses_a_later_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let rank = |module: &str| LAYERS.iter().position(|layer| *layer == module);
    let mut uses = 0;
    for file in WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path()) {
        let relative = file.strip_prefix(&source).unwrap().with_extension("");
        let Some(module) = relative.iter().next().and_then(|name| name.to_str()) else {
            continue;
        };
        if file.extension().is_none_or(|end| end != "rs") || ["lib", "main"].contains(&module) {
            continue;
        }
        let own = rank(module).unwrap_or_else(|| panic!("`{module}` has no place in LAYERS"));
        let text = std::fs::read_to_string(&file).unwrap();
        let code: String =
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        // Only a path from the crate's root leads out of a module, unless it climbs there.
        let depth = relative.iter().filter(|name| *name != "mod").count();
        let climb = format!("use {}", "super::".repeat(depth));
        assert!(
            !text.lines().any(|line| line.starts_with(&climb)),
            "{} climbs to the root",
            file.display()
        );
        for (at, start) in code.match_indices("crate::") {
            let rest = &code[at + start.len()..];
            let path =
                rest.strip_prefix('{').map_or(rest, |group| group.split('}').next().unwrap());
            let mut words = path.split(|c: char| !c.is_alphanumeric() && c != '_');
            let named: Vec<&str> = if rest.starts_with('{') {
                words.collect()
            } else {
                words.next().into_iter().collect()
            };
            for used in named.into_iter().filter(|used| rank(used).is_some()) {
                assert!(rank(used) <= Some(own), "{} uses `{used}`", file.display());
                uses += 1;
            }
        }
    }
    assert!(uses > 100, "only {uses} uses were found");
}
