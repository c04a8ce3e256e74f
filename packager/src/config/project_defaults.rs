//! Takes from a project what `[tool.packager]` leaves open: the start, the name and the sources.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::app::App;
use super::document::Document;
use super::names::normalize_project_name;
use super::project::{Metadata, Project};
use super::schema::Text;
use super::start::Start;
use super::values::Values;
use crate::report::hinted;

pub fn fill_in(app: &mut App, project: &Project, document: &Document) -> Result<()> {
    let Some(metadata) = &project.metadata else {
        if app.start != Start::Interpreter {
            return Ok(());
        }
        let path = document.path.display();
        return Err(hinted(
            format!("there is no `[project]` table in `{path}`"),
            "add one, or say what to start in `[tool.packager.app]`",
        ));
    };
    let table = &project.settings().app;
    let name = settle_start(app, metadata, table.name.as_ref(), document)?;
    if table.name.is_none() {
        app.name = name;
    }
    if table.sources.is_none() && !project.is_package() {
        let root = code_directory(&app.base);
        if let Start::Script(script) = &app.start
            && root != app.base
            && !script.starts_with(&root)
        {
            app.sources.push(app.base.clone());
        }
        app.sources.push(root);
    }
    Ok(())
}

/// Where a project keeps its packages: in `src`, or else at its top.
pub fn code_directory(project: &Path) -> PathBuf {
    let src = project.join("src");
    if src.is_dir() { src } else { project.into() }
}

/// Sets `app.start`, and returns the name that goes with it.
fn settle_start(
    app: &mut App,
    metadata: &Metadata,
    app_name: Option<&Text>,
    document: &Document,
) -> Result<String> {
    let values = Values::new(document);
    let project_name = values.name(&metadata.name)?;
    let scripts = metadata.all_scripts();
    match app.start.clone() {
        Start::Command(command) => {
            if let Some(entry) = scripts.get(&command) {
                app.start = values.entry(entry)?;
            }
            Ok(command)
        }
        Start::Interpreter if scripts.is_empty() => {
            app.start = conventional_start(document, &project_name)?;
            Ok(project_name)
        }
        Start::Interpreter => {
            let script = choose_script(&scripts, app_name.into_iter().chain([&metadata.name]))?;
            let entry = &scripts[script];
            app.start = values.entry(entry)?;
            values.name(&Text::new(entry.span(), script.to_owned()))
        }
        Start::Script(_) | Start::Module(_) | Start::Entry { .. } => Ok(project_name),
    }
}

/// The script that has the first of the `preferred` names, or else the only one.
fn choose_script<'a, 'b>(
    scripts: &'a BTreeMap<String, Text>,
    preferred: impl Iterator<Item = &'b Text>,
) -> Result<&'a str> {
    let names: Vec<_> = scripts.keys().map(String::as_str).collect();
    for wanted in preferred {
        for name in &names {
            if normalize_project_name(name) == normalize_project_name(wanted.get_ref()) {
                return Ok(name);
            }
        }
    }
    let first = names[0];
    if names.len() == 1 {
        return Ok(first);
    }
    Err(hinted(
        format!("the project has several scripts: `{}`", names.join("`, `")),
        format!("choose one with `command = \"{first}\"` in `[tool.packager.app]`"),
    ))
}

/// The `__main__.py` of the package that is named like the project, or else a `main.py`.
fn conventional_start(document: &Document, name: &str) -> Result<Start> {
    let root = code_directory(document.directory());
    let package = normalize_project_name(name).replace('-', "_");
    if root.join(&package).join("__main__.py").is_file() {
        return Ok(Start::Module(package));
    }
    for directory in [document.directory(), &root] {
        let script = directory.join("main.py");
        if script.is_file() {
            return Ok(Start::Script(script));
        }
    }
    let path = document.path.display();
    Err(hinted(
        format!("the project does not say what to start: `{path}`"),
        "add `[project.scripts]`, or set `script`, `module` or `entry` in `[tool.packager.app]`",
    ))
}
