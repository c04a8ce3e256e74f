//! Finds uv, or has pip install it into the cache.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::config::project_of_archive;
use crate::interpreter::BuildPython;
use crate::report::hinted;
use crate::target::Target;
use crate::{Context, env, host, process};

pub const PINNED_VERSION: &str = "0.13.15";
const HINT: &str = "put uv on `PATH`, or name it with `UV`";

pub fn find_uv(python: &BuildPython, context: &Context) -> Result<PathBuf> {
    if let Some(named) = env::UV.path() {
        if named.is_file() {
            return Ok(std::path::absolute(named)?);
        }
        return process::find(&named).ok_or_else(|| {
            let cause = format!("`UV` names no program: `{}`", named.display());
            hinted(cause, "correct or unset it")
        });
    }
    if let Some(program) = process::find("uv") {
        return Ok(program);
    }
    let entry = context.cache.entry("uv", PINNED_VERSION)?;
    let directory = entry.get_or_fill(&context.report, |directory| {
        install_with_pip(directory, python, context)
    })?;
    Ok(installed_program(&directory))
}

/// Where pip puts the program, given its `--target`.
fn installed_program(directory: &Path) -> PathBuf {
    directory.join(format!("bin/uv{}", Target::HOST.program_suffix()))
}

fn install_with_pip(directory: &Path, python: &BuildPython, context: &Context) -> Result<()> {
    let report = &context.report;
    let _phase = report.phase(format!("Installing uv {PINNED_VERSION}"));
    let Some(pip) = find_pip(python)? else {
        return Err(hinted(
            "found neither uv nor a pip to install it with",
            HINT,
        ));
    };
    let mut command = pip.command();
    command
        .env(env::PIP_REQUIRE_VIRTUALENV.0, "0")
        .args(["install", "--quiet", "--no-deps", "--no-compile"])
        .args(["--no-user", "--no-input", "--only-binary=:all:"])
        .args(["--disable-pip-version-check", "--target"])
        .arg(directory);
    if context.offline {
        command.arg("--no-index");
    }
    let finished = process::run(command.arg(format!("uv=={PINNED_VERSION}")))?;
    if !finished.succeeded || !installed_program(directory).is_file() {
        let log = process::quote(&finished.stderr);
        return Err(hinted(format!("pip could not install uv:{log}"), HINT));
    }
    Ok(())
}

/// A way to run pip.
struct Pip {
    python: PathBuf,
    /// The wheel to run it from, if it is not installed.
    wheel: Option<PathBuf>,
}

impl Pip {
    fn command(&self) -> Command {
        let mut command = process::command(&self.python);
        command.args(["-I", "-B"]);
        match &self.wheel {
            Some(wheel) => command.arg(wheel.join("pip")),
            None => command.arg("-mpip"),
        };
        command
    }

    fn works(&self) -> bool {
        // A Python that cannot even be started is passed over like one that has no pip.
        process::run(self.command().arg("--version")).is_ok_and(|finished| finished.succeeded)
    }
}

/// The interpreter's pip, else the wheel that its `ensurepip` would install, else another Python's.
fn find_pip(python: &BuildPython) -> Result<Option<Pip>> {
    let mut candidates = vec![Pip {
        python: python.path().to_owned(),
        wheel: None,
    }];
    for directory in python.pip_wheel_directories() {
        for wheel in host::children(&directory)? {
            if project_of_archive(&wheel).as_deref() == Some("pip") {
                candidates.push(Pip {
                    python: python.path().to_owned(),
                    wheel: Some(wheel),
                });
            }
        }
    }
    for other in process::find_all(host::PYTHON) {
        candidates.push(Pip {
            python: other,
            wheel: None,
        });
    }
    Ok(candidates.into_iter().find(Pip::works))
}
