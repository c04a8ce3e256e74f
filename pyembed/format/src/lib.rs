//! The bundle format, specified in `docs/format.md`.
//!
//! A [`Bundle`] is read in place: it allocates nothing, takes no lock and never panics on damaged input,
//! so it can be used before libc is loaded and inside signal handlers.

#![cfg_attr(not(feature = "write"), no_std)]
#![warn(missing_docs)]

mod bundle;
mod chunks;
#[cfg(feature = "decode")]
mod decode;
pub mod elf;
mod entry;
mod layout;
mod path;
pub mod raw_settings;
mod settings;
#[cfg(feature = "write")]
pub mod write;

pub use bundle::Bundle;
pub use chunks::ChunkSize;
#[cfg(feature = "decode")]
pub use decode::{WORKSPACE_SIZE, Workspace};
pub use entry::{Children, Entry};
pub use layout::{Codec, Flags, Kind, PAGE_SIZE, VERSION};
pub use path::BundlePath;
#[cfg(feature = "write")]
pub use path::BundlePathBuf;
pub use settings::{List, Overlay, Settings, Start};

/// Where a running bundle's files appear. Nothing is on disk there.
pub const ROOT: &str = "/__bundle__";

/// Why a bundle cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes do not start with a bundle's header.
    #[error("it is not a bundle, or its header is damaged")]
    NotABundle,
    /// The bundle was written in a later version of the format.
    #[error("its format version is unknown to this reader")]
    UnknownVersion(u32),
    /// There are fewer bytes than the header promises.
    #[error("it is truncated")]
    Truncated,
    /// The named part fails its checksum or points outside the bundle.
    #[error("its {0} is damaged")]
    Damaged(&'static str),
}

/// The result of reading a bundle.
pub type Result<T> = core::result::Result<T, Error>;
