//! Reads the `RECORD` in which an installer lists a distribution's files.

use pyembed_format::BundlePathBuf;

use super::layout::{Layout, normalize};

/// A line is `path,hash,size`, and only the path can hold a comma.
pub fn path_field(line: &str) -> &str {
    line.rsplitn(3, ',').last().unwrap_or(line)
}

/// The entry that a line is about, unless that would be outside the bundle.
pub fn path_in(line: &str, layout: &Layout) -> Option<BundlePathBuf> {
    normalize(&layout.packages.join(path_field(line).trim_matches('"')))
}
