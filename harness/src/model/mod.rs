//! The words that every stage shares: ids, statuses, results and the ways in which a run can end.

mod exit;
mod ids;
mod report;
mod result;

pub use self::exit::*;
pub use self::ids::*;
pub use self::report::*;
pub use self::result::*;

/// These print as they are spelled in JSON.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}
display_as_serialized!(Mode, Place, Kind, Status, Cause, Stage);
