//! Works out what a directory's app starts and needs, from its project file or else its scripts.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::description::{Description, relative};
use crate::config::python::PythonRequest;
use crate::config::{
    App, Document, LONGEST_NAME, Start, code_directory, is_module_name, is_reserved_in_name,
    read_table,
};
use crate::python::preferred_minor;
use crate::report::{Report, hinted};

const USUAL_SCRIPTS: [&str; 5] = ["main.py", "__main__.py", "app.py", "cli.py", "manage.py"];
const TOOL_SCRIPTS: [&str; 4] = ["setup.py", "conftest.py", "noxfile.py", "__init__.py"];
const REQUIREMENTS_FILES: [&str; 2] = ["pylock.toml", "requirements.txt"];

/// `None` unless `directory` has a `pyproject.toml` with a `[project]`.
pub fn describe_project(directory: &Path) -> Result<Option<Description>> {
    let path = directory.join("pyproject.toml");
    if !path.is_file() {
        return Ok(None);
    }
    let manifest = read_table(&path)?;
    if let Some(tools) = manifest.get("tool")
        && tools.get("packager").is_some()
    {
        return Err(hinted(
            "`pyproject.toml` already has `[tool.packager]`",
            "run `packager build`",
        ));
    }
    if !manifest.contains_key("project") {
        return Ok(None);
    }
    let app = App::load(&path)?;
    Ok(Some(Description {
        name: program_name(&app.name, directory),
        python_minor: preferred_minor(&app.python)?,
        start: app.start,
        sources: app.sources,
        requirements_file: Some(path),
        exclude: Vec::new(),
    }))
}

/// For a directory that is no project.
pub fn describe_files(directory: &Path, start: Start) -> Result<Description> {
    let name = directory.file_name().unwrap_or("app".as_ref());
    let root = code_directory(directory);
    let mut sources = vec![root.clone()];
    let mut python = PythonRequest::default();
    let mut candidates = REQUIREMENTS_FILES.iter().map(|name| directory.join(name));
    let mut requirements_file = candidates.find(|path| path.is_file());
    if let Start::Script(script) = &start {
        if !script.starts_with(&root) {
            sources.insert(0, directory.to_owned());
        }
        let inline = App::load(script)?;
        if !inline.requirements.is_empty() {
            requirements_file = Some(script.clone());
        }
        python = inline.python;
    }
    Ok(Description {
        name: program_name(&name.to_string_lossy(), directory),
        start,
        sources,
        requirements_file,
        exclude: Vec::new(),
        python_minor: preferred_minor(&python)?,
    })
}

/// A script with a usual name, else a package with a `__main__.py`, else any script.
pub fn find_start(directory: &Path, report: &Report) -> Result<Option<Start>> {
    let root = code_directory(directory);
    for place in [directory, &root] {
        for name in USUAL_SCRIPTS {
            if place.join(name).is_file() {
                return Ok(Some(Start::Script(place.join(name))));
            }
        }
    }
    for package in children(&root)? {
        let name = relative(&package, &root);
        if package.join("__main__.py").is_file() && is_module_name(&name) {
            return Ok(Some(Start::Module(name)));
        }
    }
    let mut scripts = children(directory)?;
    scripts.retain(|path| is_script(path));
    let with_guard = scripts.iter().find(|script| has_main_guard(script));
    let Some(script) = with_guard.or(scripts.first()) else {
        return Ok(None);
    };
    if scripts.len() > 1 {
        let name = relative(script, directory);
        report.note(format_args!("of several scripts, chose `{name}`"));
    }
    Ok(Some(Start::Script(script.clone())))
}

fn is_script(path: &Path) -> bool {
    // TOML cannot hold a name that is not UTF-8.
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else {
        return false;
    };
    let is_for_tools = name.starts_with("test_") || TOOL_SCRIPTS.contains(&name);
    path.is_file() && name.ends_with(".py") && !is_for_tools
}

fn has_main_guard(script: &Path) -> bool {
    // A script that cannot be read is reported if it is chosen all the same.
    Document::read(script).is_ok_and(|script| script.text.contains("__main__"))
}

fn children(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs_err::read_dir(directory)? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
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
