//! Requirements that live on this machine: noticing edits to them, and tidying up after their builds.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::cache;
use crate::config::{App, file_url, normalize_project_name, path_of_url};
use crate::snapshot::Snapshot;

/// A local wheel, source archive or project, as it was when installed.
#[derive(Serialize, Deserialize)]
pub struct Watched {
    /// A URL, since JSON cannot hold every path.
    url: String,
    snapshot: Snapshot,
}

impl Watched {
    pub fn take(path: &Path, app: &App) -> Result<Self> {
        Ok(Self {
            url: file_url(path),
            snapshot: Snapshot::take(path, &|entry| is_source(entry, app))?,
        })
    }

    pub fn is_unchanged(&self, app: &App) -> bool {
        path_of_url(&self.url)
            .and_then(|path| self.snapshot.confirm(&path, &|entry| is_source(entry, app)))
            .is_some()
    }
}

/// Leaves out what tools write into a project, or else every build would look like an edit.
fn is_source(entry: &DirEntry, app: &App) -> bool {
    let name = entry.file_name().to_string_lossy();
    if !entry.file_type().is_dir() {
        return app.output.as_deref() != Some(entry.path());
    }
    let is_generated = [".git", ".hg", ".svn", ".jj", ".tox", ".nox", "__pycache__"]
        .contains(&&*name)
        || name.ends_with(".egg-info")
        || (entry.depth() == 1 && ["build", "dist", "node_modules"].contains(&&*name))
        || ["pyvenv.cfg", "CACHEDIR.TAG"]
            .iter()
            .any(|marker| entry.path().join(marker).exists());
    !is_generated
}

pub struct LocalPackage {
    pub name: String,
    pub path: PathBuf,
    pub is_editable: bool,
}

/// The installed packages whose `direct_url.json` names a local path.
pub fn installed(site_packages: &Path) -> Vec<LocalPackage> {
    let package = |directory: PathBuf| {
        let (name, _version) = directory
            .file_name()?
            .to_str()?
            .strip_suffix(".dist-info")?
            .split_once('-')?;
        let origin: serde_json::Value = cache::read_json(&directory.join("direct_url.json"))?;
        Some(LocalPackage {
            name: normalize_project_name(name),
            path: path_of_url(origin["url"].as_str()?.split('#').next()?)?
                .components()
                .collect(),
            is_editable: origin["dir_info"]["editable"] == true,
        })
    };
    children(site_packages)
        .into_iter()
        .filter_map(package)
        .collect()
}

/// Removes the `build` and `*.egg-info` directories that setuptools has made in a project since `marker` was created.
/// Left there, `build` would also carry deleted modules into the next wheel.
pub fn remove_build_litter(project: &Path, marker: &Path) {
    let created = |path: &Path| path.symlink_metadata().and_then(|it| it.created()).ok();
    let Some(started) = created(marker) else {
        return;
    };
    let is_bdist = |path: &PathBuf| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"bdist."))
    };
    let directories = WalkDir::new(project)
        .min_depth(1)
        .max_depth(2)
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_dir());
    for directory in directories.map(DirEntry::into_path).collect::<Vec<_>>() {
        let is_litter = directory
            .extension()
            .is_some_and(|extension| extension == "egg-info")
            || (directory == project.join("build") && children(&directory).iter().any(is_bdist));
        if is_litter && created(&directory).is_some_and(|time| time > started) {
            let _ = fs_err::remove_dir_all(directory);
        }
    }
}

pub fn children(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = directory
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}
