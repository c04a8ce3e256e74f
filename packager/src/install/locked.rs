//! Installs what a lock file has settled, and refuses a lock that is out of date.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::attempt::Attempt;
use super::packages::Packages;
use super::resolve::{self, Part};
use super::uv::{Export, Uv, manifest_options};
use super::{own, tools};
use crate::config::{Document, Requirements, Tool};
use crate::report::{Report, hinted};
use crate::{cache, process};

/// Returns uv's log.
pub fn install_uv_lock(attempt: &Attempt, lock: &Path) -> Result<String> {
    let uv = attempt.uv;
    let is_trusted = is_of_another_python(lock, uv)?;
    let mode = if is_trusted {
        Export::TrustLock
    } else {
        Export::CheckLock
    };
    let log = attempt.install_lock(&uv.export(mode)?)? + &install_project(attempt)?;
    if is_trusted {
        check_dependencies_are_met(attempt, lock)?;
    }
    Ok(log)
}

/// Returns uv's log.
pub fn install_standard_lock(attempt: &Attempt, lock: &Path) -> Result<String> {
    let log = attempt.install_lock(lock)? + &install_project(attempt)?;
    check_dependencies_are_met(attempt, lock)?;
    Ok(log)
}

/// Returns uv's log.
pub fn install_exported_lock(attempt: &Attempt, lock: &Path) -> Result<String> {
    let uv = attempt.uv;
    let requirements = &uv.app.requirements;
    let mut log = resolve::install(attempt, Part::Locked)?;
    if let Some(exported) = &requirements.exported
        && let Some(declared) = &exported.declared
    {
        let file = uv.scratch().join("declared.txt");
        fs_err::write(&file, declared)?;
        let wanted = ["--no-deps".into(), "-r".into(), file.into()];
        check_is_installed(attempt, &wanted, lock, Some(exported.tool))?;
    }
    // A `Pipfile` knows nothing of what the project beside it declares.
    let has_project = requirements.package.is_some() || requirements.manifest.is_some();
    let is_covered = requirements.has_project_in_files() || !has_project;
    if is_covered {
        log += &install_project(attempt)?;
    }
    if !is_covered || !requirements.specifiers.is_empty() {
        let rest = resolve::install(attempt, Part::Rest)?;
        let mut unlocked = changes(&rest, '+');
        unlocked.retain(|package| !package.contains("file://"));
        cache::write_json(&list_of_unlocked(attempt.packages), &unlocked)?;
        log += &rest;
    }
    Ok(log)
}

/// Beside the prefix, so that the warning does not end when the installation is reused.
fn list_of_unlocked(packages: &Packages) -> PathBuf {
    packages.prefix.with_file_name("unlocked.json")
}

pub fn warn_of_unlocked(packages: &Packages, requirements: &Requirements, report: &Report) {
    if let Some(lock) = &requirements.lock
        && let Some(unlocked) = cache::read_json::<Vec<String>>(&list_of_unlocked(packages))
        && !unlocked.is_empty()
    {
        report.warn(format_args!(
            "these were installed, though `{}` does not have them: `{}`",
            lock.path().display(),
            unlocked.join("`, `")
        ));
    }
}

/// A lock may or may not list the project itself. Returns uv's log.
fn install_project(attempt: &Attempt) -> Result<String> {
    let uv = attempt.uv;
    match uv.package_url() {
        Some(url)
            if own::find(
                attempt.packages,
                &uv.app.requirements,
                uv.distribution.target,
            )?
            .is_none() =>
        {
            let log = uv.run(attempt.command().arg("--no-deps").arg(url))?;
            attempt.name_real_project()?;
            Ok(format!("\n{log}"))
        }
        _ => Ok(String::new()),
    }
}

/// Whether uv would call `lock` stale merely for having been made with another Python. Where the
/// manifest has no `requires-python`, uv records that of the interpreter at hand.
fn is_of_another_python(lock: &Path, uv: &Uv) -> Result<bool> {
    if uv.app.requirements.requires_python.is_some() {
        return Ok(false);
    }
    let minor = uv.distribution.version.minor;
    let implied = format!("requires-python = \">=3.{minor}\"");
    let lock = Document::read(lock)?;
    Ok(!lock.text.lines().any(|line| line == implied))
}

/// For a lock that uv cannot check: it is stale if it leaves a dependency unmet.
fn check_dependencies_are_met(attempt: &Attempt, lock: &Path) -> Result<()> {
    let requirements = &attempt.uv.app.requirements;
    // A package is asked by name, since its dependencies may be known only from its wheel.
    let package = own::find(
        attempt.packages,
        requirements,
        attempt.uv.distribution.target,
    )?;
    let mut wanted = manifest_options(requirements, package.is_none());
    if let Some(package) = package {
        wanted.push((package.name + &requirements.selection.extras_suffix()).into());
    }
    if wanted.is_empty() {
        return Ok(());
    }
    check_is_installed(attempt, &wanted, lock, None)
}

fn check_is_installed(
    attempt: &Attempt,
    wanted: &[OsString],
    lock: &Path,
    tool: Option<Tool>,
) -> Result<()> {
    let mut command = attempt.uv.pip_install(&attempt.packages.prefix);
    command.args(["--dry-run", "--no-index", "--no-sources"]);
    let finished = process::run(command.args(wanted))?;
    let removed = changes(&finished.stderr, '-');
    // uv would fetch a branch or a directory again, though the lock has settled on one state of it.
    let is_fetched_again = |added: &&str| match added.split_once(" @ ") {
        Some((name, _)) => removed
            .iter()
            .any(|it| it.starts_with(&format!("{name}=="))),
        None => false,
    };
    if finished.succeeded && changes(&finished.stderr, '+').iter().all(is_fetched_again) {
        return Ok(());
    }
    let cause = format!(
        "the lock file does not satisfy the dependencies: `{}`{}",
        lock.display(),
        process::quote(&finished.stderr)
    );
    let hint = match tool {
        Some(tool) => tools::relock_hint(tool),
        None => "write it again with the tool that made it",
    };
    Err(hinted(cause, hint))
}

/// The packages that uv's log marks with `+` or `-`.
fn changes(log: &str, sign: char) -> Vec<&str> {
    let mark = format!(" {sign} ");
    log.lines()
        .filter_map(|line| line.strip_prefix(&mark))
        .collect()
}
