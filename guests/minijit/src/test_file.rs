//! A Java file that says in comments how it must behave.
//!
//! ```text
//! //flag: MaxHeapSize=1m          set for every run; any number of these
//! //no-jvm: uses WhiteBox         why `java` cannot judge it
//! //no-stress: too slow           why it is not also run with a collection at every safepoint
//! //out: 42                       one line of output, in order, anywhere in the file
//! //throws: java.lang.ArithmeticException
//! ```

use crate::Outcome;
use anyhow::Result;
use guest_flags::Flags;
use std::fmt::Write;

#[derive(Clone, Debug, Default)]
pub struct TestFile {
    pub flags: Flags,
    pub no_jvm: Option<String>,
    pub no_stress: Option<String>,
    pub expected: Outcome,
}

impl TestFile {
    pub fn parse(source: &str) -> Result<Self> {
        let mut file = Self::default();
        for line in source.lines() {
            let Some((key, value)) =
                line.split_once("//").and_then(|(_, comment)| comment.split_once(':'))
            else {
                continue;
            };
            let value = value.strip_prefix(' ').unwrap_or(value);
            match key {
                "flag" => file.flags.assign(value)?,
                "no-jvm" => file.no_jvm = Some(value.to_owned()),
                "no-stress" => file.no_stress = Some(value.to_owned()),
                "out" => writeln!(file.expected.output, "{value}")?,
                "throws" => file.expected.exception = Some(value.to_owned()),
                _ => {}
            }
        }
        Ok(file)
    }

    /// A program with the comments that make it a test.
    pub fn render(source: &str, flags: &Flags, expected: &Outcome) -> String {
        let mut text = String::new();
        for flag in Flags::ALL {
            if let Some(value) =
                flags.get(flag.name).filter(|&value| Some(value) != Flags::default().get(flag.name))
            {
                text += &format!("//flag: {}={value}\n", flag.name);
            }
        }
        text += source;
        for line in expected.output.lines() {
            text += &format!("//out: {line}\n");
        }
        if let Some(exception) = &expected.exception {
            text += &format!("//throws: {exception}\n");
        }
        text
    }
}
