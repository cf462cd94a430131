//! Report files, `report` and `init`.

mod desk;
mod files;
mod merging;
mod nightly;
mod text;
