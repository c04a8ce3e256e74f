//! Where CPython comes from without python-build-standalone: conda-forge, else this machine.

use std::fmt;
use std::path::Path;

use anyhow::{Result, bail};

use super::locate::Pythons;
use super::search::Search;
use super::static_library::StaticLibrary;
use crate::cache::Entry;
use crate::config::python::{PATCH_LIMIT, PythonRequest, SUPPORTED_MINORS};
use crate::report::hinted;
use crate::snapshot::Key;
use crate::{env, host, process};

const CONDA_PROGRAMS: [&str; 3] = ["micromamba", "mamba", "conda"];

/// Prefers CPython 3.`minor`. `reason` says why the default is not used.
pub fn obtain(search: &mut Search, minor: u32, reason: &str) -> Result<Pythons> {
    let report = &search.context.report;
    match from_conda(search, minor) {
        Ok(Some(found)) => {
            let series = search.series(minor);
            search.announce(format_args!(
                "{reason}; using conda-forge's CPython {series}"
            ));
            return Ok(found);
        }
        Ok(None) => {}
        Err(error) if search.is_for_twin => report.detail(format_args!("{error:#}")),
        Err(error) => report.warn(format_args!("{error:#}")),
    }

    let Some(found) = from_machine(search, minor) else {
        return Err(NoneFits(none_fits(search, reason)).into());
    };
    if search.request.static_library {
        // Cargo would hide a note, and whichever Python is on `PATH` must not be linked unnoticed.
        report.warn(format_args!(
            "embedding {}; set `PACKAGER_PYTHON` to choose one",
            found.bundled
        ));
    } else {
        search.announce(format_args!("{reason}; using {}", found.bundled));
    }
    Ok(found)
}

/// Every source has been tried.
#[derive(Debug)]
pub struct NoneFits(anyhow::Error);

impl fmt::Display for NoneFits {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#}", self.0)
    }
}

impl std::error::Error for NoneFits {}

fn none_fits(search: &Search, reason: &str) -> anyhow::Error {
    let request = search.request;
    if !search.target.is_build_machine() {
        let (target, option) = (search.target.description(), request.option());
        hinted(
            format!("{reason}, and no other CPython for {target} fits {request}"),
            format!(
                "name a prefix or an archive for {target} with `{option}`, or install micromamba"
            ),
        )
    } else if request.static_library {
        hinted(
            format!("{reason}, and no CPython on `PATH` with one fits {request}"),
            "install micromamba or Debian's `libpython3-dev`, or set `PACKAGER_PYTHON`",
        )
    } else {
        hinted(
            format!("{reason}, and no CPython on `PATH` fits {request}"),
            "name an interpreter or archive with `--python`, set `PACKAGER_PYTHON_MIRROR`, \
            or install micromamba",
        )
    }
}

/// The environment that an earlier build made from conda-forge.
pub fn cached_conda(search: &mut Search, minor: u32) -> Result<Option<Pythons>> {
    let packages = conda_packages(search.request, minor);
    let cached = conda_entry(search, &packages)?.get(&search.context.report)?;
    Ok(cached.and_then(|directory| search.try_directory(directory)))
}

fn from_conda(search: &mut Search, minor: u32) -> Result<Option<Pythons>> {
    let Some(conda) = CONDA_PROGRAMS.into_iter().find_map(process::find) else {
        return cached_conda(search, minor);
    };
    let packages = conda_packages(search.request, minor);
    let create = |directory: &Path| create_environment(search, &conda, &packages, directory);
    let directory = conda_entry(search, &packages)?.get_or_fill(&search.context.report, create)?;
    Ok(search.try_directory(directory))
}

fn conda_entry<'a>(search: &Search<'a>, packages: &[String]) -> Result<Entry<'a>> {
    let mut key = Key::default();
    key.add(packages.join(" "));
    if !search.target.is_build_machine() {
        key.add(search.target.conda_subdirectory());
    }
    search.context.cache.entry("conda", &key.finish())
}

pub fn conda_packages(request: &PythonRequest, minor: u32) -> Vec<String> {
    let python = match request.releases(minor).as_slice() {
        [only] => format!("python={only}"),
        [first, .., last] if first.patch > 0 || last.patch < PATCH_LIMIT => {
            format!("python>={first},<={last}")
        }
        _ => format!("python=3.{minor}"),
    };
    let mut packages = vec![python];
    if request.free_threaded {
        packages.push(format!("python_abi=3.{minor}=*_cp3{minor}t"));
    }
    if request.static_library {
        packages.push("libpython-static".to_owned());
    }
    packages
}

fn create_environment(
    search: &Search,
    conda: &Path,
    packages: &[String],
    directory: &Path,
) -> Result<()> {
    let context = search.context;
    let _phase = context.report.phase("Installing Python from conda-forge");
    let mut command = process::command(conda);
    command.env(env::CONDA_SUBDIR.0, search.target.conda_subdirectory());
    // With hard links, damage to this copy would spread to conda's own cache, which repairs it.
    command.args(["create", "--yes", "--quiet", "--copy"]);
    command.args(["--override-channels", "--channel", "conda-forge"]);
    command.arg("--prefix").arg(directory.join("python"));
    command.args(packages);
    if context.offline {
        command.arg("--offline");
    }

    let finished = process::run(&mut command)?;
    if finished.succeeded {
        return Ok(());
    }
    let output = if finished.stderr.is_empty() {
        finished.stdout
    } else {
        finished.stderr
    };
    bail!(
        "`{}` could not install `{}`:{}",
        conda.display(),
        packages.join(" "),
        process::quote(&output)
    )
}

fn from_machine(search: &Search, minor: u32) -> Option<Pythons> {
    if !search.target.is_build_machine() {
        return None;
    }
    let name_of = |minor| format!("python{}", search.series(minor));
    let mut names = vec![name_of(minor), host::PYTHON.to_owned()];
    for other in SUPPORTED_MINORS.rev() {
        if other != minor && !search.request.releases(other).is_empty() {
            names.push(name_of(other));
        }
    }
    for path in names.iter().flat_map(process::find_all) {
        // `PATH` often has some that do not work, such as pyenv's shims for inactive versions.
        if let Ok(found) = Pythons::of_interpreter(&path, search.target, search.context)
            && is_suitable(search, &found)
        {
            return Some(found);
        }
    }
    None
}

fn is_suitable(search: &Search, found: &Pythons) -> bool {
    if !search.request.accepts(found.bundled.version) || search.has_rejected(found) {
        return false;
    }
    if found.bundled.free_threaded != search.request.free_threaded {
        return false;
    }
    // If none has a static library, the final error says so.
    !search.request.static_library || StaticLibrary::of(&found.bundled).is_ok()
}
