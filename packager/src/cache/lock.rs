//! Locks on directories, which last as long as the file that is returned.

use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, Result};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

pub fn lock(directory: &Path, operation: FlockOperation) -> Result<File> {
    let file = fs_err::File::open(directory)?.into_file();
    rustix::io::retry_on_intr(|| flock(&file, operation))
        .with_context(|| format!("cannot lock `{}`", directory.display()))?;
    Ok(file)
}

/// `None` if a build holds a lock on `directory`.
pub fn lock_if_unused(directory: &Path) -> Result<Option<File>> {
    match lock(directory, FlockOperation::NonBlockingLockExclusive) {
        Err(error) if error.downcast_ref() == Some(&Errno::WOULDBLOCK) => Ok(None),
        result => result.map(Some),
    }
}
