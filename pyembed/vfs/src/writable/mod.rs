//! The paths that `writable` names, which live in the user's data directory.
//!
//! The outermost name on a path that a pattern matches is its *root*. A root is served from the
//! bundle until it is first changed. Then all of it is copied, and from there on it is an ordinary
//! file or directory on disk, so that locks, renames and removals are the kernel's own.
//!
//! Only `prepare` and `listing` allocate.

mod area;
mod copies;
mod listing;
mod path;
mod records;
mod search;

pub use area::{is_in_use, prepare};
pub use listing::{Listed, last_change, listing};
pub use path::{Intent, Located, Writable, is_outdated_bytecode};
pub use search::{Reached, search};
