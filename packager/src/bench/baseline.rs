//! The app in a virtual environment that holds only its requirements, with warm bytecode.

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
use crate::text::printable;

pub struct Baseline {
    pub program: Program,
    /// The virtual environment's directory.
    pub environment: PathBuf,
}

impl Baseline {
    pub fn create(inputs: &Inputs, arguments: &[OsString], scratch: &Path) -> Result<Self> {
        let report = &inputs.context.report;
        let _phase = report.phase("Making a virtual environment");
        let environment = scratch.join("venv");
        create_environment(inputs, &environment)?;

        let mut command = command_line(inputs.app, &environment)?;
        command.extend_from_slice(arguments);
        let log = scratch.join("stock");
        let mut program = Program::new(Path::new(&command[0]), &command[1..], &log);
        if let Some(path) = python_path(inputs.app)? {
            program.variables.push(("PYTHONPATH", path));
        }

        // The first run writes the bytecode.
        program.run()?;
        if let Some(module) = compiled_anew(&program)? {
            report.note(format_args!(
                "Python cannot cache bytecode beside `{module}`, \
                so the stock side uses `PYTHONPYCACHEPREFIX`"
            ));
            let elsewhere = environment.join("bytecode").into();
            program.variables.push(("PYTHONPYCACHEPREFIX", elsewhere));
            program.run()?;
        }
        Ok(Self {
            program,
            environment,
        })
    }
}

/// The interpreter, its own libraries and all code that it may import, but no system library.
pub fn files(inputs: &Inputs, environment: &Path) -> Vec<PathBuf> {
    let distribution = inputs.distribution;
    let mut trees = vec![
        environment,
        &distribution.facts.stdlib,
        &distribution.executable,
    ];
    trees.extend(inputs.app.sources.iter().map(PathBuf::as_path));
    trees.extend(script_of(inputs.app));

    // What cannot be listed cannot be imported either, so errors are passed over.
    let mut entries = Vec::new();
    for top in trees {
        let walk = WalkDir::new(top).into_iter().filter_entry(may_be_imported);
        entries.extend(walk.flatten());
    }
    let libraries = WalkDir::new(distribution.prefix.join("lib")).max_depth(1);
    entries.extend(libraries.into_iter().flatten());
    entries.retain(|entry| entry.file_type().is_file());
    entries.into_iter().map(DirEntry::into_path).collect()
}

/// The environment does not see the base interpreter's `site-packages`.
fn may_be_imported(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_encoded_bytes();
    entry.depth() != 1 || !(name.starts_with(b".") || name == b"site-packages")
}

fn script_of(app: &App) -> Option<&Path> {
    match &app.start {
        Start::Script(script) => Some(script),
        _ => None,
    }
}

/// A benchmark is for the build machine, whose bundled Python is the one that builds.
fn create_environment(inputs: &Inputs, environment: &Path) -> Result<()> {
    let mut command = inputs.build_python.command();
    command.args(["-I", "-m", "venv", "--without-pip"]);
    let made = process::run(command.arg(environment))?;
    ensure!(
        made.succeeded,
        "cannot make a virtual environment{}",
        process::quote(&made.stderr)
    );
    if let Some(installation) = inputs.installation {
        copy_installation(
            &installation.prefix,
            environment,
            inputs.build_python.path(),
        )?;
    }
    Ok(())
}

fn python_path(app: &App) -> Result<Option<OsString>> {
    // Python adds a script's directory itself, and a second copy would be searched in vain.
    let script_directory = script_of(app).and_then(Path::parent);
    let mut sources = app.sources.clone();
    sources.retain(|source| Some(source.as_path()) != script_directory);
    if sources.is_empty() {
        return Ok(None);
    }
    let path = std::env::join_paths(sources).context("cannot put `sources` in `PYTHONPATH`")?;
    Ok(Some(path))
}

/// The command that a user of the environment would type.
fn command_line(app: &App, environment: &Path) -> Result<Vec<OsString>> {
    let scripts = environment.join("bin");
    let python = scripts.join("python").into();
    Ok(match &app.start {
        Start::Interpreter => vec![python],
        Start::Script(script) => vec![python, script.into()],
        // A bundle does not search the working directory either.
        Start::Module(module) => vec![python, "-P".into(), "-m".into(), module.into()],
        Start::Entry { module, attribute } => {
            let directory = environment.join("entry");
            let script = directory.join(&app.name);
            fs_err::create_dir(directory)?;
            fs_err::write(&script, entry_script(module, attribute))?;
            vec![python, script.into()]
        }
        Start::Command(command) => {
            let script = scripts.join(command);
            let start = head(&script)?;
            // Its first line could cost a shell, which installers use when the path is long.
            if String::from_utf8_lossy(&start).contains(&*scripts.to_string_lossy()) {
                vec![python, script.into()]
            } else {
                vec![script.into()]
            }
        }
    })
}

/// What an installer writes for an entry point.
fn entry_script(module: &str, attribute: &str) -> String {
    let (imported, _) = attribute.split_once('.').unwrap_or((attribute, ""));
    format!(
        "import sys\n\
        from {module} import {imported}\n\
        if __name__ == \"__main__\":\n    sys.exit({attribute}())\n"
    )
}

/// Copies, since Python writes bytecode beside the files and the cache must stay as it is.
fn copy_installation(prefix: &Path, environment: &Path, interpreter: &Path) -> Result<()> {
    let interpreter = interpreter.to_string_lossy();
    let python = environment.join("bin/python");
    for entry in WalkDir::new(prefix).min_depth(1) {
        let entry = entry?;
        let source = entry.path();
        let relative = source.strip_prefix(prefix)?;
        let copy = environment.join(relative);
        if entry.file_type().is_dir() {
            fs_err::create_dir_all(&copy)?;
        } else if copy.exists() || copy.is_symlink() {
            // The environment's `python` is a link, through which a copy would reach the original.
        } else if entry.file_type().is_symlink() {
            fs_err::os::unix::fs::symlink(fs_err::read_link(source)?, &copy)?;
        } else if relative.starts_with("bin")
            && let Some(script) = read_script(source)?
        {
            fs_err::write(
                &copy,
                script.replacen(&*interpreter, &python.to_string_lossy(), 1),
            )?;
            fs_err::set_permissions(&copy, PermissionsExt::from_mode(0o755))?;
        } else {
            fs_err::copy(source, &copy)?;
        }
    }
    Ok(())
}

/// `None` unless the file starts with `#!` and is UTF-8, as the scripts that installers write are.
fn read_script(path: &Path) -> Result<Option<String>> {
    if !head(path)?.starts_with(b"#!") {
        return Ok(None);
    }
    Ok(String::from_utf8(fs_err::read(path)?).ok())
}

/// A module that had no bytecode even after a first run, as when its directory is read-only.
fn compiled_anew(program: &Program) -> Result<Option<String>> {
    for line in program.log_with("PYTHONVERBOSE")?.lines() {
        // Python quotes the path of a bytecode file here, but not that of a source.
        if let Some(origin) = line.strip_prefix("# code object from ")
            && origin.ends_with(".py")
        {
            return Ok(Some(printable(origin)));
        }
    }
    Ok(None)
}
