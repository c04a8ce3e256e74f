//! Why a bundle cannot be read.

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
