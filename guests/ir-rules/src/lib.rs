//! Rules that assert what the compiler made of a method, written as annotations in HotSpot's way:
//!
//! ```java
//! @Test
//! @IR(failOn = IRNode.LOAD, counts = {IRNode.STORE_F, "1"})
//! static void store() { field = 4.2f; }
//! ```
//!
//! There are three layers. [`parse`] turns annotations into entities, or into format errors. The
//! entities ([`TestMethod`] and what it holds) match themselves against a dump of the phases. The
//! results ([`MethodResult`]) mirror them, and [`FailureReport`] prints those.
//! A test may also have a [`Run`], which becomes a program for the caller to run.

mod comparison;
mod condition;
mod driver;
mod entities;
mod nodes;
mod parse;
mod report;
mod results;
mod run;
mod subject;

pub use condition::{Cpu, Environment};
pub use entities::TestMethod;
pub use parse::{FormatError, parse};
pub use report::FailureReport;
pub use results::MethodResult;
pub use run::Run;
pub use subject::Vocabulary;
