//! The app in a virtual environment that holds its requirements and nothing else, with warm bytecode.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::run::Program;
use crate::bundle::Inputs;
use crate::config::{App, Start};
use crate::process;
use crate::sniff::head;

pub struct Baseline {
    pub program: Program,
    environment: PathBuf,
}

impl Baseline {
    pub fn create(inputs: &Inputs, arguments: &[OsString], scratch: &Path) -> Result<Self> {
        let _phase = inputs.context.report.phase("Making a virtual environment");
        let (environment, interpreter) = (scratch.join("venv"), &inputs.distribution.executable);
        let mut venv = process::command(interpreter);
        let made = process::run(
            venv.args(["-I", "-m", "venv", "--without-pip"])
                .arg(&environment),
        )?;
        ensure!(
            made.succeeded,
            "cannot make a virtual environment{}",
            process::quote(&made.stderr)
        );
        if let Some(installation) = inputs.installation {
            copy_installation(&installation.prefix, &environment, interpreter)?;
        }

        let mut command = command_line(inputs.app, &environment)?;
        command.extend_from_slice(arguments);
        let mut program = Program::new(
            Path::new(&command[0]),
            &command[1..],
            &scratch.join("stock"),
        );
        // Python puts a script's directory on the path itself, and a second copy would be searched in vain.
        let script_directory = if let Start::Script(script) = &inputs.app.start {
            script.parent()
        } else {
            None
        };
        let sources: Vec<_> = inputs
            .app
            .sources
            .iter()
            .filter(|it| Some(it.as_path()) != script_directory)
            .collect();
        if !sources.is_empty() {
            let path =
                std::env::join_paths(sources).context("cannot put `sources` in `PYTHONPATH`")?;
            program.variables.push(("PYTHONPATH", path));
        }

        program.run(&[])?;
        if let Some(module) = compiled_anew(&program)? {
            inputs.context.report.note(format_args!(
                "Python cannot cache bytecode beside `{module}`, so the stock side uses `PYTHONPYCACHEPREFIX`"
            ));
            program
                .variables
                .push(("PYTHONPYCACHEPREFIX", environment.join("bytecode").into()));
            program.run(&[])?;
        }
        Ok(Self {
            program,
            environment,
        })
    }

    /// The interpreter, its own libraries and all code that it may import. The system's libraries are left out.
    pub fn files(&self, inputs: &Inputs) -> Vec<PathBuf> {
        let (distribution, app) = (inputs.distribution, inputs.app);
        let is_irrelevant = |entry: &DirEntry| {
            let name = entry.file_name().as_encoded_bytes();
            entry.depth() == 1 && (name.starts_with(b".") || name == b"site-packages")
        };
        let script = if let Start::Script(script) = &app.start {
            Some(script)
        } else {
            None
        };
        let trees = [
            &self.environment,
            &distribution.facts.stdlib,
            &distribution.executable,
        ];
        let trees = trees.into_iter().chain(&app.sources).chain(script);
        let code = trees.flat_map(|top| {
            WalkDir::new(top)
                .into_iter()
                .filter_entry(|entry| !is_irrelevant(entry))
        });
        let libraries = WalkDir::new(distribution.prefix.join("lib")).max_depth(1);
        let files = code
            .chain(libraries)
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        files.map(DirEntry::into_path).collect()
    }
}

/// The command that a user of the environment would type.
fn command_line(app: &App, environment: &Path) -> Result<Vec<OsString>> {
    let (scripts, python) = (
        environment.join("bin"),
        environment.join("bin/python").into(),
    );
    Ok(match &app.start {
        Start::Interpreter => vec![python],
        Start::Script(script) => vec![python, script.into()],
        // A bundle does not search the working directory either.
        Start::Module(module) => vec![python, "-P".into(), "-m".into(), module.into()],
        Start::Entry { module, attribute } => {
            let (script, first) = (
                environment.join("entry").join(&app.name),
                attribute.split('.').next().unwrap_or(attribute),
            );
            fs_err::create_dir(environment.join("entry"))?;
            let call = format!("if __name__ == \"__main__\":\n    sys.exit({attribute}())\n");
            fs_err::write(
                &script,
                format!("import sys\nfrom {module} import {first}\n{call}"),
            )?;
            vec![python, script.into()]
        }
        Start::Command(command) => {
            let script = scripts.join(command);
            // Going through the first line could cost a shell, which installers use when the path is long.
            let names_python = String::from_utf8_lossy(&head(&script).unwrap_or_default())
                .contains(&*scripts.to_string_lossy());
            if names_python {
                vec![python, script.into()]
            } else {
                vec![script.into()]
            }
        }
    })
}

/// Copies, since Python writes bytecode beside the files and the cache must stay as it is.
fn copy_installation(prefix: &Path, environment: &Path, interpreter: &Path) -> Result<()> {
    let python = environment.join("bin/python");
    for entry in WalkDir::new(prefix).min_depth(1) {
        let entry = entry?;
        let (source, relative) = (entry.path(), entry.path().strip_prefix(prefix)?);
        let copy = environment.join(relative);
        if entry.file_type().is_dir() {
            fs_err::create_dir_all(&copy)?;
        } else if copy.symlink_metadata().is_ok() {
            // The environment's `python` is a link, and a copy would go through it into the distribution.
        } else if entry.file_type().is_symlink() {
            fs_err::os::unix::fs::symlink(fs_err::read_link(source)?, &copy)?;
        } else if relative.starts_with("bin")
            && head(source)?.starts_with(b"#!")
            && let Ok(script) = fs_err::read_to_string(source)
        {
            fs_err::write(
                &copy,
                script.replacen(
                    &*interpreter.to_string_lossy(),
                    &python.to_string_lossy(),
                    1,
                ),
            )?;
            fs_err::set_permissions(&copy, PermissionsExt::from_mode(0o755))?;
        } else {
            fs_err::copy(source, &copy)?;
        }
    }
    Ok(())
}

/// A module that had no bytecode even after a first run, as when its directory is read-only.
fn compiled_anew(program: &Program) -> Result<Option<String>> {
    program.run(&["PYTHONVERBOSE"])?;
    let log = fs_err::read(&program.stderr)?;
    // Python quotes the path of a bytecode file here, but not that of a source.
    let log = String::from_utf8_lossy(&log);
    let mut origins = log
        .lines()
        .filter_map(|line| line.strip_prefix("# code object from "));
    Ok(origins
        .find(|path| path.ends_with(".py"))
        .map(crate::text::printable))
}
