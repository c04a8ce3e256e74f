//! Chooses the directory for extracted files. Other programs reach them by path, so nobody else may
//! be able to change what that path leads to.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::{environment, trust};

/// A private directory, by a path without links. The error is a sentence for the user.
pub fn choose() -> Result<PathBuf, String> {
    let mut reasons = Vec::new();
    for (parent, name) in candidates() {
        let failed = |error| format!("`{}`: {error}", parent.join(&name).display());
        match create(&parent, &name) {
            Ok(directory) if is_private(&directory) => return Ok(directory),
            // Somebody has opened or planted it, which the user should hear about.
            Ok(_) => {
                reasons = vec![failed(io::Error::other("other users can write there"))];
                break;
            }
            Err(error) => reasons.push(failed(error)),
        }
    }
    Err(format!(
        "it cannot extract files to {}; set `XDG_CACHE_HOME` to another place",
        reasons.join(", or to ")
    ))
}

fn candidates() -> Vec<(PathBuf, String)> {
    let named = |variable| {
        environment::get(variable)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let mut candidates = Vec::new();
    if let Some(cache) = named(environment::CACHE_HOME) {
        candidates.push((cache, "pyembed".to_owned()));
    } else if let Some(home) = named(environment::HOME) {
        candidates.push((home.join(".cache"), "pyembed".to_owned()));
    }
    // Containers often have a `/tmp` in which anyone may replace anything.
    let shared = [
        named(environment::TEMPORARY),
        Some("/tmp".into()),
        Some("/dev/shm".into()),
    ];
    for directory in shared.into_iter().flatten() {
        candidates.push((directory, format!("pyembed-{}", trust::user())));
    }
    candidates
}

fn create(parent: &Path, name: &str) -> io::Result<PathBuf> {
    create_private(parent)?;
    let parent = fs::canonicalize(parent)?;
    if !trust::keeps_names(&parent)? {
        return Err(io::Error::other("other users could replace it"));
    }
    let directory = parent.join(name);
    match DirBuilder::new().mode(0o700).create(&directory) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(directory),
    }
}

fn is_private(directory: &Path) -> bool {
    fs::symlink_metadata(directory).is_ok_and(|status| {
        status.is_dir() && status.uid() == trust::user() && status.mode() & 0o022 == 0
    })
}

/// Creates a directory and its parents, unless they exist.
pub fn create_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
