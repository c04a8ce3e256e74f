//! The CPython that goes into the bundle, as its files describe it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::python::PythonVersion;
use crate::host;
use crate::report::hinted;
use crate::target::Target;

/// This is read and never run, since it need not be for the build machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetPython {
    pub target: Target,
    /// The base interpreter's file, behind any link, shim or virtual environment. For Windows it is
    /// the DLL.
    pub executable: PathBuf,
    pub prefix: PathBuf,
    pub version: PythonVersion,
    pub free_threaded: bool,
    /// The description that comes with a `full` archive of python-build-standalone.
    pub python_json: Option<PathBuf>,
    pub facts: Facts,
}

/// The releases of CPython that share their bytecode, their wheels and their directories' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Series {
    pub minor: u32,
    pub free_threaded: bool,
}

impl Series {
    /// The first whose free-threaded build the runtime supports.
    pub const OLDEST_FREE_THREADED: u32 = 14;

    /// What follows the version in names: `t` or nothing.
    pub fn suffix(self) -> &'static str {
        if self.free_threaded { "t" } else { "" }
    }
}

/// Such as `3.13` or `3.14t`.
impl fmt::Display for Series {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "3.{}{}", self.minor, self.suffix())
    }
}

/// How the distribution was built and laid out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub stdlib: PathBuf,
    /// What belongs to the standard library, but lies outside its directory.
    pub parts: Vec<Part>,
    /// In the order in which imports try them.
    pub extension_suffixes: Vec<String>,
    /// Sorted.
    pub builtin_modules: Vec<String>,
    /// The prefix that is compiled into the distribution, which may have been moved since.
    pub configured_prefix: PathBuf,
    /// Where packages belong, relative to the prefix.
    pub packages: String,
    /// Where their programs belong, relative to the prefix.
    pub scripts: String,
    /// The name of the directory in the standard library that has the files for linking.
    pub config_directory: String,
    /// The name of the directory in `include` that has the C headers.
    pub header_directory: String,
    /// The name that Debian gives to directories for this CPU, or empty.
    pub multiarch: String,
    /// The linker's options for what libpython and its built-in modules need.
    pub link_options: String,
    /// Whether it is from python-build-standalone, as downloaded or as uv installs it.
    pub is_standalone: bool,
    /// The version of the library behind a module, by the module's name, where it is known.
    pub library_versions: BTreeMap<String, Option<String>>,
    /// Where OpenSSL looks for certificates.
    pub ca_file: Option<PathBuf>,
    /// Where `zoneinfo` finds its data.
    pub time_zones: Option<PathBuf>,
    /// Where `ensurepip` finds pip, if not in its own directory.
    pub wheels: Option<PathBuf>,
    /// Where Tcl finds its scripts by an absolute path, and not just beside itself.
    pub tcl_library: Option<PathBuf>,
}

/// A file or a directory of the distribution.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub source: PathBuf,
    /// Where it goes, relative to the bundle's root.
    pub path: String,
    /// The module that it is data for, if it is of no use without that.
    pub module: Option<String>,
}

impl TargetPython {
    pub fn series(&self) -> Series {
        Series {
            minor: self.version.minor,
            free_threaded: self.free_threaded,
        }
    }

    /// Refuses an output that would replace part of the distribution.
    pub fn check_output(&self, output: &Path) -> Result<()> {
        // A path that leads to no file replaces none. Writing to it reports any other fault.
        let Ok(real) = host::real_path(output) else {
            return Ok(());
        };
        if real == self.executable || real.starts_with(&self.facts.stdlib) {
            let cause = format!(
                "the output would overwrite the Python being bundled: `{}`",
                output.display()
            );
            return Err(hinted(cause, "choose another path with `-o`"));
        }
        Ok(())
    }
}

impl fmt::Display for TargetPython {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let executable = self.executable.display();
        let (version, suffix) = (self.version, self.series().suffix());
        write!(formatter, "CPython {version}{suffix} at `{executable}`")
    }
}
