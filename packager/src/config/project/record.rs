//! The metadata of a project that is no package, as a build backend would write it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use toml::Value;

use super::Project;
use super::pyproject::Metadata;
use crate::config::names::{is_project_name, module_of_project};

/// What setuptools gives a project that has no version.
const NO_VERSION: &str = "0.0.0";

#[derive(Debug)]
pub struct Record {
    pub directory: PathBuf,
    /// The name of the `.dist-info` directory.
    pub dist_info: String,
    pub has_version: bool,
    /// The text of `METADATA`.
    pub metadata: String,
    /// The entry points of each group, by their names.
    pub entry_points: BTreeMap<String, BTreeMap<String, String>>,
}

impl Record {
    /// `None` for a project with no name that it could be looked up by.
    pub fn of(project: &Project) -> Option<Self> {
        let name = project.name()?.get_ref();
        if !is_project_name(name) {
            return None;
        }
        let written = project.version().map_or(NO_VERSION, |it| it.get_ref());
        let version = match written.parse::<pep440_rs::Version>() {
            Ok(version) => version.to_string(),
            // No tool would build this project, but its code may well run.
            Err(_) => written.to_owned(),
        };
        let mut fields = vec![
            ("Metadata-Version", "2.4".to_owned()),
            ("Name", name.clone()),
            ("Version", version.clone()),
        ];
        if let Some(metadata) = &project.pyproject.project {
            fields.extend(standard_fields(metadata));
        }
        if let Some(poetry) = &project.pyproject.tool.poetry
            && !project.pyproject.has_dependencies()
        {
            let names = poetry.dependencies();
            fields.extend(names.map(|name| ("Requires-Dist", name.clone())));
        }
        let mut metadata = String::new();
        for (field, value) in fields {
            metadata += &format!("{field}: {}\n", value.replace(['\r', '\n'], " "));
        }
        let version = version.replace(|c: char| !c.is_alphanumeric() && !".+!".contains(c), "_");
        Some(Self {
            directory: project.directory().to_owned(),
            dist_info: format!("{}-{version}.dist-info", module_of_project(name)),
            has_version: project.version().is_some(),
            metadata,
            entry_points: entry_points(project),
        })
    }
}

fn standard_fields(project: &Metadata) -> Vec<(&'static str, String)> {
    let mut fields = Vec::new();
    if let Some(description) = &project.description {
        fields.push(("Summary", description.clone()));
    }
    if let Some(Value::String(license)) = &project.license {
        fields.push(("License-Expression", license.clone()));
    }
    if let Some(range) = &project.requires_python {
        fields.push(("Requires-Python", range.get_ref().clone()));
    }
    for dependency in &project.dependencies {
        fields.push(("Requires-Dist", dependency.clone()));
    }
    for (extra, dependencies) in &project.optional_dependencies {
        fields.push(("Provides-Extra", extra.clone()));
        for dependency in dependencies {
            let condition = format!("extra == \"{extra}\"");
            let line = match dependency.rsplit_once(';') {
                Some((name, marker)) => format!("{name}; ({}) and {condition}", marker.trim()),
                None => format!("{dependency} ; {condition}"),
            };
            fields.push(("Requires-Dist", line));
        }
    }
    fields
}

fn entry_points(project: &Project) -> BTreeMap<String, BTreeMap<String, String>> {
    let mut groups = BTreeMap::<String, BTreeMap<_, _>>::new();
    let mut add = |group: &str, name: &str, reference: &str| {
        let group = groups.entry(group.to_owned()).or_default();
        group.insert(name.to_owned(), reference.to_owned());
    };
    let standard = project.pyproject.project.as_ref();
    for (name, reference) in project.scripts() {
        let is_gui = standard.is_some_and(|it| it.gui_scripts.contains_key(&name));
        let group = if is_gui {
            "gui_scripts"
        } else {
            "console_scripts"
        };
        add(group, &name, reference.get_ref());
    }
    let plugins = project
        .pyproject
        .tool
        .poetry
        .iter()
        .flat_map(|it| &it.plugins);
    for (group, entries) in plugins.chain(standard.iter().flat_map(|it| &it.entry_points)) {
        for (name, reference) in entries {
            if let Value::String(reference) = reference {
                add(group, name, reference);
            }
        }
    }
    groups
}
