//! Turns the app, its installed requirements and the distribution into a bundle.
//!
//! `phases` runs the five phases, each of which is the folder of its name.

mod blob;
mod collect;
mod compile;
mod databases;
mod draft;
mod embedded;
#[cfg(feature = "cli")]
mod executable;
mod file;
mod intake;
mod job;
mod layout;
#[cfg(feature = "cli")]
mod library;
mod link;
mod literals;
mod objects;
mod pack;
mod phases;
mod record;
mod select;
#[cfg(test)]
mod tests;
mod tree;
mod writable;

pub use self::embedded::{relocated_archive, write_embedded};
pub use self::job::Inputs;
#[cfg(feature = "cli")]
pub use self::{
    blob::map_file,
    draft::replace_file,
    executable::write_executable,
    layout::normalize,
    library::write_library,
    link::{CARRIED_DIRECTORY, CARRIED_INVENTORY_PATH},
    link::{INVENTORY_PATH, Project, RECORD_PATH, RUNTIME_INVENTORY_PATH, Record, Wanted, purl},
    record::path_field,
};
