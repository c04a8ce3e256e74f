//! A library's two paths: the one in the bundle, by which the loader reasons, and with
//! `files = "disk"` that of its real file.

use std::ffi::CString;

use pyembed_format::{Entry, ROOT};

use crate::mounted::Mount;
use crate::paths::{below_root, with_path};
use crate::resolve::strip_directory;

pub fn path_in_bundle(entry: Entry) -> Vec<u8> {
    with_path(entry, |path| [ROOT.as_bytes(), below_root(path)].concat())
}

pub fn real_path(mount: &Mount, entry: Entry) -> Option<CString> {
    let root = mount.placed_root()?.to_bytes();
    // No path has a zero byte.
    CString::new(with_path(entry, |path| [root, below_root(path)].concat())).ok()
}

/// The path in the bundle, if `path` is that of a real file.
pub fn from_real_path(mount: &Mount, path: &[u8]) -> Option<Vec<u8>> {
    let rest = strip_directory(path, mount.placed_root()?.to_bytes())?;
    Some([ROOT.as_bytes(), rest].concat())
}
