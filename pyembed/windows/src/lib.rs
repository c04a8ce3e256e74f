//! What the runtime needs from Windows. This has the surface of `pyembed-vfs`.
//!
//! There is no virtual file system: the launcher has placed all but bytecode in the store. Paths
//! and arguments are passed as the bytes of an `OsStr`, which are UTF-8 but for lone surrogates.

#![cfg(windows)]

mod contents;
pub mod environment;
pub mod image;
pub mod launch;
mod mounted;
mod needless;
pub mod process;
mod restarts;

pub use contents::{Errno, for_each_part, read, read_into};
pub use environment::{default_variables, hide_variables};
pub use launch::restore_files;
pub use mounted::{IS_READ_ONLY, Lookup, Options, SEPARATORS};
pub use mounted::{bundle, intact, look_up, mount, path_of, root};
pub use needless::*;
pub use restarts::{Ancestor, ancestors};
