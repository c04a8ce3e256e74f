//! Which directories other users can tamper with.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether only root can choose what `directory` holds. The path must be canonical.
pub fn belongs_to_system(directory: &Path) -> io::Result<bool> {
    for ancestor in directory.ancestors() {
        let status = fs::symlink_metadata(ancestor)?;
        if !status.is_dir() || status.uid() != 0 || status.mode() & 0o022 != 0 {
            return Ok(false);
        }
    }
    Ok(true)
}
