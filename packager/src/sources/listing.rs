//! Names a set of the app's files in a message.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::text::printable;

/// How many paths a message usually names.
pub const MOST_NAMED: usize = 10;

/// Names up to `most` paths, as seen from `base`, and counts the rest.
pub fn list(paths: &BTreeSet<PathBuf>, base: &Path, most: usize) -> String {
    let mut names = Vec::new();
    for path in paths.iter().take(most) {
        let relative = path.strip_prefix(base).unwrap_or(path);
        let name = printable(relative.as_os_str().as_encoded_bytes());
        names.push(format!("`{name}`"));
    }
    match paths.len() - names.len() {
        0 => names.join(", "),
        rest => format!("{} and {rest} more", names.join(", ")),
    }
}
