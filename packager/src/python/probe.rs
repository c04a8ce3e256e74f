//! Asks an interpreter about itself, and refuses the kinds that cannot be bundled.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::LOCATION_HINT;
use crate::cache::{self, Cache};
use crate::config::python::RequestedVersion as Version;
use crate::process;
use crate::report::hinted;
use crate::snapshot::Key;
use crate::sniff::{head, is_elf};

const PROBE: &str = include_str!("../../python/probe.py");
const ELF_MAGIC: &[u8] = b"\x7fELF";
const ELF_MACHINE_X86_64: [u8; 2] = [62, 0];
const MUSL: &str = "it is built for musl, and bundles need glibc";

/// What `python/probe.py` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    pub implementation: String,
    pub(super) version: (u32, u32, u32),
    pub(super) executable: PathBuf,
    pub(super) prefix: PathBuf,
    pub stdlib: PathBuf,
    /// Such as `x86_64-pc-linux-gnu`.
    pub host: String,
    pub free_threaded: bool,
    pub(super) cache_tag: String,
    pub(super) bytecode_magic: Vec<u8>,
    pub extension_suffixes: Vec<String>,
    /// `sys.version`, which tells builds apart.
    pub(super) build: String,
    pub builtin_modules: Vec<String>,
    /// The prefix that is compiled into the distribution, which may have been moved since.
    pub configured_prefix: PathBuf,
    /// Where packages and their programs belong, relative to the prefix.
    pub packages: String,
    pub scripts: String,
    /// A Python literal that describes the built-ins which `site` adds.
    pub(super) site_builtins: String,
    /// The name of the directory in the standard library that has the files for linking.
    pub config_directory: String,
    /// The linker's options for what libpython and its built-in modules need.
    pub link_options: String,
    /// The commands that built it, by the names of their variables, such as `CC`.
    pub(super) tools: BTreeMap<String, String>,
    /// Whether it is from python-build-standalone, as downloaded or as uv installs it.
    pub is_standalone: bool,
    /// The version of the library behind a module, for the modules that tell.
    pub library_versions: BTreeMap<String, Option<String>>,
    /// Where OpenSSL, `zoneinfo` and Tcl look for their data.
    pub ca_file: Option<PathBuf>,
    pub time_zones: Option<PathBuf>,
    pub tcl_library: Option<PathBuf>,
}

/// The facts of the base interpreter behind `path`.
pub fn ask(path: &Path, cache: &Cache) -> Result<Facts> {
    // A version manager's shim may be a link that goes by the name it is called by.
    let real = fs_err::canonicalize(path)?;
    let is_interpreter = is_elf(&real)
        && real
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"));
    let program = if is_interpreter { &real } else { path };
    let mut facts = ask_directly(program, cache)?;
    if facts.executable != program {
        facts = ask_directly(&facts.executable, cache)?;
    }
    match refusal(&facts) {
        Some(reason) => Err(refuse(path, &reason)),
        None => Ok(facts),
    }
}

fn ask_directly(program: &Path, cache: &Cache) -> Result<Facts> {
    let key = Key::default()
        .add(PROBE)
        .add_path(program)
        .add_identity(&fs_err::metadata(program)?)
        .finish();
    let record = cache.directory("probes")?.join(key);
    if let Some(facts) = cache::read_record::<Facts>(&record).filter(|facts| facts.stdlib.is_dir())
    {
        return Ok(facts);
    }
    if let Some(reason) = refusal_by_header(&head(program)?) {
        return Err(refuse(program, reason));
    }
    let finished = process::run(process::command(program).args(["-I", "-S", "-B", "-c", PROBE]))
        .map_err(|error| hinted(format!("{error:#}"), LOCATION_HINT))?;
    let answer = finished
        .stdout
        .lines()
        .last()
        .and_then(|line| serde_json::from_str::<Facts>(line).ok());
    let Some(facts) = answer else {
        return Err(explain_failure(program, &finished.stderr));
    };
    // What a shim starts depends on more than the shim's own file.
    if facts.executable == program {
        cache::write_record(&record, &facts)?;
    }
    Ok(facts)
}

/// Interpreters before 3.7 cannot run the probe.
fn explain_failure(program: &Path, stderr: &str) -> anyhow::Error {
    let banner = process::run(process::command(program).arg("-V"))
        .map(|it| it.stdout + &it.stderr)
        .unwrap_or_default();
    match banner.strip_prefix("Python ").and_then(Version::parse) {
        Some(version) if !version.is_supported() => refuse(program, &unsupported(version)),
        _ => hinted(
            format!(
                "not a working Python: `{}`{}",
                program.display(),
                process::quote(stderr)
            ),
            LOCATION_HINT,
        ),
    }
}

fn refuse(path: &Path, reason: &str) -> anyhow::Error {
    hinted(
        format!("cannot bundle `{}`: {reason}", path.display()),
        "use an ordinary CPython 3.11 to 3.15 for x86-64 Linux with glibc, such as `--python 3.13`",
    )
}

fn unsupported(version: Version) -> String {
    format!("it is Python {version}, and only 3.11 to 3.15 are supported")
}

/// These would not even start here, with an error that explains nothing.
pub fn refusal_by_header(head: &[u8]) -> Option<&'static str> {
    if head.starts_with(b"MZ")
        || head.starts_with(b"\xcf\xfa\xed\xfe")
        || head.starts_with(b"\xca\xfe\xba\xbe")
    {
        Some("it is built for Windows or macOS")
    } else if !head.starts_with(ELF_MAGIC) {
        None
    } else if head.get(18..20) != Some(&ELF_MACHINE_X86_64) {
        Some("it is built for a CPU other than x86-64")
    } else {
        head.windows(8)
            .any(|window| window == b"ld-musl-")
            .then_some(MUSL)
    }
}

pub fn refusal(facts: &Facts) -> Option<String> {
    let (major, minor, patch) = facts.version;
    let version = Version {
        major,
        minor,
        patch: Some(patch),
    };
    if facts.implementation != "cpython" {
        Some(format!("it is {}, not CPython", facts.implementation))
    } else if !version.is_supported() {
        Some(unsupported(version))
    } else if facts.free_threaded {
        Some(
            "it is a free-threaded build, which lacks the stable ABI that the runtime uses"
                .to_owned(),
        )
    } else if facts.host.contains("musl") {
        Some(MUSL.to_owned())
    } else {
        None
    }
}
