//! The app in a virtual environment that holds only its requirements, with warm bytecode.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::command_line::CommandLine;
use super::run::{Program, Variables, is_inherited};
use crate::bundle::Inputs;
use crate::config::{App, Start};
use crate::sniff::head;
use crate::text::printable;
use crate::{env, host, process};

const SEARCH_PATH: &str = "PYTHONPATH";
const CACHE_PREFIX: &str = "PYTHONPYCACHEPREFIX";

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

        let invocation = &inputs.app.invocation;
        let line = CommandLine::new(inputs.app, arguments, &environment)?;
        let log = scratch.join("stock");
        let mut variables = variables(inputs, &environment)?;
        let mut options = Vec::from_iter(invocation.options.words.iter().map(OsString::from));

        // The first run writes the bytecode, which `-B` or its variable would prevent.
        let level = usize::from(invocation.optimisation());
        let mut first = line.program(vec!["-O".into(); level], &log);
        first.variables = variables.clone();
        first.variables.remove(env::PYTHONDONTWRITEBYTECODE.0);
        first.run()?;
        if let Some(module) = compiled_anew(&first)? {
            report.note(format_args!(
                "Python cannot cache bytecode beside `{module}`, \
                so the stock side uses `{CACHE_PREFIX}`"
            ));
            let elsewhere = environment.join("bytecode").into_os_string();
            first
                .variables
                .insert(CACHE_PREFIX.into(), elsewhere.clone());
            first.run()?;
            if invocation.options.ignores_variables {
                options.push(OsString::from_iter([
                    "-Xpycache_prefix=".as_ref(),
                    &*elsewhere,
                ]));
            }
            variables.insert(CACHE_PREFIX.into(), elsewhere);
        }
        let mut program = line.program(options, &log);
        program.variables = variables;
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

/// The caller's variables that both sides get, though a run would drop them.
pub fn shared_variables(app: &App) -> Variables {
    let mut variables = Variables::new();
    if app.invocation.pythonpath
        && let Some(path) = std::env::var_os(SEARCH_PATH)
    {
        variables.insert(SEARCH_PATH.into(), path);
    }
    variables
}

/// Those, the app's defaults, and a search path that leads to its sources.
fn variables(inputs: &Inputs, environment: &Path) -> Result<Variables> {
    let app = inputs.app;
    let mut variables = shared_variables(app);
    for (name, value) in &app.invocation.environment {
        if !is_inherited(name.as_ref()) {
            variables.entry(name.clone()).or_insert(value.into());
        }
    }

    // Python adds a script's directory itself, and a second copy would be searched in vain.
    let script_directory = script_of(app).and_then(Path::parent);
    let mut sources = app.sources.clone();
    if !app.invocation.safe_path() {
        sources.retain(|source| Some(source.as_path()) != script_directory);
    }
    if sources.is_empty() {
        return Ok(variables);
    }
    if app.invocation.options.ignores_variables {
        let lines: Vec<_> = sources.iter().map(|it| host::bytes_of(it)).collect();
        let packages = environment.join(&inputs.distribution.facts.packages);
        fs_err::write(packages.join("app-sources.pth"), lines.join(&b'\n'))?;
        return Ok(variables);
    }
    let mut directories = Vec::new();
    if let Some(outside) = variables.get(SEARCH_PATH).filter(|path| !path.is_empty()) {
        directories.extend(std::env::split_paths(outside));
    }
    directories.extend(sources);
    let path = std::env::join_paths(directories).context("cannot put `sources` in `PYTHONPATH`")?;
    variables.insert(SEARCH_PATH.into(), path);
    Ok(variables)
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
    for line in program.log_with("PYTHONVERBOSE", "1")?.lines() {
        // Python quotes the path of a bytecode file here, but not that of a source.
        if let Some(origin) = line.strip_prefix("# code object from ")
            && origin.ends_with(".py")
        {
            return Ok(Some(printable(origin)));
        }
    }
    Ok(None)
}
