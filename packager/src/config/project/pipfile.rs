//! A `Pipfile`, as far as it is needed before Pipenv can be run.

use std::path::Path;

use anyhow::Result;
use toml::{Table, Value};

use crate::config::document::Document;
use crate::config::python::RequestedVersion;

/// Every other table is a category of packages.
const OTHER_TABLES: [&str; 6] = [
    "source", "packages", "requires", "scripts", "pipfile", "pipenv",
];

pub struct Pipfile(Table);

impl Pipfile {
    pub fn read(path: &Path) -> Result<Self> {
        let document = Document::read(path)?;
        document.check_settings_decoded(&document.text, &[])?;
        Ok(Self(document.parse(&document.text)?))
    }

    /// The categories beside `packages`. `dev-packages` goes by the name `dev`.
    pub fn groups(&self) -> Vec<String> {
        let mut groups = Vec::new();
        for name in self.0.keys() {
            if name == "dev-packages" {
                groups.push("dev".to_owned());
            } else if !OTHER_TABLES.contains(&name.as_str()) {
                groups.push(name.clone());
            }
        }
        groups
    }

    /// The version that the file asks for, if it can be bundled. Pipenv too only prefers it.
    pub fn python(&self) -> Option<RequestedVersion> {
        let requires = self.0.get("requires")?;
        let keys = ["python_version", "python_full_version"];
        let written = keys.into_iter().find_map(|key| requires.get(key));
        let version = RequestedVersion::parse(written.and_then(Value::as_str)?)?;
        version.is_supported().then_some(RequestedVersion {
            patch: None,
            ..version
        })
    }
}
