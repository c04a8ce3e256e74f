//! The components that the build brings along: CPython, its libraries, and the runtime.

use anyhow::{Context as _, Result};
use pyembed_format::{BundlePath, BundlePathBuf};
use serde::de::DeserializeOwned;

use super::component::{Component, Id, Kind, add, checked_archive};
use super::copyleft;
use crate::bundle::{
    CARRIED_INVENTORY_PATH, INVENTORY_PATH, Project, RUNTIME_INVENTORY_PATH, purl,
};
use crate::reader::Reader;
use crate::text::printable;

/// One of the JSON files that the build writes, if this bundle has it.
pub fn read<T: DeserializeOwned>(reader: &Reader, path: &str) -> Result<Option<T>> {
    let Some(json) = reader.text_at(BundlePath::new(path))? else {
        return Ok(None);
    };
    // Where the JSON goes wrong is of no use to someone who has only the executable.
    serde_json::from_str(&json)
        .ok()
        .with_context(|| format!("`{path}` in the bundle is malformed; build the app again"))
}

/// `binaries` are those that no package owns. Returns the interpreter.
pub fn add_distribution(
    components: &mut Vec<Component>,
    reader: &Reader,
    binaries: &[&BundlePath],
) -> Result<Option<Id>> {
    let interpreter = interpreter(reader)?.map(|it| add(components, it));
    let projects: Vec<Project> = read(reader, INVENTORY_PATH)?.unwrap_or_default();
    let mut libraries = Vec::new();
    for path in binaries.iter().filter(|it| !is_recorded(it, &projects)) {
        // The app's own libraries are not other people's work, unless they are known to be.
        let copyleft = copyleft::of_library(path);
        if is_distribution_library(path) {
            libraries.push(add(components, unrecorded_library(path, copyleft)));
        } else if copyleft.is_some() {
            components.push(unrecorded_library(path, copyleft));
        }
    }
    libraries.extend(add_projects(components, &projects));
    libraries.extend(add_carried(components, reader)?);
    if let Some(interpreter) = interpreter {
        components[interpreter].dependencies.extend(libraries);
    }
    Ok(interpreter)
}

/// The carried glibc, and what came with it.
fn add_carried(components: &mut Vec<Component>, reader: &Reader) -> Result<Vec<Id>> {
    let projects: Vec<Project> = read(reader, CARRIED_INVENTORY_PATH)?.unwrap_or_default();
    let ids = add_projects(components, &projects);
    if let Some(&id) = ids.first() {
        let glibc = &mut components[id];
        // Debian's revision follows the release.
        let release = glibc.version.as_ref().and_then(|it| it.split('-').next());
        glibc.cpe = release.map(|it| format!("cpe:2.3:a:gnu:glibc:{it}:*:*:*:*:*:*:*"));
        glibc.copyleft = Some(copyleft::GLIBC_DUTIES.to_owned());
        let notice = copyleft::glibc_notice(glibc.source.as_deref());
        glibc.texts.insert(0, notice);
    }
    Ok(ids)
}

pub fn add_runtime(components: &mut Vec<Component>, reader: &Reader) -> Result<()> {
    let projects: Vec<Project> = read(reader, RUNTIME_INVENTORY_PATH)?.unwrap_or_default();
    if let Some(&runtime) = add_projects(components, &projects).first() {
        let file = reader.bundle.settings().preloads.iter().next();
        components[runtime]
            .files
            .extend(file.map(BundlePath::to_owned));
    }
    Ok(())
}

/// Whether the build took this file from the distribution because a binary needs it.
pub fn is_distribution_library(path: &BundlePath) -> bool {
    path.parent() == Some(BundlePath::new("lib"))
        && memchr::memmem::find(path.name(), b".so").is_some()
}

fn interpreter(reader: &Reader) -> Result<Option<Component>> {
    let settings = reader.bundle.settings();
    if settings.python_version.is_empty() {
        return Ok(None);
    }
    let version = printable(settings.python_version);
    let license_text = reader.text_at(&settings.stdlib.join("LICENSE.txt"))?;
    // In a Rust program's bundle, the executable is an empty file.
    let executable = reader.file_at(settings.executable)?;
    let executable = executable.filter(|file| file.entry.size() > 0);
    Ok(Some(Component {
        kind: Kind::Interpreter,
        name: "CPython".to_owned(),
        license: Some("Python-2.0".to_owned()),
        purl: Some(purl("generic", "cpython", &version)),
        cpe: Some(format!("cpe:2.3:a:python:python:{version}:*:*:*:*:*:*:*")),
        version: Some(version),
        files: Vec::from_iter(executable.map(|file| file.path.clone())),
        texts: Vec::from_iter(license_text),
        ..Component::default()
    }))
}

fn is_recorded(path: &BundlePath, projects: &[Project]) -> bool {
    let mut libraries = projects.iter().flat_map(|project| &project.libraries);
    libraries.any(|library| BundlePath::new(library) == path)
}

fn add_projects(components: &mut Vec<Component>, projects: &[Project]) -> Vec<Id> {
    let first = components.len();
    let id_of = |name: &String| Some(first + projects.iter().position(|it| it.name == *name)?);
    let mut ids = Vec::new();
    for project in projects {
        let files: Vec<_> = project.libraries.iter().map(BundlePathBuf::from).collect();
        let archive = project.archive.as_ref();
        let component = Component {
            name: printable(&project.name),
            version: project.version.as_ref().map(printable),
            license: project.license.as_ref().map(printable),
            purl: project.purl.as_ref().map(printable),
            copyleft: files.iter().find_map(|it| copyleft::of_library(it)),
            archive: archive.and_then(|it| checked_archive(&it.name, &it.sha256)),
            source: project.source.as_ref().map(printable),
            files,
            container: project.part_of.as_ref().and_then(id_of),
            dependencies: project.dependencies.iter().filter_map(id_of).collect(),
            texts: project.texts.clone(),
            ..Component::default()
        };
        ids.push(add(components, component));
    }
    ids
}

fn unrecorded_library(path: &BundlePath, copyleft: Option<String>) -> Component {
    Component {
        name: printable(path.name()),
        copyleft,
        files: vec![path.to_owned()],
        ..Component::default()
    }
}
