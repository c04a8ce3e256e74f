//! Works out what a directory's app starts and needs, from its project file or else its scripts.

use std::path::Path;

use anyhow::Result;

use super::description::{Description, relative};
use crate::cache::Cache;
use crate::config::conventions::{possible_starts, sources_for};
use crate::config::python::PythonRequest;
use crate::config::{App, LONGEST_NAME, Start, is_reserved_in_name, read_table};
use crate::python::preferred_minor;
use crate::report::{Report, hinted};
use crate::target::Target;
use crate::{Context, install, python};

pub fn check_has_no_settings(directory: &Path) -> Result<()> {
    let path = directory.join("pyproject.toml");
    if path.is_file()
        && let Some(tools) = read_table(&path)?.get("tool")
        && tools.get("packager").is_some()
    {
        return Err(hinted(
            "`pyproject.toml` already has `[tool.packager]`",
            "run `packager build`",
        ));
    }
    Ok(())
}

/// What `packager build` makes of the project that `file` stands for.
pub fn describe_project(file: &Path, report: &Report) -> Result<Description> {
    let mut app = App::load(file)?;
    let python_minor = preferred_minor(&app.python)?;
    if app.open.start {
        install_project(&mut app, report)?;
    }
    Ok(Description {
        name: program_name(&app.name, &app.base),
        python_minor,
        start: app.start,
        sources: app.sources,
        requirements_file: Some(file.to_owned()),
        exclude: Vec::new(),
    })
}

/// Only its wheel tells what a project such as a `setup.py` starts.
fn install_project(app: &mut App, report: &Report) -> Result<()> {
    let context = Context {
        cache: Cache::open()?,
        report: report.clone(),
        offline: false,
        refresh: false,
    };
    let request = app.python.clone();
    python::with_usable(&request, None, Target::HOST, &context, |target, build| {
        install::install(app, target, build, &context)
    })?;
    Ok(())
}

/// For a directory whose `requirements_file`, if any, declares nothing but requirements.
pub fn describe_files(
    directory: &Path,
    start: Start,
    requirements_file: Option<&Path>,
) -> Result<Description> {
    let name = directory.file_name().unwrap_or("app".as_ref());
    let mut python = PythonRequest::default();
    let mut requirements_file = requirements_file.map(Path::to_owned);
    if let Start::Script(script) = &start {
        let inline = App::load(script)?;
        if !inline.requirements.is_empty() {
            requirements_file = Some(script.clone());
        }
        python = inline.python;
    }
    Ok(Description {
        name: program_name(&name.to_string_lossy(), directory),
        sources: sources_for(&start, directory),
        start,
        requirements_file,
        exclude: Vec::new(),
        python_minor: preferred_minor(&python)?,
    })
}

/// The likeliest of the scripts and packages.
pub fn find_start(directory: &Path, report: &Report) -> Result<Option<Start>> {
    let starts = possible_starts(directory)?;
    if let [first, _, ..] = &starts[..] {
        let name = match first {
            Start::Script(script) => relative(script, directory),
            module => module.default_name(),
        };
        report.note(format_args!("of several ways to start, chose `{name}`"));
    }
    Ok(starts.into_iter().next())
}

/// The nearest name to `wanted` that `build` accepts and can write in `dist`.
fn program_name(wanted: &str, directory: &Path) -> String {
    const SUFFIX: &str = "-app";
    let is_unusable = |c| is_reserved_in_name(c) || c == char::REPLACEMENT_CHARACTER;
    let mut name = wanted.trim().replace(is_unusable, "-");
    while name.len() > LONGEST_NAME - SUFFIX.len() {
        name.pop();
    }
    if ["", ".", ".."].contains(&name.trim()) {
        name = "app".to_owned();
    }
    // Other bundlers leave a directory there.
    if directory.join("dist").join(&name).is_dir() {
        name += SUFFIX;
    }
    name
}
