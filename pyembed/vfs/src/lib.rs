//! What the runtime needs from Linux: the bundle as a read-only tree under
//! [`ROOT`](pyembed_format::ROOT), its shared libraries, and facts about the process.
//!
//! Linking this crate replaces libc's functions that take a path. They pass everything through
//! until [`mount`] is called. Those that POSIX allows in signal handlers do not allocate, panic, or
//! wait for the thread that they interrupt.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[macro_use]
mod cpu;
#[macro_use]
mod hidden;

mod contents;
mod cwd;
mod date;
mod defaults;
mod descriptor;
pub mod environment;
mod exec;
pub mod image;
mod interpose;
pub mod library;
mod limits;
mod loader;
mod lock;
mod metadata;
mod mounted;
mod paths;
mod place;
mod privilege;
pub mod process;
mod quoting;
mod read_only;
mod refusal;
#[doc(hidden)]
pub mod resolve;
mod restarts;
mod route;
mod spelling;
mod start;
mod system;
mod trust;
mod virtual_environment;
mod writable;

pub use contents::{copy, read, read_chunks, read_into};
pub use cwd::inherit as inherit_directory;
pub use defaults::default_variables;
pub use exec::restore_bundled_path;
pub use hidden::next_symbol;
pub use interpose::hide_variables;
pub use loader::announce_python;
#[doc(hidden)]
pub use loader::stub;
pub use mounted::{Options, bundle};
pub use paths::{IS_READ_ONLY, SEPARATORS, intact, path_of, restore_files, root};
pub use privilege::is_privileged;
pub use read_only::refusal_of_update;
pub use resolve::Lookup;
pub use restarts::{Ancestor, ancestors};
pub use route::look_up;
pub use start::mount;
pub use system::{Errno, die, has_memory, populate};
