//! Locks on directories, which last as long as the file that is returned.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context as _, Result};

use crate::host::{self, Lock};

pub fn lock(directory: &Path, lock: Lock) -> Result<File> {
    host::lock(directory, lock).with_context(|| format!("cannot lock `{}`", directory.display()))
}

/// `None` if a build holds a lock on `directory`.
pub fn lock_if_unused(directory: &Path) -> Result<Option<File>> {
    let is_held = |error: &io::Error| error.kind() == ErrorKind::WouldBlock;
    match lock(directory, Lock::ExclusiveIfFree) {
        Err(error) if error.downcast_ref().is_some_and(is_held) => Ok(None),
        result => result.map(Some),
    }
}
