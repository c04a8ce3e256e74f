//! Ends the process as `python` does. CPython's own finalisation does all the work; `fast-exit`
//! only shortens it.

mod components;
mod heap;
mod hint;

use std::ffi::c_int;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::{ffi, wrap_pyfunction};

use crate::{bytecode, python};

/// What `python` exits with if it cannot flush standard output.
const FLUSH_FAILED: c_int = 120;

/// How the app ended, if not by `SystemExit`.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Returned,
    Raised,
    /// By an uncaught `KeyboardInterrupt`.
    Interrupted,
}

impl Outcome {
    /// The status that a shell would report.
    pub fn status(self) -> c_int {
        match self {
            Self::Returned => 0,
            Self::Raised => 1,
            Self::Interrupted => 128 + libc::SIGINT,
        }
    }
}

/// Prints an uncaught exception. For `SystemExit`, CPython finalises itself and exits, so this does
/// not return.
pub fn report(py: Python, error: PyErr) -> Outcome {
    // Before 3.14, a subclass counts as any other exception.
    let is_interrupt = if python::minor_version() >= 14 {
        error.is_instance_of::<PyKeyboardInterrupt>(py)
    } else {
        error.get_type(py).is(py.get_type::<PyKeyboardInterrupt>())
    };
    // The exception itself is what must be shown, whatever becomes of the hint.
    let _ = hint::add(error.value(py));
    // No reference may stay here, or the frames of the traceback would outlive the finalisation.
    error.restore(py);
    // SAFETY: this thread is attached, and an exception is set.
    unsafe { ffi::PyErr_Print() };
    if is_interrupt {
        Outcome::Interrupted
    } else {
        Outcome::Raised
    }
}

/// Arranges for the coming finalisation to skip what `fast-exit` allows.
pub fn shorten(py: Python) -> PyResult<()> {
    let module = bytecode::run_own_module(py, "fast_exit")?;
    module.add_function(wrap_pyfunction!(heap::survey, py)?)?;
    module.add_function(wrap_pyfunction!(heap::groups, py)?)?;
    module.add_function(wrap_pyfunction!(heap::held_from_outside, py)?)?;
    module.add_function(wrap_pyfunction!(heap::finalise, py)?)?;
    module.add_function(wrap_pyfunction!(heap::pin, py)?)?;
    module.call_method0("install")?;
    Ok(())
}

/// Finalises Python. Returns the status to give to `exit`.
///
/// # Safety
/// This thread must be the one that started Python, and attached. Python may not be used
/// afterwards.
pub unsafe fn finish(outcome: Outcome) -> c_int {
    // SAFETY: the caller vouches for the thread.
    let is_flushed = unsafe { ffi::Py_FinalizeEx() } == 0;
    if outcome == Outcome::Interrupted {
        host::process::die_of_interrupt();
    } else if !is_flushed {
        return FLUSH_FAILED;
    }
    outcome.status()
}
