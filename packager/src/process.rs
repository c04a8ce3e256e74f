//! Finding and running other programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};

use crate::env;

/// Every program of this name on `PATH`, in order.
pub fn find_all(name: impl AsRef<OsStr>) -> Vec<PathBuf> {
    // The search fails only where there is no `PATH`, and so no program on it.
    let Ok(found) = which::which_all(name.as_ref()) else {
        return Vec::new();
    };
    // A relative entry of `PATH` leads nowhere if the working directory is gone.
    found
        .filter_map(|path| std::path::absolute(path).ok())
        .collect()
}

pub fn find(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    find_all(name).into_iter().next()
}

/// A command that leaves no bytecode behind and ignores the user's active Python environment.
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

/// How a program ended. Its output has no white space at the end.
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
    let mut quoted = String::new();
    for line in output.lines() {
        quoted += format!("\n  {line}").trim_end_matches(' ');
    }
    quoted
}
