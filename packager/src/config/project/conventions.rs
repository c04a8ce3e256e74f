//! Where code usually lies, and what usually starts it, for a project that does not say.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::document::Document;
use crate::config::names::{is_module_name, module_of_project};
use crate::config::start::Start;

const USUAL_SCRIPTS: [&str; 5] = ["main.py", "__main__.py", "manage.py", "app.py", "cli.py"];
const TOOL_SCRIPTS: [&str; 6] = [
    "setup.py",
    "conftest.py",
    "noxfile.py",
    "fabfile.py",
    "versioneer.py",
    "__init__.py",
];

/// Where a project keeps its packages: in `src`, or else at its top.
pub fn code_directory(project: &Path) -> PathBuf {
    let src = project.join("src");
    if src.is_dir() { src } else { project.into() }
}

/// The directories to put on `sys.path`, for code that runs where it is.
pub fn sources_for(start: &Start, project: &Path) -> Vec<PathBuf> {
    let root = code_directory(project);
    match start {
        Start::Script(script) if root != project && !script.starts_with(&root) => {
            vec![project.to_owned(), root]
        }
        _ => vec![root],
    }
}

/// The `__main__.py` of the package that is named like the project, or else a `main.py`.
pub fn evident_start(directory: &Path, name: &str) -> Option<Start> {
    let root = code_directory(directory);
    let package = module_of_project(name);
    if !package.is_empty() && root.join(&package).join("__main__.py").is_file() {
        return Some(Start::Module(package));
    }
    let mut scripts = [directory, &root].into_iter().map(|it| it.join("main.py"));
    scripts.find(|script| script.is_file()).map(Start::Script)
}

/// A script with a usual name, or else the packages with a `__main__.py`, or else the scripts
/// that look for `__main__`, or else all scripts.
pub fn possible_starts(directory: &Path) -> Result<Vec<Start>> {
    let root = code_directory(directory);
    for place in [directory, &root] {
        for name in USUAL_SCRIPTS {
            if place.join(name).is_file() {
                return Ok(vec![Start::Script(place.join(name))]);
            }
        }
    }
    let mut packages = names_in(&root)?;
    packages.retain(|name| is_module_name(name) && root.join(name).join("__main__.py").is_file());
    packages.retain(|name| name != "tests" && name != "test");
    if !packages.is_empty() {
        return Ok(packages.into_iter().map(Start::Module).collect());
    }
    let mut scripts = Vec::new();
    for name in names_in(directory)? {
        let is_for_tools = name.starts_with("test_") || TOOL_SCRIPTS.contains(&name.as_str());
        if name.ends_with(".py") && !is_for_tools && directory.join(&name).is_file() {
            scripts.push(directory.join(name));
        }
    }
    if scripts.iter().any(|script| has_main_guard(script)) {
        scripts.retain(|script| has_main_guard(script));
    }
    Ok(scripts.into_iter().map(Start::Script).collect())
}

fn has_main_guard(script: &Path) -> bool {
    // A script that cannot be read is reported if it is chosen all the same.
    Document::read(script).is_ok_and(|script| script.text.contains("__main__"))
}

fn names_in(directory: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs_err::read_dir(directory)? {
        // A name that is not UTF-8 can be neither imported nor written in TOML.
        names.extend(entry?.file_name().into_string());
    }
    names.sort();
    Ok(names)
}
