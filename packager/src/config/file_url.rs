//! Converts between paths and `file:` URLs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

pub fn file_url(path: &Path) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    format!(
        "file://{}",
        percent_encode(path.as_os_str().as_bytes(), RESERVED)
    )
}

pub fn path_of_url(url: &str) -> Option<PathBuf> {
    let path = ["file://localhost", "file://", "file:"]
        .iter()
        .find_map(|scheme| url.strip_prefix(scheme))?;
    Some(OsStr::from_bytes(&percent_decode_str(path).collect::<Vec<_>>()).into())
}

/// Whether a location is a URL of any scheme but `file:`.
pub fn is_remote(location: &str) -> bool {
    let is_scheme = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    location
        .split_once("://")
        .is_some_and(|(scheme, _)| scheme != "file" && is_scheme(scheme))
}

/// The path that a `file:` URL or a plain path stands for, when read in `directory`.
pub fn local_path(location: &str, directory: &Path) -> PathBuf {
    directory.join(path_of_url(location).unwrap_or_else(|| location.into()))
}
