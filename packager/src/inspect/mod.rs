//! Says what a bundle holds and what it needs.

mod bill;
mod component;
mod contained;
mod copyleft;
mod display;
mod graph;
mod host;
mod inventory;
mod license_id;
pub mod licenses;
mod metadata;
mod packages;
pub mod sbom;
mod shipped;
mod sizes;
mod summary;

pub use self::summary::Summary;
