//! The build script that decides which of these tests a host can run.

use xarch_tests::{Fixture, Ran, write_program};

#[test]
fn a_tool_that_was_installed_later_is_noticed() {
    let fixture = Fixture::library("");
    fixture.write("build.rs", include_str!("../../build.rs"));
    fixture.write("src/main.rs", r#"fn main() { println!("{}", cfg!(has_make)) }"#);
    let path = format!("{}:{}", fixture.path("bin").display(), std::env::var("PATH").unwrap());
    for has_make in ["false", "true"] {
        write_program(&fixture.path("bin/make"), format!("#!/bin/sh\n{has_make}\n"));
        let output = fixture.program(env!("CARGO"), "run").env("PATH", &path).output();
        Ran::from(output.unwrap()).exits(0).closes_with(has_make);
    }
}
