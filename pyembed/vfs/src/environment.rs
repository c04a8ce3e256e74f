//! The environment variables that a running bundle reads. A privileged process ignores them all.

use std::ffi::{CStr, OsString};

use crate::system::StackString;

/// `copy` makes the loader copy each shared library instead of mapping it in place.
pub const LOADER: &str = "PYEMBED_LOADER";
/// The user's cache, which holds the store.
pub const CACHE_HOME: &str = "XDG_CACHE_HOME";
/// The user's data, among which the files named by `writable` are kept.
pub const DATA_HOME: &str = "XDG_DATA_HOME";
/// Holds `.cache`, the default for [`CACHE_HOME`].
pub const HOME: &str = "HOME";
/// Holds the store where there is no cache.
pub const TEMPORARY: &str = "TMPDIR";
/// Turns off the start-up optimisations that it lists, to measure them: `importer`, `re`, `site`.
pub const DISABLE: &str = "PYEMBED_DISABLE";

/// The variable's value, if it is set, not empty, and may be trusted.
pub fn get(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty() && !crate::privilege::is_privileged())
}

/// The same without an allocator or a lock. The value is to be used at once.
pub(crate) fn borrow(name: &str) -> Option<&'static CStr> {
    let name = StackString::<32>::of(&[name.as_bytes()]);
    // SAFETY: the name ends with a zero, and `getenv` gives null or a C string. No program may
    // change a variable while another thread reads it.
    let value = unsafe { CStr::from_ptr(libc::getenv(name.as_c_str().as_ptr()).as_ref()?) };
    (!value.is_empty() && !crate::privilege::is_privileged()).then_some(value)
}
