//! Serves a bundle as a read-only tree under [`ROOT`](pyembed_format::ROOT), and loads its shared libraries.
//!
//! Linking this crate replaces libc's functions that take a path. They pass everything through until
//! [`mount`] is called. Those that POSIX allows in signal handlers do not allocate, panic, or wait for the thread that they interrupt.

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
mod limits;
mod loader;
mod lock;
mod metadata;
mod mount;
mod privilege;
pub mod process;
#[doc(hidden)]
pub mod resolve;
mod route;
mod spelling;
mod system;
mod trust;

pub use contents::{read, read_chunks, read_into};
pub use descriptor::{identify, open};
pub use interpose::{hide_variables, next_symbol};
#[doc(hidden)]
pub use loader::stub;
pub use mount::{Options, intact, mount, path_of};
pub use privilege::is_privileged;
pub use system::{Errno, die, has_memory};
