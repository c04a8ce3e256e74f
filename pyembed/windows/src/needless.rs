//! What the runtime asks of every host, and only Linux has to act on.

use std::ffi::{CStr, CString};

/// No program has more rights than its caller. An elevated one only gets another store.
pub fn is_privileged() -> bool {
    false
}

/// There is no limit like `ulimit -v` that would let the program load and then starve it.
pub fn has_memory(_bytes: usize) -> bool {
    true
}

/// The working directory is a real one.
pub fn inherit_directory() {}

/// Paths in arguments are real ones.
pub fn restore_bundled_path(_argument: &CStr) -> Option<CString> {
    None
}

/// Debuggers find CPython by its DLL.
pub fn announce_python(_version: std::ffi::c_ulong, _state: usize) {}

/// No write is refused.
pub fn refusal_of_update() -> Option<&'static CStr> {
    None
}
