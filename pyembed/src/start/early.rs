//! Takes control in the middle of CPython's start, before it imports anything from a file.
//!
//! `marshal` is the first built-in module that `importlib` asks for as it sets itself up, well
//! before `encodings`. So its entry in the table of built-in modules is pointed here.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use pyembed_format::Bundle;
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::{ffi, wrap_pyfunction};

use crate::{bytecode, importer, python};

/// The modules that CPython imports last, and that may run code of the app's packages.
const POSTPONED: [&str; 2] = ["site", "warnings"];

/// Whether CPython's start includes those modules.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    Imported,
    /// Empty modules stand in for them until [`end_postponement`].
    Postponed,
}

type Initialize = unsafe extern "C" fn() -> *mut ffi::PyObject;

/// `struct _inittab`.
#[repr(C)]
struct Builtin {
    name: *const c_char,
    initialize: Option<Initialize>,
}

#[cfg_attr(windows, link(name = "python3XX", kind = "raw-dylib"))]
unsafe extern "C" {
    static mut PyImport_Inittab: *mut Builtin;
}

/// What the hook needs, since it takes no arguments.
struct Hook {
    bundle: &'static Bundle<'static>,
    site: Site,
    initialize_marshal: Initialize,
}

static HOOK: OnceLock<Hook> = OnceLock::new();
static HAS_RUN: AtomicBool = AtomicBool::new(false);

/// # Safety
/// CPython must not be running.
pub unsafe fn hook(bundle: &'static Bundle<'static>, site: Site) {
    // SAFETY: the table is writable, and goes on until a null name.
    unsafe {
        let mut builtin = PyImport_Inittab;
        while !(*builtin).name.is_null() {
            if CStr::from_ptr((*builtin).name) == c"marshal"
                && let Some(initialize_marshal) = (*builtin).initialize.replace(run_hook)
            {
                HOOK.get_or_init(|| Hook {
                    bundle,
                    site,
                    initialize_marshal,
                });
                return;
            }
            builtin = builtin.add(1);
        }
    }
}

unsafe extern "C" fn run_hook() -> *mut ffi::PyObject {
    let Some(hook) = HOOK.get() else {
        return std::ptr::null_mut();
    };
    // Later interpreters get the stock importer, which reads the same files through the host.
    if !HAS_RUN.swap(true, Ordering::Relaxed) {
        // SAFETY: a module is initialised by an attached thread. `attach` would refuse this early.
        let py = unsafe { Python::assume_attached() };
        // Going through a Python call lets PyO3 learn that this thread is attached.
        if let Err(error) = wrap_pyfunction!(install, py).and_then(|install| install.call0()) {
            error.restore(py);
            return std::ptr::null_mut();
        }
    }
    // SAFETY: this is the function that CPython meant to call.
    unsafe { (hook.initialize_marshal)() }
}

#[pyfunction]
fn install(py: Python) -> PyResult<()> {
    let Some(hook) = HOOK.get() else {
        return Ok(());
    };
    // PyO3 would make this class when it first meets an exception, and deadlocks if there is no
    // memory for it then.
    py.get_type::<PanicException>();
    if cfg!(windows) {
        // CPython has read its variables, and is about to copy them all for `os.environ`.
        host::hide_variables(&[]);
        super::search_path::drop_outside_entries(py)?;
    }
    bytecode::match_interpreter(py)?;
    importer::install(py, hook.bundle)?;
    if hook.site == Site::Postponed {
        for name in POSTPONED {
            python::sys(py, c"modules")?.set_item(name, PyModule::new(py, name)?)?;
        }
    }
    Ok(())
}

/// Lets the postponed modules be imported.
pub fn end_postponement(py: Python) -> PyResult<()> {
    for name in POSTPONED {
        python::sys(py, c"modules")?.del_item(name)?;
    }
    Ok(())
}
