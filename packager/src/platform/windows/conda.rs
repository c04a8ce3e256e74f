//! Undoes the damage that micromamba does when it installs for Windows from another system.
//!
//! It writes the prefix into `_tkinter.pyd`, as it must for Unix, and a long one moves all that
//! follows. On Windows it leaves binaries alone.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::{cache, host};

#[derive(Deserialize)]
struct Package {
    name: String,
    extracted_package_dir: PathBuf,
}

/// The file of CPython's at `path` in the prefix, or its original if it has been rewritten. If
/// conda's cache has lost that, the build warns of a damaged file later.
pub fn unspoilt(prefix: &Path, path: &str) -> Result<PathBuf> {
    let (installed, records) = (prefix.join(path), prefix.join("conda-meta"));
    if !records.is_dir()
        || memchr::memmem::find(&fs_err::read(&installed)?, &host::bytes_of(prefix)).is_none()
    {
        return Ok(installed);
    }
    for record in fs_err::read_dir(records)? {
        if let Some(package) = cache::read_json::<Package>(&record?.path())
            && package.name == "python"
            && package.extracted_package_dir.join(path).is_file()
        {
            return Ok(package.extracted_package_dir.join(path));
        }
    }
    Ok(installed)
}
