//! `pyproject.toml`, as it is written.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use toml::{Table, Value};

use super::poetry::Poetry;
use crate::config::document::{Document, read_table};
use crate::config::names::normalize_project_name;
use crate::config::schema::{Settings, Text};
use crate::config::{keys, script};

/// The keys of `[project]` and `[tool.poetry]` whose text decides what is built.
const KEYS_IN_USE: [&str; 6] = [
    "name",
    "version",
    "requires-python",
    "dependencies",
    "scripts",
    "gui-scripts",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct PyProject {
    pub project: Option<Metadata>,
    pub build_system: Option<Table>,
    pub dependency_groups: Table,
    pub tool: Tools,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Metadata {
    pub name: Text,
    pub version: Option<Text>,
    pub description: Option<String>,
    pub license: Option<Value>,
    pub requires_python: Option<Text>,
    #[serde(default)]
    pub dependencies: Vec<String>,
    #[serde(default)]
    pub optional_dependencies: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub dynamic: Vec<String>,
    #[serde(default)]
    pub scripts: BTreeMap<String, Text>,
    #[serde(default)]
    pub gui_scripts: BTreeMap<String, Text>,
    #[serde(default)]
    pub entry_points: BTreeMap<String, Table>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tools {
    pub packager: Settings,
    pub poetry: Option<Poetry>,
    pub uv: Table,
    pub pdm: Table,
    pub setuptools: Option<Table>,
    pub setuptools_scm: Option<Table>,
}

impl PyProject {
    pub fn read(document: &Document) -> Result<Self> {
        let text = &document.text;
        keys::check(document, text, &["tool", "packager"])?;
        for key in KEYS_IN_USE {
            document.check_settings_decoded(text, &["project", key])?;
            document.check_settings_decoded(text, &["tool", "poetry", key])?;
        }
        document.parse(text)
    }

    pub fn backend(&self) -> Option<&str> {
        self.build_system.as_ref()?.get("build-backend")?.as_str()
    }

    /// Whether `[project]` leaves one of these keys to the build backend.
    pub fn leaves_open(&self, keys: &[&str]) -> bool {
        let mut dynamic = self.project.iter().flat_map(|project| &project.dynamic);
        dynamic.any(|key| keys.contains(&key.as_str()))
    }

    /// Whether `[project]` lists any dependency, or says that the backend does.
    pub fn has_dependencies(&self) -> bool {
        let mut listed = self.project.iter().flat_map(|it| &it.dependencies);
        listed.next().is_some() || self.leaves_open(&["dependencies"])
    }

    /// Whether the project is a package, if it tells its tool so.
    pub fn declared_package_mode(&self) -> Option<bool> {
        let Tools {
            uv, pdm, poetry, ..
        } = &self.tool;
        if let Some(&Value::Boolean(declared)) = uv.get("package") {
            return Some(declared);
        }
        let poetry_says_no = poetry.as_ref().and_then(|it| it.package_mode) == Some(false);
        let pdm_says_no = pdm.get("distribution") == Some(&Value::Boolean(false));
        (poetry_says_no || pdm_says_no).then_some(false)
    }

    /// The groups that PDM keeps in a table of its own.
    pub fn pdm_groups(&self) -> Vec<String> {
        match self.tool.pdm.get("dev-dependencies") {
            Some(Value::Table(groups)) => groups.keys().cloned().collect(),
            _ => Vec::new(),
        }
    }
}

/// The name that a directory's `pyproject.toml` gives.
pub fn project_name(directory: &Path) -> Option<String> {
    // The file need not exist, and uv reports a malformed one when it builds the project.
    let manifest = read_table(&directory.join("pyproject.toml")).ok()?;
    let table = match manifest.get("project") {
        Some(project) => project,
        None => manifest.get("tool")?.get("poetry")?,
    };
    Some(normalize_project_name(table.get("name")?.as_str()?))
}

/// uv's settings in a `uv.toml`, a `pyproject.toml` or a script, if it has any.
pub fn read_uv_table(path: &Path) -> Result<Option<Table>> {
    let document = Document::read(path)?;
    let table: Table = if script::is_script(&document) {
        script::embedded_toml(&document)?.parse()?
    } else if path.ends_with("pyproject.toml") {
        document.text.parse()?
    } else {
        return Ok(Some(document.text.parse()?));
    };
    let settings = table.get("tool").and_then(|tool| tool.get("uv"));
    Ok(settings.and_then(Value::as_table).cloned())
}
