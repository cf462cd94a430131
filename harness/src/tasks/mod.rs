//! Work on several threads.

mod cancel;
mod once;
mod pool;

pub use self::cancel::*;
pub use self::once::*;
pub use self::pool::*;
