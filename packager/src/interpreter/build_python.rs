//! The interpreter that a build runs: to compile bytecode, and for uv and pip.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::compilers;
use super::likeness::Likeness;
use super::refusal::{LOCATION_HINT, Refusal};
use crate::cache::{self, Cache};
use crate::config::python::{PythonVersion, RequestedVersion};
use crate::host;
use crate::report::hinted;
use crate::snapshot::Key;
use crate::target::Target;
use crate::{process, sniff};

const PROBE: &str = include_str!("../../python/probe.py");

/// A base interpreter for this machine, as `python/probe.py` describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildPython {
    implementation: String,
    version: PythonVersion,
    hex_version: u32,
    free_threaded: bool,
    executable: PathBuf,
    prefix: PathBuf,
    stdlib: PathBuf,
    /// The commands that built it, by the names of their variables, such as `CC`.
    tools: BTreeMap<String, String>,
    unlabelled_versions: BTreeMap<String, String>,
    /// `sys.version`, which tells builds apart.
    pub build: String,
    pub release: Release,
}

/// What is the same for every build of one CPython release, and so holds for the bundled one too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Release {
    pub cache_tag: String,
    pub bytecode_magic: Vec<u8>,
    /// A Python literal that describes the built-ins which `site` adds.
    pub site_builtins: String,
}

/// What an installation's files do not show. A build must work without it.
pub struct KnownOnlyByRunning<'a> {
    /// For an interpreter that was copied out of its prefix, and finds it by a compiled-in path.
    pub prefix: &'a Path,
    /// The versions of SQLite, mpdecimal and zstd, by the names of their modules.
    pub library_versions: &'a BTreeMap<String, String>,
}

impl BuildPython {
    /// The base interpreter behind `path`, which may be a link, a shim or a virtual environment's.
    pub fn behind(path: &Path, cache: &Cache) -> Result<Self> {
        // A version manager's shim may be a link that goes by the name it is called by.
        let real = host::real_path(path)?;
        let name = real.file_name().unwrap_or_default();
        let is_interpreter =
            name.as_encoded_bytes().starts_with(b"py") && Target::of_file(&real).is_some();
        let program = if is_interpreter { &real } else { path };

        let mut python = probe_or_recall(program, cache)?;
        if python.executable != program {
            python = probe_or_recall(&python.executable, cache)?;
        }
        match python.refusal() {
            Some(refusal) => Err(refusal.error(path, Target::HOST)),
            None => Ok(python),
        }
    }

    pub fn path(&self) -> &Path {
        &self.executable
    }

    pub fn command(&self) -> Command {
        process::command(&self.executable)
    }

    /// The variables that let source packages compile with this machine's tools.
    pub fn compiler_environment(&self) -> BTreeMap<&'static str, String> {
        compilers::environment(&self.tools)
    }

    /// Where an installation without pip may keep its wheel.
    pub fn pip_wheel_directories(&self) -> [PathBuf; 2] {
        [
            self.stdlib.join("ensurepip/_bundled"),
            self.prefix.join("share/python-wheels"),
        ]
    }

    pub fn likeness(&self) -> Likeness {
        Likeness {
            version: self.version,
            hex_version: self.hex_version,
            free_threaded: self.free_threaded,
        }
    }

    #[cfg(test)]
    pub fn posing_as(&self, likeness: Likeness) -> Self {
        Self {
            version: likeness.version,
            hex_version: likeness.hex_version,
            free_threaded: likeness.free_threaded,
            ..self.clone()
        }
    }

    /// `None` unless `interpreter` is this very one.
    pub fn knowledge_of(&self, interpreter: &Path) -> Option<KnownOnlyByRunning<'_>> {
        (interpreter == self.executable).then_some(KnownOnlyByRunning {
            prefix: &self.prefix,
            library_versions: &self.unlabelled_versions,
        })
    }

    fn refusal(&self) -> Option<Refusal> {
        if self.implementation != "cpython" {
            Some(Refusal::Implementation(self.implementation.clone()))
        } else if !self.version.is_supported() {
            Some(Refusal::Version(self.version.to_string()))
        } else {
            None
        }
    }
}

fn probe_or_recall(program: &Path, cache: &Cache) -> Result<BuildPython> {
    let key = Key::default()
        .add(PROBE)
        .add_path(program)
        .add_identity(&fs_err::metadata(program)?)
        .finish();
    let record = cache.directory("probes")?.join(key);
    if let Some(python) = cache::read_record::<BuildPython>(&record)
        && python.stdlib.is_dir()
    {
        return Ok(python);
    }
    let python = probe(program)?;
    // What a shim starts depends on more than the shim's own file.
    if python.executable == program {
        cache::write_record(&record, &python)?;
    }
    Ok(python)
}

fn probe(program: &Path) -> Result<BuildPython> {
    // A program that may be run but not read gets its chance, and running it reports any fault.
    if let Ok(head) = sniff::head(program)
        && let Some(refusal) = Refusal::by_header(&head, Target::HOST)
    {
        return Err(refusal.error(program, Target::HOST));
    }
    let finished = process::run(process::command(program).args(["-I", "-S", "-B", "-c", PROBE]))
        .map_err(|error| hinted(format!("{error:#}"), LOCATION_HINT))?;
    // A shim may print lines of its own first.
    let answer = finished.stdout.lines().last().unwrap_or_default();
    // What the program says of its failure is of more use than where the JSON went wrong.
    serde_json::from_str(answer).map_err(|_| explain_failure(program, &finished.stderr))
}

fn explain_failure(program: &Path, stderr: &str) -> anyhow::Error {
    // Interpreters before 3.7 cannot run the probe.
    if let Some(version) = announced_version(program)
        && !version.is_supported()
    {
        return Refusal::Version(version.to_string()).error(program, Target::HOST);
    }
    let output = process::quote(stderr);
    let cause = format!("not a working Python: `{}`{output}", program.display());
    hinted(cause, LOCATION_HINT)
}

/// This only improves the message for an earlier failure, so its own failure is dropped.
fn announced_version(program: &Path) -> Option<RequestedVersion> {
    let finished = process::run(process::command(program).arg("-V")).ok()?;
    // Python 2 prints it on standard error.
    let banner = finished.stdout + &finished.stderr;
    RequestedVersion::parse(banner.strip_prefix("Python ")?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Tree;

    #[test]
    fn other_implementations_and_versions_are_refused() {
        let tree = Tree::new(&[]);
        let (_, python) = crate::python::for_tests(&tree.context());
        let reason = |python: BuildPython| {
            let refusal = python.refusal().unwrap();
            format!("{:#}", refusal.error(python.path(), Target::HOST))
        };
        let pypy = BuildPython {
            implementation: "pypy".into(),
            ..python.clone()
        };
        assert!(reason(pypy).contains("pypy, not CPython"));
        for (minor, patch, expected) in [(10, 4, "3.10.4"), (16, 0, "3.16.0")] {
            let other = BuildPython {
                version: PythonVersion::new(3, minor, patch),
                ..python.clone()
            };
            assert!(reason(other).contains(expected));
        }
    }
}
