//! Reads the licence texts in python-build-standalone's `full` archives, one for each library.

use std::path::{Path, PathBuf};

use super::project::{Project, files_below, read_license};
use crate::interpreter::TargetPython;

pub fn license_directory(distribution: &TargetPython) -> PathBuf {
    match &distribution.python_json {
        Some(description) => description.with_file_name("licenses"),
        None => distribution.prefix.join("licenses"),
    }
}

/// The projects with their texts, after one more project for each text that belongs to none.
pub fn with_texts(mut linked_in: Vec<Project>, directory: &Path) -> Vec<Project> {
    let mut others = Vec::new();
    for path in files_below(directory) {
        let (Some(name), Some(text)) = (project_name(&path), read_license(&path)) else {
            continue;
        };
        // OpenSSL's text is named with its major version, as in `openssl-3`.
        let unversioned = name.split('-').next().unwrap_or(name);
        match linked_in.iter_mut().find(|it| it.name == unversioned) {
            Some(project) => project.texts.push(text),
            None => others.push(Project {
                name: name.to_owned(),
                texts: vec![text],
                ..Project::default()
            }),
        }
    }
    others.extend(linked_in);
    others
}

/// The `NAME` of `LICENSE.NAME.txt`, unless it is CPython's own.
fn project_name(path: &Path) -> Option<&str> {
    let name = path.file_stem()?.to_str()?.strip_prefix("LICENSE.")?;
    (name != "cpython").then_some(name)
}
