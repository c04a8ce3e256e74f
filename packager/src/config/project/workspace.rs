//! uv's workspaces: a root's members, and a member's root.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use toml::{Table, Value};
use walkdir::WalkDir;

use crate::config::document::read_table;
use crate::tool_directory::ToolDirectory;

pub struct Workspace {
    root: PathBuf,
    members: GlobSet,
    excluded: GlobSet,
}

impl Workspace {
    /// `settings` is the `[tool.uv]` of the project in `root`.
    pub fn declared(root: &Path, settings: &Table) -> Result<Option<Self>> {
        let Some(table) = settings.get("workspace") else {
            return Ok(None);
        };
        let globs = |key| {
            let place = root.join("pyproject.toml");
            let context = || format!("bad `{key}` of the workspace in `{}`", place.display());
            read_globs(table.get(key)).with_context(context)
        };
        Ok(Some(Self {
            root: root.to_owned(),
            members: globs("members")?,
            excluded: globs("exclude")?,
        }))
    }

    /// The `uv.lock` of the workspace that `directory` is a member of. The lock itself is not
    /// asked, since it may be stale or malformed.
    pub fn lock_above(directory: &Path) -> Result<Option<PathBuf>> {
        for root in directory.ancestors().skip(1) {
            let (lock, manifest) = (root.join("uv.lock"), root.join("pyproject.toml"));
            if !lock.is_file() || !manifest.is_file() {
                continue;
            }
            let manifest = read_table(&manifest)?;
            if let Some(Value::Table(uv)) = manifest.get("tool").and_then(|tool| tool.get("uv"))
                && let Some(workspace) = Self::declared(root, uv)?
                && workspace.has_member(directory)
            {
                return Ok(Some(lock));
            }
        }
        Ok(None)
    }

    fn has_member(&self, directory: &Path) -> bool {
        let Ok(relative) = directory.strip_prefix(&self.root) else {
            return false;
        };
        self.members.is_match(relative)
            && !self.excluded.is_match(relative)
            && directory.join("pyproject.toml").is_file()
    }

    /// The members' directories, from the root.
    pub fn members(&self) -> Vec<PathBuf> {
        let walk = WalkDir::new(&self.root).min_depth(1).sort_by_file_name();
        let directories = walk.into_iter().filter_entry(|entry| {
            entry.file_type().is_dir()
                && entry.file_name() != "node_modules"
                && ToolDirectory::of(entry.path(), true).is_none()
        });
        let mut members = Vec::new();
        // A directory that cannot be read holds nothing that could be built.
        for entry in directories.flatten() {
            if self.has_member(entry.path())
                && let Ok(relative) = entry.path().strip_prefix(&self.root)
            {
                members.push(relative.to_owned());
            }
        }
        members
    }
}

/// uv reports a value that is no list of strings.
fn read_globs(list: Option<&Value>) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    let items = list.and_then(Value::as_array).into_iter().flatten();
    for pattern in items.filter_map(Value::as_str) {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        set.add(GlobBuilder::new(pattern).literal_separator(true).build()?);
    }
    Ok(set.build()?)
}
