//! Embeds every architecture file beside the manifest, so that adding one takes no code.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=.");
    let mut paths = Vec::new();
    for entry in fs::read_dir(env::var("CARGO_MANIFEST_DIR")?)? {
        let path = entry?.path();
        let is_for_a_tool = ["Cargo.toml", ".clippy.toml"].iter().any(|name| path.ends_with(name));
        if path.extension().is_some_and(|it| it == "toml") && !is_for_a_tool {
            paths.push(path);
        }
    }
    paths.sort();
    let mut list = String::from("[");
    for path in paths {
        write!(list, "{:?},", fs::read_to_string(path)?)?;
    }
    list.push(']');
    fs::write(Path::new(&env::var("OUT_DIR")?).join("builtin.rs"), list)?;
    Ok(())
}
