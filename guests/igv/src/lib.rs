//! The phases of a compilation as a file for the Ideal Graph Visualizer, or as a page of our own.
//!
//! Both are made from [`guest_ir::dump`] alone, and show the same properties.

mod page;
mod properties;
mod xml;

pub use page::write_html;
pub use xml::write_xml;
