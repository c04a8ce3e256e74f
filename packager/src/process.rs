//! Finding and running other programs.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};

use crate::env;

/// Every program of this name on `PATH`, in order.
pub fn find_all(name: impl AsRef<OsStr>) -> Vec<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    std::env::split_paths(&env::PATH.get().unwrap_or_default())
        .filter_map(|directory| std::path::absolute(directory.join(name.as_ref())).ok())
        .filter(is_program)
        .collect()
}

pub fn find(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    find_all(name).into_iter().next()
}

/// A command that leaves no bytecode behind and ignores the Python environment that the user has active.
pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env(env::PYTHONDONTWRITEBYTECODE.0, "1")
        .stdin(Stdio::null());
    for name in env::HIDDEN_FROM_INSTALLERS {
        command.env_remove(name);
    }
    command
}

pub struct Finished {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Result<Finished> {
    let output = command
        .output()
        .with_context(|| format!("cannot run `{}`", command.get_program().display()))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
    Ok(Finished {
        succeeded: output.status.success(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    })
}

/// Sets another program's message apart from ours.
pub fn quote(output: &str) -> String {
    output
        .lines()
        .map(|line| format!("\n  {line}").trim_end_matches(' ').to_owned())
        .collect()
}
