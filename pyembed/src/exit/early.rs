//! Leaves `Py_FinalizeEx` once all that remains of it is to free interned strings, types and the
//! interpreter itself. That writes to nearly every page of the heap.

use std::ffi::c_int;
use std::sync::{Mutex, PoisonError};

use pyo3::ffi;
use pyo3::prelude::*;

/// The size of CPython's table of `Py_AtExit` functions.
const MOST_EXIT_HOOKS: usize = 32;

/// What the process will exit with, unless flushing fails.
static STATUS: Mutex<Option<c_int>> = Mutex::new(None);

#[cfg_attr(windows, link(name = "python3XX", kind = "raw-dylib"))]
unsafe extern "C" {
    fn PyInterpreterState_Head() -> *mut ffi::PyInterpreterState;
    fn PyInterpreterState_Next(state: *mut ffi::PyInterpreterState)
    -> *mut ffi::PyInterpreterState;
}

/// `None` where only CPython knows how the process is to end.
pub fn expect_status(status: Option<c_int>) {
    *STATUS.lock().unwrap_or_else(PoisonError::into_inner) = status;
}

/// Ends the process, unless CPython still has something to run.
#[pyfunction]
pub fn leave(py: Python) {
    let status = *STATUS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(status) = status
        && !has_subinterpreters(py)
        && !has_exit_hooks(py)
    {
        // SAFETY: CPython would call this next, with no Python code in between.
        unsafe { libc::exit(status) };
    }
}

fn has_subinterpreters(_: Python) -> bool {
    // SAFETY: no other thread runs Python any more, and the list has at least this interpreter.
    unsafe { !PyInterpreterState_Next(PyInterpreterState_Head()).is_null() }
}

/// The table is private, but it refuses an entry when full. So this counts the room in it.
fn has_exit_hooks(_: Python) -> bool {
    extern "C" fn do_nothing() {}
    let mut room = 0;
    // SAFETY: the function stays loaded, and may be called at any time.
    while room <= MOST_EXIT_HOOKS && unsafe { ffi::Py_AtExit(Some(do_nothing)) } == 0 {
        room += 1;
    }
    room != MOST_EXIT_HOOKS
}
