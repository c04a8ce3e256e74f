//! Finds the lock file that settles an app's dependencies.

use std::path::{Path, PathBuf};

use super::document::read_table;
use super::names::normalize_project_name;

#[derive(Debug, PartialEq, Eq)]
pub enum Lock {
    /// `uv.lock`, or `script.py.lock`.
    Uv(PathBuf),
    /// `pylock.toml` (PEP 751).
    Standard(PathBuf),
}

impl Lock {
    /// A project's own lock file, or that of the uv workspace which it is a member of.
    pub(super) fn of_project(name: &str, directory: &Path) -> Option<Self> {
        if let Some(path) = file_in(directory, "uv.lock") {
            return Some(Self::Uv(path));
        }
        let mut parents = directory.ancestors().skip(1);
        if let Some(path) = parents.find_map(|parent| file_in(parent, "uv.lock"))
            && has_member(&path, name)
        {
            return Some(Self::Uv(path));
        }
        file_in(directory, "pylock.toml").map(Self::Standard)
    }

    pub(super) fn of_script(script: &Path) -> Option<Self> {
        let mut name = script.as_os_str().to_owned();
        name.push(".lock");
        let path = PathBuf::from(name);
        path.is_file().then_some(Self::Uv(path))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Uv(path) | Self::Standard(path) => path,
        }
    }
}

fn file_in(directory: &Path, name: &str) -> Option<PathBuf> {
    let path = directory.join(name);
    path.is_file().then_some(path)
}

fn has_member(lock: &Path, project: &str) -> bool {
    // A lock further up may be an unrelated project's, whose faults must not stop this build.
    let Ok(lock) = read_table(lock) else {
        return false;
    };
    if let Some(manifest) = lock.get("manifest")
        && let Some(toml::Value::Array(members)) = manifest.get("members")
    {
        return members.contains(&normalize_project_name(project).into());
    }
    false
}
