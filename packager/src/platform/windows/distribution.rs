//! Learns the facts of a CPython for Windows from its files, without running it.
//!
//! python-build-standalone has python.org's layout. conda's differs in where DLLs, Tcl's scripts and
//! the licence are. A bundle has the former.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use object::Object as _;
use object::read::pe::{ExportTarget, PeFile64};
use pyembed_format::pe::LIBRARIES;

use super::{TARGET, conda, search};
use crate::config::python::PythonVersion;
use crate::host;
use crate::interpreter::{Facts, Likeness, Part, Refusal, TargetPython, cannot_bundle};
use crate::platform::needs::Library;
use crate::platform::strings::{OPENSSL_LABEL, Strings};

const STABLE_ABI: &str = "python3.dll";
const LICENSES: [&str; 2] = ["LICENSE.txt", "LICENSE_PYTHON.txt"];
const TCL_FOLDERS: [&str; 2] = ["tcl", "Library/lib"];
/// How the names start of Tcl's and Tk's scripts, and of the packages that come with them.
const TCL_NAMES: [&str; 6] = ["dde", "libtcl", "libtk", "reg", "tcl", "tk"];

pub fn likeness(interpreter: &Path) -> Result<Likeness> {
    Ok(Core::beside(interpreter)?.likeness)
}

pub fn read(interpreter: &Path) -> Result<TargetPython> {
    let core = Core::beside(interpreter)?;
    describe(core).map_err(|error| cannot_bundle(interpreter, error, TARGET))
}

fn describe(core: Core) -> Result<TargetPython> {
    let prefix = core.path.parent().unwrap_or(&core.path).to_owned();
    let stdlib = prefix.join("Lib");
    for needed in [stdlib.join("os.py"), prefix.join(STABLE_ABI)] {
        if !needed.is_file() {
            bail!("there is no `{}`", needed.display());
        }
    }
    let version = core.likeness.version;
    let description = prefix.with_file_name("PYTHON.json");
    Ok(TargetPython {
        target: TARGET,
        version,
        free_threaded: false,
        python_json: (prefix.ends_with("install") && description.is_file()).then_some(description),
        facts: Facts {
            parts: parts(&prefix)?,
            extension_suffixes: vec![
                format!(".cp3{}-win_amd64.pyd", version.minor),
                ".pyd".to_owned(),
            ],
            builtin_modules: core.builtin_modules,
            configured_prefix: prefix.clone(),
            packages: "Lib/site-packages".to_owned(),
            scripts: "Scripts".to_owned(),
            library_versions: BTreeMap::from([("_ssl".to_owned(), openssl_version(&prefix)?)]),
            stdlib,
            ..Facts::default()
        },
        executable: core.path,
        prefix,
    })
}

fn parts(prefix: &Path) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    let mut add = |source: PathBuf, path: String, module: Option<&str>| {
        parts.push(Part {
            source,
            path,
            module: module.map(str::to_owned),
        });
    };
    add(prefix.join(STABLE_ABI), STABLE_ABI.to_owned(), None);
    for license in LICENSES.map(|name| prefix.join(name)) {
        if license.is_file() {
            add(license, "Lib/LICENSE.txt".to_owned(), None);
        }
    }
    for source in host::children(&prefix.join(LIBRARIES))? {
        let name = host::file_name(&source);
        if name.ends_with(".pyd") {
            let path = format!("{LIBRARIES}/{name}");
            add(conda::unspoilt(prefix, &path)?, path, None);
        }
    }
    for folder in TCL_FOLDERS {
        for source in host::children(&prefix.join(folder))? {
            let name = host::file_name(&source);
            let has_scripts = source.is_dir() || name.ends_with(".zip");
            if has_scripts && TCL_NAMES.iter().any(|start| name.starts_with(start)) {
                add(source, format!("tcl/{name}"), Some("_tkinter"));
            }
        }
    }
    Ok(parts)
}

fn openssl_version(prefix: &Path) -> Result<Option<String>> {
    let mut names = ["libcrypto-3-x64.dll", "libcrypto-3.dll"].into_iter();
    let find = |name: &str| search::in_prefix(&Library::new(name.as_bytes()), prefix);
    let Some(path) = names.find_map(find) else {
        return Ok(None);
    };
    Ok(Strings(&fs_err::read(path)?).version_after(OPENSSL_LABEL))
}

/// `python313.dll`, which is all of the interpreter but its `main`.
struct Core {
    path: PathBuf,
    likeness: Likeness,
    builtin_modules: Vec<String>,
}

impl Core {
    fn beside(interpreter: &Path) -> Result<Self> {
        let core = Self::read(interpreter).map_err(|it| cannot_bundle(interpreter, it, TARGET))?;
        let version = core.likeness.version;
        if !version.is_supported() {
            return Err(Refusal::Version(version.to_string()).error(interpreter, TARGET));
        }
        Ok(core)
    }

    fn read(interpreter: &Path) -> Result<Self> {
        let is_core = |name: &str| {
            let minor = name.strip_prefix("python3")?.strip_suffix(".dll")?;
            minor.parse::<u32>().ok()
        };
        let folder = host::real_path(interpreter.with_file_name("."))?;
        let found = host::children(&folder)?
            .into_iter()
            .find(|path| is_core(&host::file_name(path)).is_some());
        let path = found.context(
            "there is no DLL such as `python313.dll` beside it, as with a virtual environment or a \
             free-threaded build",
        )?;
        let bytes = fs_err::read(&path)?;
        let memory = Memory(PeFile64::parse(&*bytes)?);
        let hex_version = u32::from_le_bytes(memory.read(memory.address_of("Py_Version")?)?);
        let [major, minor, patch, _level] = hex_version.to_be_bytes();
        Ok(Self {
            likeness: Likeness {
                version: PythonVersion::new(major.into(), minor.into(), patch.into()),
                hex_version,
                free_threaded: false,
            },
            builtin_modules: memory.builtin_modules()?,
            path,
        })
    }
}

/// A DLL's data as it would be at the address that it prefers.
struct Memory<'a>(PeFile64<'a>);

impl<'a> Memory<'a> {
    fn address_of(&self, name: &str) -> Result<u64> {
        let table = self.0.export_table()?.context("it exports nothing")?;
        for export in table.exports()? {
            if let (true, ExportTarget::Address(offset)) =
                (export.name == Some(name.as_bytes()), export.target)
            {
                return Ok(self.0.relative_address_base() + u64::from(offset));
            }
        }
        bail!("it does not export `{name}`, which CPython has since 3.11")
    }

    fn bytes_from(&self, address: u64) -> Result<&'a [u8]> {
        let offset = u32::try_from(address.wrapping_sub(self.0.relative_address_base()))?;
        let bytes = self.0.section_table().pe_data_at(self.0.data(), offset);
        bytes.with_context(|| format!("it has no data at {address:#x}"))
    }

    fn read<const N: usize>(&self, address: u64) -> Result<[u8; N]> {
        let bytes = self.bytes_from(address)?.first_chunk();
        Ok(*bytes.with_context(|| format!("its data ends early at {address:#x}"))?)
    }

    /// `PyImport_Inittab` points at pairs of a name and a function, up to one with no name.
    fn builtin_modules(&self) -> Result<Vec<String>> {
        let pointer = |address| self.read(address).map(u64::from_le_bytes);
        let mut entry = pointer(self.address_of("PyImport_Inittab")?)?;
        let mut modules = Vec::new();
        while let name @ 1.. = pointer(entry)? {
            let name = CStr::from_bytes_until_nul(self.bytes_from(name)?)?;
            modules.push(name.to_str()?.to_owned());
            entry += 2 * size_of::<u64>() as u64;
        }
        modules.sort();
        Ok(modules)
    }
}
