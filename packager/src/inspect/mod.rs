//! Says what a bundle holds and what it needs.

mod components;
mod copyleft;
mod display;
mod host;
pub mod licenses;
mod metadata;
pub mod sbom;
mod sizes;
mod summary;

pub use self::summary::Summary;
