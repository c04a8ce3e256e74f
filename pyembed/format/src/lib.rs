//! The bundle format, specified in `docs/format.md`.
//!
//! A [`Bundle`] is read in place: it allocates nothing, takes no lock and never panics on damaged
//! input, so it can be used before libc is loaded and inside signal handlers.

#![cfg_attr(not(feature = "write"), no_std)]
#![warn(missing_docs)]

mod bundle;
mod chunks;
#[cfg(feature = "decode")]
mod decode;
pub mod elf;
mod entry;
mod error;
pub mod glibc;
mod index;
mod layout;
mod path;
pub mod pattern;
pub mod pe;
mod settings;
pub mod units;
#[cfg(feature = "write")]
pub mod write;

pub use bundle::Bundle;
pub use chunks::ChunkSize;
#[cfg(feature = "decode")]
pub use decode::{WORKSPACE_SIZE, Workspace};
pub use entry::{Children, Entry};
pub use error::{Error, Result};
pub use layout::{Codec, Flags, Kind, PAGE_SIZE, VERSION};
#[cfg(feature = "write")]
pub use path::BundlePathBuf;
pub use path::{BundlePath, ROOT};
pub use settings::{Command, Files, Glibc, List, Overlay, Settings, Start, Variable};
