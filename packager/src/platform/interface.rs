//! The questions that a build asks about native code, which each system answers in its own way.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};

use super::needs::{Library, Needs};
use crate::config::App;
use crate::interpreter::{BuildPython, Likeness, Series, TargetPython};
use crate::report::Report;

/// How many of a file's first bytes [`Platform::is_native`] needs.
pub const MAGIC_LENGTH: usize = 8;

pub trait Platform: Sync {
    // Reading a distribution, which is never run.

    /// Where a prefix may have its interpreter, the usual place first.
    fn interpreter_paths(&self) -> Vec<String>;

    /// Reads just enough to find the interpreter's twin, which the rest of the reading may need.
    fn likeness(&self, interpreter: &Path) -> Result<Likeness>;

    fn read_distribution(&self, interpreter: &Path, twin: &BuildPython) -> Result<TargetPython>;

    // Recognising native code.

    /// Whether a file that starts with these bytes is an executable or a library.
    fn is_native(&self, start: &[u8]) -> bool;

    /// The error says why the file cannot be loaded on the target.
    fn needs(&self, binary: &[u8]) -> Result<Needs, &'static str>;

    /// A loose test, which no library fails.
    fn may_name_library(&self, name: &[u8]) -> bool;

    /// How other files ask for the library whose file has this name.
    fn library_named(&self, file_name: &[u8]) -> Library {
        Library::new(file_name)
    }

    /// What a name claims by its `suffix`, which starts at its first dot. The interpreter imports
    /// native modules with the suffixes in `importable`.
    fn claim_of(&self, suffix: &str, importable: &[String]) -> Claim;

    /// Why a file that is named as a library cannot be loaded as one.
    fn fault_in_library(&self, contents: &[u8], is_from_wheel: bool) -> Option<&'static str>;

    // Finding libraries.

    /// Where a Python prefix keeps its native files.
    fn native_paths(&self, series: Series, stdlib: &BundlePath) -> NativePaths;

    /// Where the loader looks in the bundle, in order, for a library that a file in `directory`
    /// needs. The paths may contain `..`.
    fn places_in_bundle(
        &self,
        library: &Library,
        needs: &Needs,
        directory: &BundlePath,
    ) -> Vec<BundlePathBuf>;

    /// Finds a library for a file in `directory` of the distribution at `prefix`. The rest of the
    /// build machine is searched only if it is of the target's kind.
    fn find_for_distribution(
        &self,
        library: &Library,
        needs: &Needs,
        directory: &Path,
        prefix: &Path,
    ) -> Option<PathBuf>;

    /// Finds a library among the distribution's own, which stock Python prefers to the system's.
    fn find_in_prefix(&self, library: &Library, prefix: &Path) -> Option<PathBuf>;

    /// Whether this is CPython's own library, whose symbols the interpreter provides.
    fn is_python_library(&self, name: &[u8]) -> bool;

    /// Whether every host on which this library is of use has a copy of its own.
    fn is_left_to_hosts(&self, library: &Library) -> bool;

    /// Whether wheels count on the distribution for this library, even if some carry their own.
    fn is_shared_by_wheels(&self, _library: &Library) -> bool {
        false
    }

    // Relocation.

    /// A copy of a file, without what native code needs neither to run nor to be unwound.
    fn strip(&self, file: &[u8], names: Names) -> Vec<u8>;

    /// Makes the path in the first `length` bytes of `rest_of_binary` lead to the bundle's root,
    /// and moves nothing that other parts of the binary may point to.
    fn redirect_path(&self, rest_of_binary: &mut [u8], length: usize);

    // The app's files.

    /// Refuses paths that the target cannot hold.
    fn check_names(&self, _: &mut dyn Iterator<Item = &BundlePath>, _: &Report) -> Result<()> {
        Ok(())
    }

    /// The files that make up the console script of this name.
    fn script(&self, name: &[u8]) -> Script {
        Script {
            code: name.to_vec(),
            launcher: None,
        }
    }

    /// The contents of each [`Script::launcher`].
    fn script_launcher(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Python code that runs a bundled program with the app's arguments, and ends as that does.
    fn hand_over(&self, program: &BundlePath) -> String;

    // The executable.

    /// The library that the launcher loads first.
    fn runtime(&self) -> Runtime<'_>;

    /// Refuses an interpreter that the runtime could not be loaded into, where its file shows that.
    fn check_interpreter(&self, _interpreter: &[u8]) -> Result<()> {
        Ok(())
    }

    /// What comes before a bundle of this length in an executable.
    fn launcher(&self, app: &App, bundle_length: u64) -> Result<Vec<u8>>;

    /// Makes an executable of a file that holds the launcher and the bundle.
    fn finish_executable(&self, file: &File) -> Result<()>;

    /// Starts the interpreter of a finished executable once, on a machine of its own kind. None of
    /// the app runs.
    fn try_start(&self, _executable: &Path) -> Result<Trial> {
        Ok(Trial::Untried("it is for another system".to_owned()))
    }

    // The library for a host.

    /// The table of the functions that the runtime replaces, for the library's bundle.
    fn library_functions(&self) -> Result<Vec<u8>>;

    /// What makes a bundle of this length into a library whose file has this name.
    fn library(&self, name: &[u8], bundle_length: u64) -> Result<Enclosure>;
}

/// What a file's name says that it is.
#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    Nothing,
    /// A library or a native module for the target.
    Library,
    /// A native module for another Python or platform.
    ForeignModule,
}

/// Which functions keep their names when a file is stripped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    Exported,
    /// Also the others of CPython and its modules.
    AllOfPython,
}

pub struct NativePaths {
    pub interpreter: BundlePathBuf,
    /// The interpreter's other names.
    pub aliases: Vec<BundlePathBuf>,
    /// The directory that is searched for every library.
    pub libraries: BundlePathBuf,
    /// The directory of the native standard modules.
    pub modules: BundlePathBuf,
}

/// The names of a console script's files.
pub struct Script {
    pub code: Vec<u8>,
    /// The program that runs the code, where a script cannot name its interpreter.
    pub launcher: Option<Vec<u8>>,
}

pub struct Runtime<'a> {
    pub file_name: &'static str,
    pub contents: &'a [u8],
    /// A JSON list of the crates in it and in the launcher.
    #[allow(dead_code)]
    pub crates: &'static str,
}

/// What comes before and after a bundle in its file.
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub struct Enclosure {
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

/// How the trial start of an executable went.
#[derive(Debug, PartialEq, Eq)]
pub enum Trial {
    Started,
    /// The build machine would run no bundle, for this reason.
    Untried(String),
    Failed(String),
}
