//! `pyproject.toml`: what a project depends on and what it starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::document::Document;
use super::requirements::Lock;
use super::schema::{self, Settings, Text};
use super::values::Values;
use super::{App, Start, script};
use crate::report::hinted;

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
    name: Text,
    pub requires_python: Option<Text>,
    #[serde(default)]
    pub dependencies: Vec<Text>,
    #[serde(default)]
    pub dynamic: Vec<String>,
    #[serde(default)]
    scripts: BTreeMap<String, Text>,
    #[serde(default)]
    gui_scripts: BTreeMap<String, Text>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tools {
    pub packager: Settings,
    pub uv: Option<toml::Table>,
}

impl Project {
    pub fn read(document: &Document) -> Result<Self> {
        schema::check_keys(document, &document.text, &["tool", "packager"])?;
        for key in [
            "name",
            "requires-python",
            "dependencies",
            "scripts",
            "gui-scripts",
        ] {
            document.check_settings_decoded(&document.text, &["project", key])?;
        }
        document.parse(&document.text)
    }

    pub fn settings(&self) -> &Settings {
        &self.tool.packager
    }

    /// Whether the project is built into a wheel. The rule is uv's.
    pub fn is_package(&self) -> bool {
        let declared = self
            .tool
            .uv
            .as_ref()
            .and_then(|uv| uv.get("package")?.as_bool());
        declared.unwrap_or(self.build_system.is_some())
    }

    /// The project's own lock file, or that of the uv workspace which it is a member of.
    pub fn find_lock(&self, directory: &Path) -> Option<Lock> {
        let existing = |path: PathBuf| path.is_file().then_some(path);
        let workspace_lock = || {
            let name = normalize_project_name(self.metadata.as_ref()?.name.get_ref());
            let path = directory
                .ancestors()
                .skip(1)
                .find_map(|parent| existing(parent.join("uv.lock")))?;
            let lock: toml::Table = Document::read(&path).ok()?.text.parse().ok()?;
            let members = lock.get("manifest")?.get("members")?.as_array()?;
            members
                .iter()
                .any(|member| member.as_str() == Some(&name))
                .then_some(path)
        };
        let uv_lock = existing(directory.join("uv.lock"))
            .or_else(workspace_lock)
            .map(Lock::Uv);
        uv_lock.or_else(|| existing(directory.join("pylock.toml")).map(Lock::Standard))
    }

    /// Takes from the project what `[tool.packager]` leaves open.
    pub fn fill_in(&self, document: &Document, app: &mut App) -> Result<()> {
        let values = Values::new(document);
        let table = &self.settings().app;
        let Some(metadata) = &self.metadata else {
            if app.start != Start::Interpreter {
                return Ok(());
            }
            let cause = format!(
                "there is no `[project]` table in `{}`",
                document.path.display()
            );
            return Err(hinted(
                cause,
                "add one, or say what to start in `[tool.packager.app]`",
            ));
        };
        let root = Some(app.base.join("src"))
            .filter(|src| src.is_dir())
            .unwrap_or_else(|| app.base.clone());
        let scripts: BTreeMap<_, _> = metadata
            .gui_scripts
            .iter()
            .chain(&metadata.scripts)
            .collect();
        let mut name = values.name(&metadata.name)?;
        match &app.start {
            Start::Command(command) => {
                name.clone_from(command);
                if let Some(entry) = scripts.get(command) {
                    app.start = values.entry(entry)?;
                }
            }
            Start::Interpreter if scripts.is_empty() => {
                app.start = conventional_start(document, &root, &name)?
            }
            Start::Interpreter => {
                let named = |wanted: &str| {
                    scripts.iter().find(|(script, _)| {
                        normalize_project_name(script) == normalize_project_name(wanted)
                    })
                };
                let only = scripts.iter().next().filter(|_| scripts.len() == 1);
                let chosen = table
                    .name
                    .as_ref()
                    .and_then(|it| named(it.get_ref()))
                    .or_else(|| named(&name))
                    .or(only);
                let Some((script, entry)) = chosen else {
                    let names: Vec<_> = scripts.keys().map(|name| name.as_str()).collect();
                    let hint = format!(
                        "choose one with `command = \"{}\"` in `[tool.packager.app]`",
                        names[0]
                    );
                    return Err(hinted(
                        format!("the project has several scripts: `{}`", names.join("`, `")),
                        hint,
                    ));
                };
                app.start = values.entry(entry)?;
                name = values.name(&Text::new(entry.span(), (*script).clone()))?;
            }
            _ => {}
        }
        if table.name.is_none() {
            app.name = name;
        }
        if table.sources.is_none() && !self.is_package() {
            if matches!(&app.start, Start::Script(script) if !script.starts_with(&root))
                && root != app.base
            {
                app.sources.push(app.base.clone());
            }
            app.sources.push(root);
        }
        Ok(())
    }
}

fn conventional_start(document: &Document, root: &Path, name: &str) -> Result<Start> {
    let package = normalize_project_name(name).replace('-', "_");
    if root.join(&package).join("__main__.py").is_file() {
        return Ok(Start::Module(package));
    }
    let script = [
        document.path.with_file_name("main.py"),
        root.join("main.py"),
    ]
    .into_iter()
    .find(|it| it.is_file());
    script.map(Start::Script).ok_or_else(|| {
        hinted(
            format!("the project does not say what to start: `{}`", document.path.display()),
            "add `[project.scripts]`, or set `script`, `module` or `entry` in `[tool.packager.app]`",
        )
    })
}

/// The name that a directory's `pyproject.toml` gives. uv reports a malformed file when it builds the project.
pub fn project_name(directory: &Path) -> Option<String> {
    let manifest: toml::Table = Document::read(&directory.join("pyproject.toml"))
        .ok()?
        .text
        .parse()
        .ok()?;
    Some(normalize_project_name(
        manifest.get("project")?.get("name")?.as_str()?,
    ))
}

/// uv's settings in a `uv.toml`, a `pyproject.toml` or a script, if there is one. uv reports a malformed file.
pub fn read_uv_table(path: &Path) -> Option<toml::Table> {
    let document = Document::read(path).ok()?;
    let is_script = script::is_script(&document);
    let text = if is_script {
        script::embedded_toml(&document).ok()?
    } else {
        document.text
    };
    let table: toml::Table = text.parse().ok()?;
    if is_script || path.ends_with("pyproject.toml") {
        return table.get("tool")?.get("uv")?.as_table().cloned();
    }
    Some(table)
}

/// A project's name as PEP 503 spells it.
pub fn normalize_project_name(name: &str) -> String {
    name.to_lowercase()
        .split(['-', '_', '.'])
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}
