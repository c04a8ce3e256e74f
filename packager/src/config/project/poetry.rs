//! `[tool.poetry]`, as far as it is needed before Poetry's own code can be run.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use pep440_rs::{Version, VersionSpecifiers};
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use crate::config::document::Document;
use crate::config::names::module_of_project;
use crate::config::python::{PATCH_LIMIT, SUPPORTED_MINORS};
use crate::config::schema::Text;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Poetry {
    pub name: Option<Text>,
    pub version: Option<Text>,
    pub package_mode: Option<bool>,
    pub extras: Table,
    pub plugins: BTreeMap<String, Table>,
    pub source: Vec<Value>,
    packages: Vec<Value>,
    dependencies: BTreeMap<String, Spanned<Value>>,
    dev_dependencies: Option<Table>,
    group: Table,
    scripts: BTreeMap<String, Spanned<Value>>,
}

impl Poetry {
    /// The names of the dependencies, optional or not.
    pub fn dependencies(&self) -> impl Iterator<Item = &String> {
        self.dependencies.keys().filter(|name| *name != "python")
    }

    pub fn groups(&self) -> Vec<String> {
        let mut groups = Vec::from_iter(self.group.keys().cloned());
        if self.dev_dependencies.is_some() {
            groups.push("dev".to_owned());
        }
        groups
    }

    /// The scripts that call a function. One that is a file is found once it is installed.
    pub fn scripts(&self) -> BTreeMap<String, Text> {
        let mut scripts = BTreeMap::new();
        for (name, script) in &self.scripts {
            let reference = match script.get_ref() {
                Value::Table(table) if table.get("type") == Some(&"file".into()) => None,
                Value::Table(table) => table.get("reference").or(table.get("callable")),
                reference => Some(reference),
            };
            if let Some(Value::String(reference)) = reference {
                scripts.insert(name.clone(), Text::new(script.span(), reference.clone()));
            }
        }
        scripts
    }

    /// Whether Poetry would find any code to put in a wheel. Many apps have none, and are
    /// installed with `--no-root`.
    pub fn has_code(&self, name: &str, directory: &Path) -> bool {
        let module = module_of_project(name);
        let places = [directory.join(&module), directory.join("src").join(&module)];
        let is_there = |path: &Path| path.is_dir() || path.with_extension("py").is_file();
        !self.packages.is_empty() || places.iter().any(|path| is_there(path))
    }

    pub fn requires_python(&self, document: &Document) -> Result<Option<VersionSpecifiers>> {
        let Some(value) = self.dependencies.get("python") else {
            return Ok(None);
        };
        match value.get_ref().as_str().and_then(parse_constraint) {
            Some(range) => Ok(Some(range)),
            None => Err(document.error(
                value.span(),
                format!("not a range of versions: `{}`", value.get_ref()),
                "write it as in \"^3.12\" or \">=3.11,<3.14\"",
            )),
        }
    }
}

/// PEP 440 has no "or", so alternatives become the versions of CPython that any of them admits.
fn parse_constraint(text: &str) -> Option<VersionSpecifiers> {
    let mut alternatives = Vec::new();
    for alternative in text.split('|').filter(|part| !part.trim().is_empty()) {
        alternatives.push(parse_range(alternative)?);
    }
    if alternatives.len() <= 1 {
        return alternatives.pop();
    }
    let mut bounds = Vec::new();
    for minor in SUPPORTED_MINORS {
        let release = |patch| Version::new([3, minor, patch].map(u64::from));
        let mut releases = (0..=PATCH_LIMIT).map(release);
        if !releases.any(|release| alternatives.iter().any(|range| range.contains(&release))) {
            bounds.push(format!("!=3.{minor}.*"));
        }
    }
    bounds.join(",").parse().ok()
}

/// Bounds stand between commas or spaces, and a space may follow an operator.
fn parse_range(text: &str) -> Option<VersionSpecifiers> {
    let mut bounds = Vec::new();
    let mut operator = String::new();
    for word in text.split([',', ' ']) {
        let version = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
        operator += &word[..word.len() - version.len()];
        if !version.is_empty() {
            bounds.extend(translate(&operator, version)?);
            operator.clear();
        }
    }
    bounds.join(",").parse().ok()
}

fn translate(operator: &str, version: &str) -> Option<Vec<String>> {
    let leading = |count| Vec::from_iter(version.split('.').take(count)).join(".");
    let from = format!(">={}", version.trim_end_matches(".*"));
    let is_release = version.split('.').count() > 2;
    Some(match operator {
        "" if version == "*" => Vec::new(),
        "^" => vec![from, format!("=={}.*", leading(1))],
        "~" => vec![from, format!("=={}.*", leading(2))],
        "" | "=" | "==" if is_release || version.ends_with('*') => vec![format!("=={version}")],
        // Poetry's markers take `3.12` for any 3.12.
        "" | "=" | "==" => vec![format!("=={version}.*")],
        "!=" => vec![format!("!={version}")],
        "<" | "<=" | ">" | ">=" | "~=" => {
            vec![format!("{operator}{}", version.trim_end_matches(".*"))]
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constraint_admits_the_versions_that_poetry_does() {
        for (constraint, expected) in [
            ("*", vec![11, 12, 13, 14, 15]),
            ("^3.12", vec![12, 13, 14, 15]),
            ("^3.9.1", vec![11, 12, 13, 14, 15]),
            ("~3.11", vec![11]),
            ("~=3.14", vec![14, 15]),
            ("3.12", vec![12]),
            ("3.12.*", vec![12]),
            ("3.12.4", vec![12]),
            (">= 3.9, <3.13", vec![11, 12]),
            (">=3.12 <3.15 !=3.13.*", vec![12, 14]),
            ("~2.7 || ^3.14", vec![14, 15]),
            ("~3.11 | ~3.13", vec![11, 13]),
        ] {
            let range = parse_constraint(constraint).unwrap();
            let mut admitted = Vec::from_iter(SUPPORTED_MINORS.map(u64::from));
            admitted.retain(|&minor| range.contains(&Version::new([3, minor, 4])));
            assert_eq!(admitted, expected, "{constraint}");
        }
        assert_eq!(parse_constraint("three"), None);
    }
}
