//! The executables of `packager run`. Each has its own directory, which goes once it has ended.
//!
//! A lock marks the directory as in use during the build. It ends as the app starts, so that the
//! app inherits no descriptor. From then on the kernel tells, by refusing to let the file be
//! written.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::lock::{lock, lock_if_unused};
use crate::host::{self, Lock};

pub const KIND: &str = "run";

/// Makes room in `runs`, and returns a new directory there with its lock.
pub fn begin(runs: &Path) -> Result<(PathBuf, File)> {
    // Without this, another run could remove the new directory before it is locked.
    let _exclusive = lock(runs, Lock::Exclusive)?;
    remove_ended(runs)?;
    let directory = tempfile::Builder::new().prefix("r").tempdir_in(runs)?;
    let in_use = lock(directory.path(), Lock::Shared)?;
    Ok((directory.keep(), in_use))
}

pub fn remove_ended(runs: &Path) -> Result<()> {
    for entry in fs_err::read_dir(runs)? {
        let directory = entry?.path();
        if directory.is_dir()
            && let Some(_exclusive) = lock_if_unused(&directory)?
            && !has_running_program(&directory)?
        {
            fs_err::remove_dir_all(directory)?;
        }
    }
    Ok(())
}

fn has_running_program(directory: &Path) -> Result<bool> {
    for entry in fs_err::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_file()
            && let Err(error) = File::options().write(true).open(entry.path())
            && host::is_busy(&error)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
