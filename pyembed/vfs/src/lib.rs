//! Serves a bundle as a read-only tree under [`ROOT`](pyembed_format::ROOT), and loads its shared libraries.
//!
//! Linking this crate replaces libc's functions that take a path. They pass everything through until
//! [`mount`] is called. Those that POSIX allows in signal handlers neither lock, allocate nor panic.

mod contents;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[macro_use]
mod cpu;
mod cwd;
mod descriptor;
pub mod environment;
mod exec;
mod extract;
mod interpose;
mod loader;
mod metadata;
mod mount;
pub mod process;
#[doc(hidden)]
pub mod resolve;
mod route;
mod spelling;
mod system;

pub use contents::{read, read_chunk, read_into};
pub use descriptor::{identify, open};
pub use interpose::next_symbol;
#[doc(hidden)]
pub use loader::stub;
pub use mount::{Options, intact, mount, path_of};
pub use system::Errno;
