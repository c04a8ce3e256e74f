//! Other people's work in a bundle: CPython, the distribution's libraries, and the packages.

use anyhow::{Context as _, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pyembed_format::{BundlePath, Entry};
use serde::Serialize;

use super::copyleft::{self, is_copyleft};
use super::host::Binary;
use super::metadata::Metadata;
use crate::bundle::{INVENTORY_PATH, Project};
use crate::config::normalize_project_name;
use crate::platform::Platform;
use crate::reader::{Item, Reader};
use crate::text::printable;

const ESCAPED_IN_PURL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
/// How the names of licence files start, in capitals.
const LICENSE_FILES: [&str; 4] = ["LICEN", "COPYING", "NOTICE", "AUTHORS"];

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Interpreter,
    #[default]
    Library,
    Package,
}

#[derive(Default, Serialize)]
pub struct Component {
    pub kind: Kind,
    pub name: String,
    pub version: Option<String>,
    pub license: Option<String>,
    pub purl: Option<String>,
    /// Why it is copyleft, if it is known to be.
    pub copyleft: Option<String>,
    /// Its licence texts. Unlike the other fields, these are not escaped.
    #[serde(skip)]
    pub texts: Vec<String>,
}

pub fn all(
    reader: &Reader,
    binaries: &[Binary],
    platform: &dyn Platform,
) -> Result<Vec<Component>> {
    let mut components = Vec::new();
    components.extend(interpreter(reader)?);
    let projects = read_inventory(reader)?;
    for binary in binaries {
        let is_part_of_cpython = platform.is_python_library(binary.path.name());
        if !is_part_of_cpython && !is_recorded(binary.path, &projects) {
            components.extend(unrecorded_library(binary.path));
        }
    }
    components.extend(projects.into_iter().map(recorded_project));
    for item in &reader.items {
        if item.entry.is_directory() && item.path.has_suffix(".dist-info") {
            components.extend(package(reader, item)?);
        }
    }
    for component in &mut components {
        if component.copyleft.is_none() {
            component.copyleft = component.license.clone().filter(|name| is_copyleft(name));
        }
    }
    Ok(components)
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
    Ok(Some(Component {
        kind: Kind::Interpreter,
        name: "CPython".to_owned(),
        license: Some("Python-2.0".to_owned()),
        purl: Some(purl("generic", "cpython", &version)),
        version: Some(version),
        copyleft: None,
        texts: Vec::from_iter(license_text),
    }))
}

/// The projects that the build recorded as the origins of the distribution's libraries.
fn read_inventory(reader: &Reader) -> Result<Vec<Project>> {
    let Some(json) = reader.text_at(BundlePath::new(INVENTORY_PATH))? else {
        return Ok(Vec::new());
    };
    // Where the JSON goes wrong is of no use to someone who has only the executable.
    serde_json::from_str(&json).ok().with_context(|| {
        format!("`{INVENTORY_PATH}` in the bundle is malformed; build the app again")
    })
}

fn is_recorded(path: &BundlePath, projects: &[Project]) -> bool {
    let mut libraries = projects.iter().flat_map(|project| &project.libraries);
    libraries.any(|library| BundlePath::new(library) == path)
}

fn recorded_project(project: Project) -> Component {
    let mut libraries = project.libraries.iter().map(BundlePath::new);
    Component {
        kind: Kind::Library,
        copyleft: libraries.find_map(copyleft::of_library),
        name: printable(project.name),
        version: project.version.map(printable),
        license: project.license.map(printable),
        purl: project.purl.map(printable),
        texts: project.texts,
    }
}

/// A library is listed by its file name if it is the distribution's, or is copyleft.
fn unrecorded_library(path: &BundlePath) -> Option<Component> {
    let copyleft = copyleft::of_library(path);
    if copyleft.is_none() && !is_distribution_library(path) {
        return None;
    }
    Some(Component {
        name: printable(path.name()),
        copyleft,
        ..Component::default()
    })
}

fn package(reader: &Reader, dist_info: &Item) -> Result<Option<Component>> {
    let path = dist_info.path.join("METADATA");
    let Some(text) = reader.text_at(&path)? else {
        return Ok(None);
    };
    let metadata = Metadata::parse(&text)
        .with_context(|| format!("`{}` in the bundle is malformed", printable(&path)))?;
    let mut texts = license_texts(reader, dist_info.entry, &metadata)?;
    if texts.is_empty() {
        texts.extend(metadata.license_text);
    }
    let purl = match (&metadata.name, &metadata.version) {
        (Some(name), Some(version)) => Some(purl("pypi", &normalize_project_name(name), version)),
        _ => None,
    };
    Ok(Some(Component {
        kind: Kind::Package,
        name: match metadata.name {
            Some(name) => printable(name),
            None => printable(dist_info.path.name()),
        },
        version: metadata.version.map(printable),
        license: metadata.license.map(printable),
        purl,
        copyleft: None,
        texts,
    }))
}

/// The licence files in a `.dist-info` directory, and all that is in its `licenses` directory.
fn license_texts(reader: &Reader, dist_info: Entry, metadata: &Metadata) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    let mut pending = vec![dist_info];
    while let Some(directory) = pending.pop() {
        for entry in directory.children() {
            let entry = entry?;
            if directory.id() == dist_info.id() && !is_license_file(entry, metadata) {
                continue;
            }
            if entry.is_directory() {
                pending.push(entry);
            } else if entry.is_file() {
                texts.push(reader.text(reader.item(entry))?);
            }
        }
    }
    Ok(texts)
}

fn is_license_file(entry: Entry, metadata: &Metadata) -> bool {
    let name = String::from_utf8_lossy(entry.name()).into_owned();
    let capitals = name.to_uppercase();
    metadata.license_files.contains(&name)
        || LICENSE_FILES
            .iter()
            .any(|start| capitals.starts_with(start))
}

fn purl(kind: &str, name: &str, version: &str) -> String {
    let name = utf8_percent_encode(name, ESCAPED_IN_PURL);
    let version = utf8_percent_encode(version, ESCAPED_IN_PURL);
    format!("pkg:{kind}/{name}@{version}")
}
