//! Turns every way to start an app into a script or a module.

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};

use crate::bundle::job::Job;
use crate::bundle::layout::absolute;
use crate::bundle::tree::Tree;
use crate::config::Start;
use crate::report::hinted;

#[derive(Debug, PartialEq, Eq)]
pub enum EntryPoint {
    Interpreter,
    Script(BundlePathBuf),
    Module(String),
}

impl EntryPoint {
    pub fn script(&self) -> Option<&BundlePath> {
        match self {
            Self::Script(path) => Some(path),
            _ => None,
        }
    }
}

pub struct Plan {
    pub entry_point: EntryPoint,
    /// The contents of the script, if it has yet to be added.
    pub generated_script: Option<Vec<u8>>,
}

impl Plan {
    fn existing(entry_point: EntryPoint) -> Self {
        Self {
            entry_point,
            generated_script: None,
        }
    }

    fn generated(job: &Job, code: &str) -> Self {
        Self {
            entry_point: EntryPoint::Script(job.layout.scripts.join("app-entry")),
            generated_script: Some([&job.layout.shebang(), code.as_bytes()].concat()),
        }
    }
}

/// `own_script` is where the app's script was put, if it has one.
pub fn plan(job: &Job, tree: &Tree, own_script: Option<BundlePathBuf>) -> Result<Plan> {
    match &job.app.start {
        Start::Interpreter => Ok(Plan::existing(EntryPoint::Interpreter)),
        Start::Module(module) => Ok(Plan::existing(EntryPoint::Module(module.clone()))),
        Start::Script(source) => match own_script {
            Some(path) if tree.file(&path).is_some() => {
                Ok(Plan::existing(EntryPoint::Script(path)))
            }
            _ => Err(hinted(
                format!("the script is excluded: `{}`", source.display()),
                "change `exclude` under `[bundle]`",
            )),
        },
        Start::Entry { module, attribute } => Ok(Plan::generated(job, &call(module, attribute))),
        Start::Command(command) => plan_command(job, tree, command),
    }
}

fn call(module: &str, attribute: &str) -> String {
    let imported = attribute.split('.').next().unwrap_or(attribute);
    format!(
        "\
import sys
from {module} import {imported}
if __name__ == \"__main__\":
    sys.exit({attribute}())
"
    )
}

fn plan_command(job: &Job, tree: &Tree, command: &str) -> Result<Plan> {
    let path = job.layout.scripts.join(command);
    let Some(file) = tree.file(&path) else {
        return Err(no_such_command(job, tree, command));
    };
    // The build has rewritten each script for our Python. Anything else is a program of its own.
    if file.source.is_none() {
        return Ok(Plan::existing(EntryPoint::Script(path)));
    }
    let program = absolute(&path);
    let program = String::from_utf8_lossy(&program);
    let hand_over = format!("import os, sys\nos.execv({program:?}, sys.argv)\n");
    Ok(Plan::generated(job, &hand_over))
}

fn no_such_command(job: &Job, tree: &Tree, command: &str) -> anyhow::Error {
    let installed: Vec<_> = tree
        .children(&job.layout.scripts)
        .map(|path| format!("`{}`", String::from_utf8_lossy(path.name())))
        .collect();
    let hint = if installed.is_empty() {
        "they install no commands; use `entry` or `module`".to_owned()
    } else {
        format!("they install {}", installed.join(", "))
    };
    let cause = format!("the requirements install no command `{command}`");
    hinted(cause, hint)
}
