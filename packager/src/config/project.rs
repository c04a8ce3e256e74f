//! `pyproject.toml`, as it is written.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::document::{Document, read_table};
use super::names::normalize_project_name;
use super::schema::{Settings, Text, Tools};
use super::{keys, script};

/// The keys of `[project]` whose text decides what is built.
const KEYS_IN_USE: [&str; 5] = [
    "name",
    "requires-python",
    "dependencies",
    "scripts",
    "gui-scripts",
];

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Project {
    #[serde(rename = "project")]
    pub metadata: Option<Metadata>,
    build_system: Option<toml::Table>,
    #[serde(default)]
    tool: Tools,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Metadata {
    pub name: Text,
    pub requires_python: Option<Text>,
    #[serde(default)]
    dependencies: Vec<Text>,
    #[serde(default)]
    dynamic: Vec<String>,
    #[serde(default)]
    scripts: BTreeMap<String, Text>,
    #[serde(default)]
    gui_scripts: BTreeMap<String, Text>,
}

impl Project {
    pub fn read(document: &Document) -> Result<Self> {
        keys::check(document, &document.text, &["tool", "packager"])?;
        for key in KEYS_IN_USE {
            document.check_settings_decoded(&document.text, &["project", key])?;
        }
        document.parse(&document.text)
    }

    pub fn settings(&self) -> &Settings {
        &self.tool.packager
    }

    /// Whether the project is built into a wheel. The rule is uv's.
    pub fn is_package(&self) -> bool {
        if let Some(uv) = &self.tool.uv
            && let Some(toml::Value::Boolean(declared)) = uv.get("package")
        {
            return *declared;
        }
        self.build_system.is_some()
    }
}

impl Metadata {
    pub fn has_dependencies(&self) -> bool {
        !self.dependencies.is_empty() || self.dynamic.iter().any(|key| key == "dependencies")
    }

    /// The entry point of each command, for the console or not.
    pub fn all_scripts(&self) -> BTreeMap<String, Text> {
        let mut all = self.gui_scripts.clone();
        all.extend(self.scripts.clone());
        all
    }
}

/// The name that a directory's `pyproject.toml` gives.
pub fn project_name(directory: &Path) -> Option<String> {
    // The file need not exist, and uv reports a malformed one when it builds the project.
    let manifest = read_table(&directory.join("pyproject.toml")).ok()?;
    let name = manifest.get("project")?.get("name")?.as_str()?;
    Some(normalize_project_name(name))
}

/// uv's settings in a `uv.toml`, a `pyproject.toml` or a script, if it has any.
pub fn read_uv_table(path: &Path) -> Result<Option<toml::Table>> {
    let document = Document::read(path)?;
    let table: toml::Table = if script::is_script(&document) {
        script::embedded_toml(&document)?.parse()?
    } else if path.ends_with("pyproject.toml") {
        document.text.parse()?
    } else {
        return Ok(Some(document.text.parse()?));
    };
    let settings = table.get("tool").and_then(|tool| tool.get("uv"));
    Ok(settings.and_then(toml::Value::as_table).cloned())
}
