//! The words that every stage shares: ids, statuses, results and the ways in which a run can end.

mod exit;
mod report;

pub use self::exit::{Cancelled, Code, Failure};
pub use self::report::*;
