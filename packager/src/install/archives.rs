//! The wheels and source archives that indexes and lock files offer from this machine.
//!
//! A release on an index never changes, and caches count on that. These files do: people rebuild them in place.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::local::children;
use crate::config::{Document, Lock, is_archive_name, is_remote, local_path, project_of_archive};
use crate::snapshot::Key;

pub struct LocalArchives(BTreeSet<PathBuf>);

impl LocalArchives {
    /// Each source is a directory of archives, a page of links, or an index with such a page for each project.
    pub fn find(sources: &[PathBuf], lock: Option<&Lock>) -> Result<Self> {
        let mut paths = BTreeSet::new();
        for source in sources {
            if source.is_file() {
                paths.extend(linked_from(source));
            }
            for child in children(source) {
                let page = child.join("index.html");
                if page.is_file() {
                    paths.extend(linked_from(&page));
                }
                paths.insert(child);
            }
        }
        if let Some(Lock::Standard(lock)) = lock {
            paths.extend(locked_in(lock)?);
        }
        paths.retain(|path| is_archive_name(&path.to_string_lossy()) && path.is_file());
        Ok(Self(paths))
    }

    pub fn add_to(&self, key: &mut Key) -> Result<()> {
        for path in &self.0 {
            key.add_path(path).add_identity(&fs_err::metadata(path)?);
        }
        Ok(())
    }

    /// The projects that uv must not take from its cache. It notices a changed source archive, but not a wheel.
    pub fn projects_with_wheels(&self) -> BTreeSet<String> {
        let wheels = self
            .0
            .iter()
            .filter(|path| path.extension().is_some_and(|extension| extension == "whl"));
        wheels.filter_map(|path| project_of_archive(path)).collect()
    }
}

/// The local targets of a page's links.
fn linked_from(page: &Path) -> Vec<PathBuf> {
    // uv reports a page that cannot be read, if it needs that one.
    let Ok(document) = Document::read(page) else {
        return Vec::new();
    };
    let mut targets = Vec::new();
    for (at, attribute) in document.text.to_ascii_lowercase().match_indices("href=") {
        let value = document.text[at + attribute.len()..].trim_start_matches(['"', '\'']);
        let link = value
            .split(['"', '\'', '>', '#', '?'])
            .next()
            .unwrap_or(value);
        if !is_remote(link) {
            let url = if link.starts_with("file:") {
                link.to_owned()
            } else {
                format!("file:{link}")
            };
            targets.push(local_path(&url, page.parent().unwrap_or(page)));
        }
    }
    targets
}

/// The local files that a `pylock.toml` names.
fn locked_in(lock: &Path) -> Result<Vec<PathBuf>> {
    let document = Document::read(lock)?;
    let mut paths = Vec::new();
    let mut pending = vec![toml::Value::Table(document.parse(&document.text)?)];
    while let Some(value) = pending.pop() {
        match value {
            toml::Value::Array(items) => pending.extend(items),
            toml::Value::Table(table) => pending.extend(table.into_iter().map(|(_, value)| value)),
            toml::Value::String(location)
                if is_archive_name(&location) && !is_remote(&location) =>
            {
                paths.push(local_path(&location, lock.parent().unwrap_or(lock)));
            }
            _ => {}
        }
    }
    Ok(paths)
}
