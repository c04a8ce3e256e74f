//! Reads the bills of materials that packages ship (PEP 770), as CycloneDX or SPDX in JSON.
//!
//! Many tools write these, so each field is taken only if it has the expected form.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::component::{self, Component, Id, checked_archive};
use super::packages::{Package, Packages};
use crate::config::normalize_project_name;
use crate::reader::Reader;
use crate::text::printable;

/// A document's components by its own names for them, and which of those needs which.
#[derive(Default)]
struct Document<'a> {
    components: Vec<(Option<&'a str>, Component)>,
    edges: Vec<(&'a str, &'a str)>,
}

/// Returns the paths of the documents that could not be read.
pub fn add(
    components: &mut Vec<Component>,
    reader: &Reader,
    packages: &Packages,
) -> Result<Vec<String>> {
    let mut unread = Vec::new();
    for package in &packages.all {
        let mut pending = Vec::from_iter(package.directory.entry.child(b"sboms")?);
        while let Some(entry) = pending.pop() {
            if entry.is_directory() {
                pending.extend(entry.children().collect::<Result<Vec<_>, _>>()?);
            } else if entry.is_file() {
                let file = reader.item(entry);
                let path = printable(&file.path);
                let text = reader.text(file)?;
                // What is not JSON is as unknown a form as JSON of another kind.
                let json = serde_json::from_str(text.trim_start_matches('\u{feff}'));
                match Document::read(&json.unwrap_or(Value::Null)) {
                    Some(document) => document.add(components, package, packages, &path),
                    None => unread.push(path),
                }
            }
        }
    }
    Ok(unread)
}

impl<'a> Document<'a> {
    fn read(json: &'a Value) -> Option<Self> {
        if json["bomFormat"] == "CycloneDX" {
            Some(Self::from_cyclonedx(json))
        } else if json["spdxVersion"].is_string() {
            Some(Self::from_spdx(json))
        } else {
            None
        }
    }

    fn from_cyclonedx(json: &'a Value) -> Self {
        let mut document = Self::default();
        let mut pending = Vec::from_iter(items(&json["components"]).iter().rev());
        while let Some(part) = pending.pop() {
            // What is excluded served only the build.
            if part["scope"] == "excluded" || part["type"] == "file" {
                continue;
            }
            pending.extend(items(&part["components"]).iter().rev());
            let licenses = items(&part["licenses"]).iter().filter_map(|it| {
                let license = &it["license"];
                [&it["expression"], &license["id"], &license["name"]]
                    .into_iter()
                    .find_map(text)
            });
            let licenses: Vec<_> = licenses.collect();
            let mut hashes = items(&part["hashes"]).iter();
            let sha256 = hashes.find(|it| it["alg"] == "SHA-256");
            let details = Component {
                version: text(&part["version"]),
                license: (!licenses.is_empty()).then(|| licenses.join(" AND ")),
                purl: text(&part["purl"]),
                cpe: text(&part["cpe"]),
                optional: part["scope"] == "optional",
                ..Component::default()
            };
            let sha256 = sha256.and_then(|it| it["content"].as_str());
            document.push(&part["bom-ref"], &part["name"], sha256, details);
        }
        for node in items(&json["dependencies"]) {
            for needed in items(&node["dependsOn"]) {
                document
                    .edges
                    .extend(node["ref"].as_str().zip(needed.as_str()));
            }
        }
        document
    }

    fn from_spdx(json: &'a Value) -> Self {
        let mut document = Self::default();
        for part in items(&json["packages"]) {
            let stated = |key| text(&part[key]).filter(|it| it != "NOASSERTION" && it != "NONE");
            let reference = |kind| {
                let mut references = items(&part["externalRefs"]).iter();
                text(&references.find(|it| it["referenceType"] == kind)?["referenceLocator"])
            };
            let mut hashes = items(&part["checksums"]).iter();
            let sha256 = hashes.find(|it| it["algorithm"] == "SHA256");
            let details = Component {
                version: stated("versionInfo"),
                license: stated("licenseConcluded").or(stated("licenseDeclared")),
                purl: reference("purl"),
                cpe: reference("cpe23Type"),
                ..Component::default()
            };
            let sha256 = sha256.and_then(|it| it["checksumValue"].as_str());
            document.push(&part["SPDXID"], &part["name"], sha256, details);
        }
        for relation in items(&json["relationships"]) {
            if relation["relationshipType"] == "DEPENDS_ON" {
                let needed = relation["relatedSpdxElement"].as_str();
                document
                    .edges
                    .extend(relation["spdxElementId"].as_str().zip(needed));
            }
        }
        document
    }

    fn push(&mut self, key: &'a Value, name: &Value, sha256: Option<&str>, details: Component) {
        if let Some(name) = text(name) {
            let component = Component {
                archive: sha256.and_then(|it| checked_archive(&name, it)),
                name,
                ..details
            };
            self.components.push((key.as_str(), component));
        }
    }

    fn add(self, components: &mut Vec<Component>, package: &Package, all: &Packages, path: &str) {
        let mut ids: HashMap<&str, Id> = HashMap::new();
        for (key, mut part) in self.components {
            if is_not_inside(&part, package, all) {
                continue;
            }
            part.container = Some(package.id);
            part.listed_in = Some(path.to_owned());
            // auditwheel lists a system package once for each library that it took from it.
            let is_same = |it: &Component| {
                (it.container, &it.name, &it.version, &it.purl)
                    == (part.container, &part.name, &part.version, &part.purl)
                    && it.listed_in.is_some()
            };
            let known = components.iter().position(is_same);
            let id = known.unwrap_or_else(|| component::add(components, part));
            ids.extend(key.map(|key| (key, id)));
        }
        for (from, to) in self.edges {
            if let (Some(&from), Some(&to)) = (ids.get(from), ids.get(to)) {
                components[from].dependencies.insert(to);
            }
        }
    }
}

/// Some documents list the package itself or its modules, or the packages that it merely requires.
fn is_not_inside(part: &Component, package: &Package, all: &Packages) -> bool {
    let Some(purl) = &part.purl else {
        return normalize_project_name(&part.name) == package.name;
    };
    let Some(release) = purl.strip_prefix("pkg:pypi/") else {
        return false;
    };
    let name = normalize_project_name(release.split(['@', '?', '#']).next().unwrap_or(release));
    let is_required = package.requirements.iter().any(|it| it.name == name);
    let is_installed = all.all.iter().any(|it| it.name == name);
    is_required || is_installed || part.version.is_none()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|it| !it.is_empty()).map(printable)
}
