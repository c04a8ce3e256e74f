//! Converts between the build machine's paths and the bytes that bundles and binaries hold.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::Path;

pub fn of(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn to_path(bytes: &(impl AsRef<[u8]> + ?Sized)) -> &Path {
    Path::new(OsStr::from_bytes(bytes.as_ref()))
}
