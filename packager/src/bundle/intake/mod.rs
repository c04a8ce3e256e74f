//! Brings files from the disk into a tree, for any phase: they are listed, sifted, and then read.

mod listing;
mod relocate;
mod sysconfig;
mod walk;

pub use self::listing::{Listed, Listing, Source, read, read_unless_excluded};
pub use self::relocate::{Relocation, is_shared_prefix};
pub use self::walk::{Skip, Walk};
