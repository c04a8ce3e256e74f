//! The environment variables that a running bundle reads. A privileged process ignores them all.

use std::ffi::OsString;

/// `copy` makes the loader copy each shared library instead of mapping it in place.
pub const LOADER: &str = "PYEMBED_LOADER";
/// The user's cache, in which files named by `extract` are placed.
pub const CACHE_HOME: &str = "XDG_CACHE_HOME";
/// Holds `.cache`, the default for [`CACHE_HOME`].
pub const HOME: &str = "HOME";
/// Holds the extracted files where there is no cache.
pub const TEMPORARY: &str = "TMPDIR";
/// Turns off the start-up optimisations that it lists, to measure them: `importer`, `re`, `site`.
pub const DISABLE: &str = "PYEMBED_DISABLE";

/// The variable's value, if it is set, not empty, and may be trusted.
pub fn get(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty() && !crate::privilege::is_privileged())
}
