//! Obtains a glibc for a bundle to carry, and what else programs expect of a system that has one.

mod debian;
mod root;

use std::path::Path;

use anyhow::Result;

pub use self::debian::Package;
pub use self::root::Root;
use crate::Context;
use crate::host;
use crate::target::Target;

/// What one Debian package supplies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Glibc,
    Locale,
    Unwinder,
    CppLibrary,
    Atomics,
    Zlib,
    Expat,
    TimeZones,
    Certificates,
    /// The copyright file of the three parts that come from GCC.
    GccCopyright,
    /// The licences that Debian's copyright files only refer to.
    CommonLicenses,
}

impl Part {
    #[cfg(test)]
    const ALL: [Self; 11] = [
        Self::Glibc,
        Self::Locale,
        Self::Unwinder,
        Self::CppLibrary,
        Self::Atomics,
        Self::Zlib,
        Self::Expat,
        Self::TimeZones,
        Self::Certificates,
        Self::GccCopyright,
        Self::CommonLicenses,
    ];

    pub fn package_name(self) -> &'static str {
        match self {
            Self::Glibc => "libc6",
            Self::Locale => "libc-bin",
            Self::Unwinder => "libgcc-s1",
            Self::CppLibrary => "libstdc++6",
            Self::Atomics => "libatomic1",
            Self::Zlib => "zlib1g",
            Self::Expat => "libexpat1",
            Self::TimeZones => "tzdata",
            Self::Certificates => "ca-certificates",
            Self::GccCopyright => "gcc-12-base",
            Self::CommonLicenses => "base-files",
        }
    }

    fn pinned(self, target: Target) -> Result<Package> {
        let architecture = match self {
            Self::TimeZones | Self::Certificates | Self::GccCopyright | Self::CommonLicenses => {
                None
            }
            _ => Some(target.debian_architecture()),
        };
        Package::pinned(self.package_name(), architecture)
    }
}

/// Where the parts come from: the user's directory, or else the pinned packages.
pub struct Source<'a> {
    pub directory: Option<&'a Path>,
    pub target: Target,
    pub context: &'a Context,
}

/// Where a part is to be looked for. The user's directory may lack it.
pub struct Supply {
    pub root: Root,
    pub package: Option<Package>,
}

impl Source<'_> {
    pub fn get(&self, part: Part) -> Result<Supply> {
        let (directory, package) = match self.directory {
            Some(directory) => (directory.to_owned(), None),
            None => {
                let package = part.pinned(self.target)?;
                (package.unpacked(self.context)?, Some(package))
            }
        };
        let root = Root {
            directory: host::real_path(directory)?,
            target: self.target,
        };
        Ok(Supply { root, package })
    }
}
