//! What is compiled into an interpreter: its version, its ABI and its built-in modules.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use zerocopy::little_endian::U32;

use super::binary::{Binary, Memory, POINTER_SIZE};
use super::variables::Variables;
use crate::config::python::PythonVersion;
use crate::interpreter::{Refusal, Series, cannot_bundle};
use crate::target::Target;

pub struct Interpreter {
    pub target: Target,
    pub executable: PathBuf,
    /// The file with CPython's code: the executable, or the libpython that it needs.
    pub core: Binary,
    /// Where the distribution keeps its own libraries.
    pub library_directories: Vec<PathBuf>,
    pub abi: Abi,
    pub version: PythonVersion,
    /// `sys.hexversion`, which also tells pre-releases apart.
    pub hex_version: u32,
    pub builtin_modules: Vec<String>,
}

impl Interpreter {
    pub fn open(executable: &Path, target: Target) -> Result<Self> {
        let unreadable = |error| cannot_bundle(executable, error, target);
        let program = Binary::open(executable, target)?;
        let library_directories = library_directories(&program, target).map_err(unreadable)?;
        let core = core_of(program, &library_directories, target).map_err(unreadable)?;

        let abi = Abi::of(&core).map_err(unreadable)?;
        let memory = core.memory().map_err(unreadable)?;
        let hex_version = hex_version(&memory).map_err(unreadable)?;
        let [major, minor, patch, _level] = hex_version.to_be_bytes();
        let version = PythonVersion::new(major.into(), minor.into(), patch.into());
        if let Some(refusal) = abi.refusal(version) {
            return Err(refusal.error(executable, target));
        }
        Ok(Self {
            target,
            executable: executable.to_owned(),
            library_directories,
            abi,
            version,
            hex_version,
            builtin_modules: builtin_modules(&memory).map_err(unreadable)?,
            core,
        })
    }

    pub fn series(&self) -> Series {
        Series {
            minor: self.version.minor,
            free_threaded: self.abi.is_free_threaded(),
        }
    }

    /// CPython does not export its table of suffixes, so this asks which possible ones it holds.
    pub fn extension_suffixes(&self, variables: &Variables) -> Vec<String> {
        let platform = &self.abi.platform;
        let mut suffixes = variables.versioned_suffixes();
        for stable_abi in ["abi3", "abi3t"] {
            suffixes.push(format!(".{stable_abi}-{platform}.so"));
            suffixes.push(format!(".{stable_abi}.so"));
        }
        suffixes.push(".so".to_owned());
        suffixes.retain(|suffix| self.core.strings().contains(suffix));
        suffixes
    }
}

fn library_directories(program: &Binary, target: Target) -> Result<Vec<PathBuf>> {
    let mut directories = program.search_path()?;
    // The executable is `PREFIX/bin/python3`.
    if let Some(prefix) = program.path.ancestors().nth(2) {
        directories.extend([prefix.join("lib"), prefix.join("lib64")]);
        directories.push(prefix.join(target.multiarch_directory()));
    }
    Ok(directories)
}

fn core_of(program: Binary, directories: &[PathBuf], target: Target) -> Result<Binary> {
    for library in program.libraries(directories)? {
        let name = library.file_name().unwrap_or_default();
        if name.as_encoded_bytes().starts_with(b"libpython3") {
            return Binary::open(&library, target);
        }
    }
    Ok(program)
}

/// Reads `Py_Version`, which is `PY_VERSION_HEX`. The headers may not be installed.
fn hex_version(memory: &Memory) -> Result<u32> {
    let hex: U32 = memory.read(memory.address_of("Py_Version")?)?;
    Ok(hex.get())
}

/// `PyImport_Inittab` points at pairs of a name and a function, up to one with no name.
fn builtin_modules(memory: &Memory) -> Result<Vec<String>> {
    let mut entry = memory.pointer(memory.address_of("PyImport_Inittab")?)?;
    let mut modules = Vec::new();
    loop {
        let name = memory.pointer(entry)?;
        if name == 0 {
            modules.sort();
            return Ok(modules);
        }
        modules.push(memory.string(name)?.to_owned());
        entry += 2 * POINTER_SIZE;
    }
}

/// What the suffix of extension modules says of a build: `.cpython-313t-x86_64-linux-gnu.so`.
pub struct Abi {
    /// `sys.abiflags`: `t` for a free-threaded build, and `d` for a debug build.
    pub flags: String,
    /// Such as `x86_64-linux-gnu`. It is empty where `configure` could not tell.
    pub platform: String,
}

impl Abi {
    const SUFFIX_START: &str = ".cpython-3";

    fn of(core: &Binary) -> Result<Self> {
        let strings = core.strings().starting_with(Self::SUFFIX_START);
        // A debug build also accepts the modules of a build without its flag.
        let found = strings
            .into_iter()
            .filter_map(Self::parse)
            .max_by_key(|abi| abi.flags.len());
        found.with_context(|| format!("`{}` holds no CPython", core.path.display()))
    }

    fn parse(suffix: &str) -> Option<Self> {
        let tag = suffix
            .strip_prefix(Self::SUFFIX_START)?
            .strip_suffix(".so")?;
        let tag = tag.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let (flags, platform) = tag.split_once('-').unwrap_or((tag, ""));
        Some(Self {
            flags: flags.to_owned(),
            platform: platform.to_owned(),
        })
    }

    fn is_free_threaded(&self) -> bool {
        self.flags.contains('t')
    }

    fn refusal(&self, version: PythonVersion) -> Option<Refusal> {
        if !version.is_supported() {
            Some(Refusal::Version(version.to_string()))
        } else if self.is_free_threaded() && version.minor < Series::OLDEST_FREE_THREADED {
            Some(Refusal::FreeThreaded(version))
        } else if self.platform.contains("musl") {
            Some(Refusal::Musl)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_suffix_gives_away_free_threading_and_musl() {
        let of_minor = |suffix, minor| {
            let version = PythonVersion::new(3, minor, 0);
            Abi::parse(suffix).unwrap().refusal(version)
        };
        let refusal = |suffix| of_minor(suffix, 13);
        assert!(of_minor(".cpython-314t-aarch64-linux-gnu.so", 14).is_none());
        assert!(refusal(".cpython-313d-x86_64-linux-gnu.so").is_none());
        assert!(refusal(".cpython-311.so").is_none());
        assert!(matches!(
            refusal(".cpython-313t-x86_64-linux-gnu.so"),
            Some(Refusal::FreeThreaded(_))
        ));
        assert!(matches!(
            refusal(".cpython-313-x86_64-linux-musl.so"),
            Some(Refusal::Musl)
        ));
    }
}
