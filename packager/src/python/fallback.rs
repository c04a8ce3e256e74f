//! Where CPython comes from when python-build-standalone cannot supply it: conda-forge, else this machine.

use std::path::Path;

use anyhow::{Result, bail};

use super::{PythonRequest, Rejected, StaticLibrary, TargetPython};
use crate::cache::Entry;
use crate::config::python::{PATCH_LIMIT, SUPPORTED_MINORS};
use crate::report::hinted;
use crate::snapshot::Key;
use crate::{Context, process};

/// `reason` says why the default is not used.
pub fn obtain(
    request: &PythonRequest,
    minor: u32,
    reason: &str,
    rejected: &mut Rejected,
    context: &Context,
) -> Result<TargetPython> {
    let announce = |choice: &str| {
        context
            .report
            .note(format_args!("{reason}; using {choice}"))
    };
    match from_conda(request, minor, rejected, context) {
        Ok(Some(distribution)) => {
            announce(&format!("conda-forge's CPython 3.{minor}"));
            return Ok(distribution);
        }
        Ok(None) => {}
        Err(error) => context.report.warn(format_args!("{error:#}")),
    }
    let Some(distribution) = from_machine(request, minor, rejected, context) else {
        let (kind, hint) = if request.static_library {
            (
                " with one",
                "install micromamba or Debian's `libpython3-dev`, or set `PACKAGER_PYTHON`",
            )
        } else {
            (
                "",
                "name an interpreter or archive with `--python`, set `PACKAGER_PYTHON_MIRROR`, or install micromamba",
            )
        };
        return Err(hinted(
            format!("{reason}, and no CPython on `PATH`{kind} fits {request}"),
            hint,
        ));
    };
    if request.static_library {
        // Cargo would hide a note, and whichever Python is on `PATH` must not be linked unnoticed.
        context.report.warn(format_args!(
            "embedding {distribution}; set `PACKAGER_PYTHON` to choose one"
        ));
    } else {
        announce(&distribution.to_string());
    }
    Ok(distribution)
}

pub fn cached_conda(
    request: &PythonRequest,
    minor: u32,
    rejected: &mut Rejected,
    context: &Context,
) -> Result<Option<TargetPython>> {
    let directory = conda_entry(&conda_packages(request, minor), context)?.get(&context.report)?;
    Ok(directory.and_then(|directory| rejected.sift(directory, context)))
}

fn from_conda(
    request: &PythonRequest,
    minor: u32,
    rejected: &mut Rejected,
    context: &Context,
) -> Result<Option<TargetPython>> {
    let Some(program) = ["micromamba", "mamba", "conda"]
        .into_iter()
        .find_map(process::find)
    else {
        return cached_conda(request, minor, rejected, context);
    };
    let packages = conda_packages(request, minor);
    let directory = conda_entry(&packages, context)?.get_or_fill(&context.report, |directory| {
        create_environment(&program, &packages, directory, context)
    })?;
    Ok(rejected.sift(directory, context))
}

fn conda_entry<'a>(packages: &[String], context: &'a Context) -> Result<Entry<'a>> {
    context
        .cache
        .entry("conda", &Key::default().add(packages.join(" ")).finish())
}

pub fn conda_packages(request: &PythonRequest, minor: u32) -> Vec<String> {
    let python = match request
        .releases(minor)
        .iter()
        .map(|it| it.patch)
        .collect::<Vec<_>>()[..]
    {
        [0, .., PATCH_LIMIT] | [] => format!("python=3.{minor}"),
        [only] => format!("python=3.{minor}.{only}"),
        [first, .., last] => format!("python>=3.{minor}.{first},<=3.{minor}.{last}"),
    };
    [python]
        .into_iter()
        .chain(
            request
                .static_library
                .then(|| "libpython-static".to_owned()),
        )
        .collect()
}

fn create_environment(
    program: &Path,
    packages: &[String],
    directory: &Path,
    context: &Context,
) -> Result<()> {
    let _phase = context.report.phase("Installing Python from conda-forge");
    let mut command = process::command(program);
    // Hard links would let damage to this copy spread to conda's own cache, from which it is repaired.
    command.args([
        "create",
        "--yes",
        "--quiet",
        "--copy",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
    ]);
    command
        .arg(directory.join("python"))
        .args(packages)
        .args(context.offline.then_some("--offline"));
    let finished = process::run(&mut command)?;
    if !finished.succeeded {
        let output = process::quote(if finished.stderr.is_empty() {
            &finished.stdout
        } else {
            &finished.stderr
        });
        bail!(
            "`{}` could not install `{}`:{output}",
            program.display(),
            packages.join(" ")
        );
    }
    Ok(())
}

fn from_machine(
    request: &PythonRequest,
    minor: u32,
    rejected: &Rejected,
    context: &Context,
) -> Option<TargetPython> {
    let others = SUPPORTED_MINORS
        .rev()
        .filter(|&other| other != minor && !request.releases(other).is_empty());
    let names = [format!("python3.{minor}"), "python3".to_owned()]
        .into_iter()
        .chain(others.map(|it| format!("python3.{it}")));
    names
        .flat_map(process::find_all)
        .filter_map(|path| TargetPython::of_interpreter(&path, context).ok())
        .filter(|distribution| request.accepts(distribution.version) && !rejected.has(distribution))
        .find(|distribution| !request.static_library || StaticLibrary::of(distribution).is_ok())
}
