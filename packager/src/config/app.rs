//! The result of reading the configuration.

use std::path::PathBuf;

use globset::GlobSet;

use super::applicability::Product;
use super::invocation::Invocation;
use super::patterns::Included;
use super::python::PythonRequest;
use super::requirements::Requirements;
use super::schema::{CarryGlibc, Compression, Files, Stdlib};
use super::start::Start;
use super::writable::Writable;
use crate::target::{GlibcVersion, Target};

/// The release that `carry-glibc` downloads.
pub const PINNED_GLIBC: GlibcVersion = GlibcVersion::new(2, 36);

/// What is yet to be taken from the app's own distribution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Open {
    pub start: bool,
    pub name: bool,
}

/// How the program appears on Windows.
#[derive(Debug)]
pub struct WindowsLook {
    pub icon: Option<PathBuf>,
    pub console: bool,
}

#[derive(Debug)]
pub struct App {
    pub name: String,
    pub version: Option<String>,
    /// The name of the `.dist-info` directory of the app's own project, once that is installed.
    pub distribution: Option<String>,
    pub open: Open,
    /// The absolute directory of the input.
    pub base: PathBuf,
    /// The input, then the requirements and lock files that were read.
    pub input_files: Vec<PathBuf>,
    pub start: Start,
    pub invocation: Invocation,
    /// Absolute directories.
    pub sources: Vec<PathBuf>,
    /// Matches paths among the sources.
    pub exclude: GlobSet,
    pub included_sources: Included,
    pub requirements: Requirements,
    pub python: PythonRequest,
    pub stdlib: Stdlib,
    /// Modules to keep in spite of `Stdlib::Used`.
    pub include: Vec<String>,
    pub compression: Compression,
    /// When the bundle places its files on disk.
    pub files: Files,
    /// Matches the files to place on disk as the bundle starts.
    pub extract: GlobSet,
    pub writable: Writable,
    /// Matches paths in the bundle, whatever they came from.
    pub bundle_exclude: GlobSet,
    /// Whether the bundle can act as a plain `python`.
    pub interpreter: bool,
    /// What to build for, unless the command line says. With none, it is the build machine.
    pub targets: Vec<Target>,
    /// The oldest glibc that the user wants the bundle to run on.
    pub glibc: Option<GlibcVersion>,
    pub carry_glibc: CarryGlibc,
    /// The absolute path of a system's root, whose glibc is carried in place of the pinned one.
    pub glibc_directory: Option<PathBuf>,
    pub lazy_imports: bool,
    pub eager_imports: Vec<String>,
    pub fast_exit: bool,
    /// Whether the bundle resumes from a start-up image.
    pub image: bool,
    pub windows: WindowsLook,
    pub product: Product,
    /// The absolute path of the output, once chosen. Writing it is no edit to the project.
    pub output: Option<PathBuf>,
}

impl App {
    /// The oldest glibc that wheels must suit, be it a host's or the one that will be downloaded.
    pub fn glibc_for_wheels(&self) -> Option<GlibcVersion> {
        if self.carry_glibc == CarryGlibc::Never || self.glibc_directory.is_some() {
            return self.glibc;
        }
        Some(self.glibc.unwrap_or(PINNED_GLIBC).min(PINNED_GLIBC))
    }
}
