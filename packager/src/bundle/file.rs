//! A file of the bundle: its contents, and what decides how it is treated.

use std::path::Path;
use std::sync::Arc;

use super::blob::Blob;

/// Whose a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Distribution,
    Package,
    App,
    /// Made by the build.
    Packager,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Source code included.
    Data,
    /// Compiled by this build.
    Bytecode,
    /// That of a standard module which no import statement leads to. It is compressed, as data is.
    SpareBytecode,
    /// An executable or a library.
    Native,
    /// A library of the carried glibc that not every start loads. It is compressed, as data is.
    SpareLibrary,
}

#[derive(Clone)]
pub struct File {
    pub origin: Origin,
    pub kind: Kind,
    /// Where it came from, unless the build wrote it.
    pub source: Option<Arc<Path>>,
    pub contents: Blob,
}

impl File {
    /// Data that the build has written for itself.
    pub fn generated(bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            origin: Origin::Packager,
            kind: Kind::Data,
            source: None,
            contents: Blob::in_memory(bytes.into()),
        }
    }

    pub fn is_native(&self) -> bool {
        self.kind == Kind::Native
    }
}
