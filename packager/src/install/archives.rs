//! The wheels and source archives that indexes and lock files offer from this machine.
//!
//! A release on an index never changes, and caches count on that. These files do: people rebuild
//! them in place.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::{
    Document, Lock, follow_link, is_archive_name, is_remote, local_path, project_of_archive,
    read_table,
};
use crate::host::children;
use crate::snapshot::Key;

pub struct LocalArchives(BTreeSet<PathBuf>);

impl LocalArchives {
    /// Each source is a directory of archives, a page of links, or an index with such a page for
    /// each project.
    pub fn find(sources: &[PathBuf], lock: Option<&Lock>) -> Result<Self> {
        let mut paths = BTreeSet::new();
        for source in sources {
            if source.is_file() {
                paths.extend(linked_from(source));
            }
            for child in children(source)? {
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

    /// The projects that uv must not take from its cache.
    /// It notices a changed source archive, but not a changed wheel.
    pub fn projects_with_wheels(&self) -> BTreeSet<String> {
        let mut projects = BTreeSet::new();
        for path in &self.0 {
            if path.extension() == Some("whl".as_ref()) {
                projects.extend(project_of_archive(path));
            }
        }
        projects
    }
}

/// The local targets of a page's links.
fn linked_from(page: &Path) -> Vec<PathBuf> {
    // uv reports a page that cannot be read, if it needs that one.
    let Ok(page) = Document::read(page) else {
        return Vec::new();
    };
    let mut targets = Vec::new();
    for (at, attribute) in page.text.to_ascii_lowercase().match_indices("href=") {
        let value = page.text[at + attribute.len()..].trim_start_matches(['"', '\'']);
        let end = value.find(['"', '\'', '>']).unwrap_or(value.len());
        targets.extend(follow_link(&value[..end], page.directory()));
    }
    targets
}

/// The local files that a `pylock.toml` names.
fn locked_in(lock: &Path) -> Result<Vec<PathBuf>> {
    let directory = lock.parent().unwrap_or(lock);
    let mut paths = Vec::new();
    let mut pending = vec![toml::Value::Table(read_table(lock)?)];
    while let Some(value) = pending.pop() {
        match value {
            toml::Value::Array(items) => pending.extend(items),
            toml::Value::Table(table) => pending.extend(table.into_iter().map(|(_, value)| value)),
            toml::Value::String(text) if is_archive_name(&text) && !is_remote(&text) => {
                paths.push(local_path(&text, directory));
            }
            _ => {}
        }
    }
    Ok(paths)
}
