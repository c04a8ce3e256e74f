//! What the launcher hands to the runtime.

use std::ffi::{CStr, CString};
use std::path::Path;
use std::sync::OnceLock;

/// The name of the runtime's one export.
pub const RUN: &CStr = c"pyembed_run";

/// It may be called once, by the process's only thread, with CPython's DLL loaded.
pub type Run = unsafe extern "C" fn(&'static Launch) -> !;

/// The launcher and the runtime are always compiled together, so they agree on its layout.
pub struct Launch {
    pub bundle: &'static [u8],
    /// The folder in which the bundle's files have been placed.
    pub root: &'static Path,
    /// The file that holds the bundle.
    pub program: &'static Path,
    /// The command line, with the program's name first.
    pub arguments: &'static [CString],
    /// The handle of CPython's DLL.
    pub python: usize,
    /// Checks every folder under the root. Returns whether a file had to be placed again.
    pub restore_files: &'static (dyn Fn() -> bool + Sync),
}

static LAUNCH: OnceLock<&'static Launch> = OnceLock::new();

pub fn adopt(launch: &'static Launch) {
    LAUNCH.get_or_init(|| launch);
}

pub(crate) fn current() -> &'static Launch {
    LAUNCH.get().expect("the runtime adopts the launch first")
}

/// Places deleted files again. Returns whether there were any.
pub fn restore_files() -> bool {
    (current().restore_files)()
}
