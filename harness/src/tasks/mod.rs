//! Work on several threads.

mod cancel;

pub use self::cancel::*;
