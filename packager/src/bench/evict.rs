//! Empties the page cache of certain files, which needs no privilege and spares all others.

use std::fs::File;
use std::path::PathBuf;

use rustix::fs::{Advice, fadvise};

/// Failures are ignored: the caller checks that the next run did read from the disk.
pub fn from_page_cache(files: &[PathBuf]) {
    if files.is_empty() {
        return;
    }
    // The kernel keeps pages that it has yet to write.
    rustix::fs::sync();
    for path in files {
        if let Ok(file) = File::open(path) {
            let _ = fadvise(&file, 0, None, Advice::DontNeed);
        }
    }
}
