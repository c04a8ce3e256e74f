//! The DLL that the launcher loads after CPython's own.

#![cfg(windows)]

use std::ffi::CString;

use pyembed_windows::launch::{self, Launch};
use pyembed_windows::process;

/// # Safety
/// As [`launch::Run`] says.
#[unsafe(no_mangle)]
unsafe extern "C" fn pyembed_run(given: &'static Launch) -> ! {
    launch::adopt(given);
    let arguments = Vec::from_iter(given.arguments.iter().map(CString::as_c_str));
    // SAFETY: nothing has run yet.
    process::exit(unsafe { pyembed::run_launched(given.bundle, &arguments) })
}

const _: launch::Run = pyembed_run;
