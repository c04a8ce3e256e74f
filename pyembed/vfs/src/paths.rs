//! The absolute paths of entries, and what becomes of a damaged index.

use std::ffi::CStr;
use std::sync::OnceLock;

use pyembed_format::{Entry, ROOT};

use crate::system;

/// What parts the names in a path.
pub const SEPARATORS: &[u8] = b"/";
/// No program can add a module to a directory of the bundle unseen.
pub const IS_READ_ONLY: bool = true;

/// With `files = "disk"`, the real directory that holds all that the root does.
pub(crate) static PLACED_ROOT: OnceLock<&'static CStr> = OnceLock::new();

/// The path by which the program knows the bundle's root. [`ROOT`] always leads there too.
pub fn root() -> &'static [u8] {
    PLACED_ROOT
        .get()
        .map_or(ROOT.as_bytes(), |root| root.to_bytes())
}

/// Whether deleted files had to be placed again. The app reads its own from the bundle, so never.
pub fn restore_files() -> bool {
    false
}

/// Ends the process if the index is damaged: to carry on would make files vanish without a word.
pub fn intact<T>(result: pyembed_format::Result<T>) -> T {
    const DAMAGED: &str =
        "error: this program cannot go on: its index is damaged; get a new copy of the file\n";
    match result {
        Ok(value) => value,
        Err(_) => system::die(DAMAGED),
    }
}

/// Calls `use_path` with the entry's absolute path, which is on the stack only meanwhile.
#[inline(never)]
pub fn with_path<T>(entry: Entry, use_path: impl FnOnce(&[u8]) -> T) -> T {
    let mut buffer = [0; libc::PATH_MAX as usize];
    use_path(intact(entry.path_in(root(), &mut buffer)))
}

/// The entry's absolute path.
pub fn path_of(entry: Entry) -> Vec<u8> {
    with_path(entry, <[u8]>::to_vec)
}

/// What follows the root in an absolute path of the bundle.
pub fn below_root(path: &[u8]) -> &[u8] {
    let below = path.strip_prefix(root());
    below.or(path.strip_prefix(ROOT.as_bytes())).unwrap_or(path)
}
