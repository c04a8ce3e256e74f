//! With `files = "disk"`, has `ld.so` load libraries from their real files.

use std::ffi::{CStr, CString, c_int, c_void};

use super::closure::Library;
use super::helper;
use super::host::{close_on_host, open_on_host};
use super::names::real_path;
use crate::mounted::Mount;

/// Loads the first library and the others, which it needs. `None` leaves it to stubs, which also
/// work where the disk is mounted `noexec`, and which explain any other failure.
pub fn load(mount: &Mount, libraries: &[Library], flags: c_int) -> Option<*mut c_void> {
    // Only a stub's helper can redirect a library before its constructors run.
    if crate::library::is_this() {
        return None;
    }
    let mut paths = Vec::new();
    for library in libraries {
        if library.needs_stub() {
            return None;
        }
        paths.push(real_path(mount, library.entry)?);
    }
    let paths: Vec<&CStr> = paths.iter().map(CString::as_c_str).collect();
    if let [path] = paths[..] {
        return open_on_host(Some(path), flags).ok();
    }

    // `ld.so` does not search the bundle's `lib`. But it loads all that a helper needs before it
    // looks for what those need in turn, and then knows them by their sonames.
    let helper = helper::create(&paths).ok()?;
    let all = open_on_host(Some(&helper.name), flags & !libc::RTLD_NODELETE).ok()?;
    let first = open_on_host(Some(paths[0]), flags);
    // SAFETY: the handle is fresh from `dlopen`, and is not used again.
    unsafe { close_on_host(all) };
    first.ok()
}
