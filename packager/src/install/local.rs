//! Requirements on this machine: noticing edits to them, and tidying up after their builds.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::cache;
use crate::config::{App, file_url, normalize_project_name, path_of_url};
use crate::host::children;
use crate::snapshot::Snapshot;
use crate::tool_directory::{ToolDirectory, is_build_output, is_egg_info};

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
            snapshot: Snapshot::take(path, &|entry| is_source(entry, path, app))?,
        })
    }

    pub fn is_unchanged(&self, app: &App) -> bool {
        let Some(path) = path_of_url(&self.url) else {
            return false;
        };
        let filter = |entry: &DirEntry| is_source(entry, &path, app);
        self.snapshot.confirm(&path, &filter).is_some()
    }
}

/// Leaves out what tools write into a project, or else every build would look like an edit.
fn is_source(entry: &DirEntry, project: &Path, app: &App) -> bool {
    let path = entry.path();
    if entry.file_type().is_dir() {
        ToolDirectory::of(path, true).is_none() && !is_build_output(path, project)
    } else {
        app.output.as_deref() != Some(path)
    }
}

pub struct LocalPackage {
    pub name: String,
    pub path: PathBuf,
    pub is_editable: bool,
}

/// The installed packages that came from a path on this machine.
pub fn installed(site_packages: &Path) -> Result<Vec<LocalPackage>> {
    let directories = children(site_packages)?;
    Ok(directories
        .iter()
        .filter_map(|it| read_origin(it))
        .collect())
}

/// Has the package that was built from `stand_in` name `project` as its origin.
pub fn replace_origin(site_packages: &Path, stand_in: &Path, project: &Path) -> Result<()> {
    for directory in children(site_packages)? {
        if read_origin(&directory).is_some_and(|package| package.path == stand_in) {
            write_origin(&directory, project)?;
        }
    }
    Ok(())
}

/// Records in a `.dist-info` directory that it came from `project`.
pub fn write_origin(directory: &Path, project: &Path) -> Result<()> {
    let origin = serde_json::json!({ "url": file_url(project), "dir_info": {} });
    Ok(fs_err::write(
        directory.join("direct_url.json"),
        origin.to_string(),
    )?)
}

/// `None` unless this is a `.dist-info` directory whose `direct_url.json` names a local path.
pub fn read_origin(directory: &Path) -> Option<LocalPackage> {
    let release = directory.file_name()?.to_str()?;
    let (name, _version) = release.strip_suffix(".dist-info")?.split_once('-')?;
    let origin: serde_json::Value = cache::read_json(&directory.join("direct_url.json"))?;
    let path = path_of_url(origin["url"].as_str()?)?;
    Some(LocalPackage {
        name: normalize_project_name(name),
        // This drops a `/` at the end.
        path: path.components().collect(),
        is_editable: origin["dir_info"]["editable"] == true,
    })
}

/// Removes the `build` and `*.egg-info` directories that setuptools has made in a project since
/// `marker` was created. Left there, `build` would carry deleted modules into the next wheel.
pub fn remove_build_litter(project: &Path, marker: &Path) {
    let Some(started) = creation_time(marker) else {
        return;
    };
    let walk = WalkDir::new(project).min_depth(1).max_depth(2);
    // What cannot be read or removed here was not made by this user's build, and stays.
    let entries: Vec<_> = walk.into_iter().flatten().collect();
    for entry in entries {
        let path = entry.path();
        let is_litter = is_egg_info(path) || (path == project.join("build") && holds_bdist(path));
        if entry.file_type().is_dir() && is_litter && creation_time(path) > Some(started) {
            let _ = fs_err::remove_dir_all(path);
        }
    }
}

/// `None` on a file system that does not record it. Nothing there is known to be ours to remove.
fn creation_time(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|it| it.created()).ok()
}

/// Whether a `build` directory is setuptools'. One that cannot be read is not.
fn holds_bdist(directory: &Path) -> bool {
    let Ok(children) = children(directory) else {
        return false;
    };
    let mut names = children.iter().filter_map(|child| child.file_name());
    names.any(|name| name.as_encoded_bytes().starts_with(b"bdist."))
}
