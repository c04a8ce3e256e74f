//! Installs what a lock file has settled, and refuses a lock that is out of date.

use std::path::Path;

use anyhow::Result;

use super::attempt::Attempt;
use super::local;
use super::uv::{Export, Uv};
use crate::config::{Document, file_url};
use crate::process;
use crate::report::hinted;

/// Returns uv's log.
pub fn install_uv_lock(attempt: &Attempt, lock: &Path) -> Result<String> {
    let uv = attempt.uv;
    if !is_of_another_python(lock, uv)? {
        return attempt.install_lock(&uv.export(Export::CheckLock)?);
    }
    let log = attempt.install_lock(&uv.export(Export::TrustLock)?)?;
    check_dependencies_are_met(attempt, lock)?;
    Ok(log)
}

/// Returns uv's log.
pub fn install_standard_lock(attempt: &Attempt, lock: &Path) -> Result<String> {
    let mut log = attempt.install_lock(lock)?;
    check_dependencies_are_met(attempt, lock)?;
    // The lock may or may not list the project itself.
    if let Some(project) = &attempt.uv.app.requirements.package {
        let installed = local::installed(&attempt.packages.site_packages)?;
        if !installed.iter().any(|package| package.path == *project) {
            let mut command = attempt.command();
            command.arg("--no-deps").arg(file_url(project));
            log += &attempt.uv.run(&mut command)?;
        }
    }
    Ok(log)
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
    let Some(manifest) = &attempt.uv.app.requirements.manifest else {
        return Ok(());
    };
    let mut command = attempt.uv.pip_install(&attempt.packages.prefix);
    command.args(["--dry-run", "--no-index", "--no-sources", "-r"]);
    let finished = process::run(command.arg(manifest))?;
    if finished.succeeded && !finished.stderr.contains("Would install") {
        return Ok(());
    }
    let cause = format!(
        "the lock file does not satisfy the dependencies: `{}`{}",
        lock.display(),
        process::quote(&finished.stderr)
    );
    Err(hinted(cause, "write it again with the tool that made it"))
}
