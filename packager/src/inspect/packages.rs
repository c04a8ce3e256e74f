//! The Python packages in a bundle, which are known by their `.dist-info` directories.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use pyembed_format::{BundlePath, BundlePathBuf, Entry};

use super::component::{Component, Id, Kind, add, checked_archive};
use super::license_id;
use super::metadata::Metadata;
use crate::bundle::{Record, Wanted, normalize, path_field, purl};
use crate::config::normalize_project_name;
use crate::install::PackageOrigin;
use crate::reader::{Item, Reader};
use crate::text::printable;

/// How the names of licence files start, in capitals.
const LICENSE_FILES: [&str; 4] = ["LICEN", "COPYING", "NOTICE", "AUTHORS"];

/// The packages as they are found, before they are components.
pub struct Installed<'a> {
    found: Vec<(&'a Item<'a>, Metadata)>,
    /// For each file that a `RECORD` lists, the position in `found` of the outermost package.
    owners: HashMap<BundlePathBuf, usize>,
}

pub struct Packages<'a> {
    pub all: Vec<Package<'a>>,
    /// The app's own.
    pub own: Option<Id>,
    owners: HashMap<BundlePathBuf, usize>,
}

pub struct Package<'a> {
    pub id: Id,
    pub directory: &'a Item<'a>,
    /// As PEP 503 spells it.
    pub name: String,
    pub requirements: Vec<Wanted>,
}

impl<'a> Installed<'a> {
    pub fn find(reader: &'a Reader<'a>) -> Result<Self> {
        let mut installed = Self {
            found: Vec::new(),
            owners: HashMap::new(),
        };
        for item in &reader.items {
            if item.entry.is_directory() && item.path.has_suffix(".dist-info") {
                installed.read(reader, item)?;
            }
        }
        Ok(installed)
    }

    fn read(&mut self, reader: &Reader, directory: &'a Item<'a>) -> Result<()> {
        let path = directory.path.join("METADATA");
        let Some(text) = reader.text_at(&path)? else {
            return Ok(());
        };
        let metadata = Metadata::parse(&text)
            .with_context(|| format!("`{}` in the bundle is malformed", printable(&path)))?;
        let record = reader.text_at(&directory.path.join("RECORD"))?;
        for line in record.iter().flat_map(|text| text.lines()) {
            let field = path_field(line).trim_matches('"');
            let Some(file) = normalize(&directory.path.join("..").join(field)) else {
                continue;
            };
            let depth = |item: &Item| item.path.names().count();
            let position = self.found.len();
            let owner = self.owners.entry(file).or_insert(position);
            if *owner != position && depth(self.found[*owner].0) > depth(directory) {
                *owner = position;
            }
        }
        self.found.push((directory, metadata));
        Ok(())
    }

    pub fn has_file(&self, path: &BundlePath) -> bool {
        self.owners.contains_key(path)
    }

    pub fn add(
        self,
        components: &mut Vec<Component>,
        reader: &Reader,
        record: Option<&Record>,
    ) -> Result<Packages<'a>> {
        let first = components.len();
        let mut packages = Packages {
            all: Vec::new(),
            own: None,
            owners: self.owners,
        };
        let mut origins = Vec::new();
        for (position, (directory, metadata)) in self.found.iter().enumerate() {
            let texts = license_texts(reader, directory.entry, metadata)?;
            let mut component = describe(metadata, directory.path.name(), texts);
            component.files.push(directory.path.clone());
            let owner = packages.owners.get(&directory.path.join("METADATA"));
            let owner = owner.copied().filter(|&owner| owner != position);
            component.container = owner.map(|owner| first + owner);
            origins.push(owner.unwrap_or(position));

            if let Some(record) = record.filter(|_| owner.is_none()) {
                let name = String::from_utf8_lossy(directory.path.name());
                let is_own = record.distribution.as_deref() == Some(&name);
                packages.own = packages.own.or(is_own.then_some(first + position));
                set_provenance(&mut component, record, &name, is_own);
            }
            packages.all.push(Package {
                name: normalize_project_name(&component.name),
                id: add(components, component),
                directory,
                requirements: metadata
                    .requirements
                    .iter()
                    .filter_map(|it| Wanted::parse(it))
                    .collect(),
            });
        }
        // A copy that a package vendors is only as public as that package.
        for (package, outermost) in packages.all.iter().zip(origins) {
            let is_public = match components[first + outermost].origin {
                Some(origin) => origin == PackageOrigin::PublicIndex,
                // An older bundle shows only that a package came from a URL.
                None => {
                    let direct_url = self.found[outermost].0.path.join("direct_url.json");
                    reader.file_at(&direct_url)?.is_none()
                }
            };
            if !is_public {
                components[package.id].purl = None;
            }
        }
        Ok(packages)
    }
}

impl Packages<'_> {
    /// The outermost package that has installed this file.
    pub fn owner_of(&self, path: &BundlePath) -> Option<Id> {
        Some(self.all[*self.owners.get(path)?].id)
    }
}

fn set_provenance(component: &mut Component, record: &Record, directory: &str, is_own: bool) {
    let provenance = record.packages.get(directory);
    let archive = provenance.and_then(|it| it.archive.as_ref());
    component.archive = archive.and_then(|it| checked_archive(&it.name, &it.sha256));
    component.origin = Some(match provenance {
        Some(provenance) => provenance.origin,
        None if is_own => PackageOrigin::Local,
        None => PackageOrigin::Unknown,
    });
}

/// It gets the address that it would have on the public index, unless it says that it is private.
pub fn describe(metadata: &Metadata, file_name: &[u8], mut texts: Vec<String>) -> Component {
    if texts.is_empty() {
        texts.extend(metadata.license_text.clone());
    }
    let release = metadata.name.as_ref().zip(metadata.version.as_ref());
    let public = release.filter(|_| !metadata.is_private);
    Component {
        kind: Kind::Package,
        name: printable(metadata.name.as_ref().map_or(file_name, String::as_bytes)),
        version: metadata.version.as_ref().map(printable),
        license: metadata.license.as_ref().map(printable),
        spdx: license_id::of_package(metadata, &texts),
        purl: public.map(|(name, version)| public_address(name, version)),
        texts,
        ..Component::default()
    }
}

pub fn public_address(name: &str, version: &str) -> String {
    purl("pypi", &normalize_project_name(name), version)
}

/// The licence files in a `.dist-info` directory, and all that is in its `licenses` directory.
fn license_texts(reader: &Reader, dist_info: Entry, metadata: &Metadata) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    let mut pending = vec![dist_info];
    while let Some(directory) = pending.pop() {
        for entry in directory.children() {
            let entry = entry?;
            let name = String::from_utf8_lossy(entry.name());
            if directory.id() == dist_info.id() && !is_license_file(&name, metadata) {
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

/// Judges a name that is directly in a `.dist-info` directory.
pub fn is_license_file(name: &str, metadata: &Metadata) -> bool {
    let capitals = name.to_uppercase();
    metadata.license_files.iter().any(|listed| listed == name)
        || LICENSE_FILES
            .iter()
            .any(|start| capitals.starts_with(start))
}
