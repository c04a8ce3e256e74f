//! Ends the process as `python` does. CPython's own finalisation does all the work; `fast-exit`
//! only shortens it.

mod components;
mod early;
mod heap;
mod hint;

use std::ffi::c_int;

use pyo3::exceptions::{PyKeyboardInterrupt, PySystemExit};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyInt;
use pyo3::{ffi, wrap_pyfunction};

use crate::{bytecode, python};

/// What `python` exits with if it cannot flush standard output.
const FLUSH_FAILED: c_int = 120;

/// `fast_exit.py`, once it is needed.
static FAST_EXIT: PyOnceLock<Py<PyModule>> = PyOnceLock::new();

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
    early::expect_status(plain_status(py, &error));
    // No reference may stay here, or the frames of the traceback would outlive the finalisation.
    error.restore(py);
    // SAFETY: this thread is attached, and an exception is set.
    unsafe { ffi::PyErr_Print() };
    early::expect_status(None);
    if is_interrupt {
        Outcome::Interrupted
    } else {
        Outcome::Raised
    }
}

/// The status that a `SystemExit` asks for, if reading it runs none of the app's code.
fn plain_status(py: Python, error: &PyErr) -> Option<c_int> {
    let exit = error.value(py).cast_exact::<PySystemExit>().ok()?;
    let code = exit.getattr("code").ok()?;
    if code.is_none() {
        Some(0)
    } else if code.is_instance_of::<PyInt>() {
        code.extract().ok()
    } else {
        // CPython prints it.
        Some(1)
    }
}

/// Arranges for the coming finalisation to skip what `fast-exit` allows.
pub fn shorten(py: Python) -> PyResult<()> {
    fast_exit(py)?.call_method0("install")?;
    Ok(())
}

/// Freezes the heap, as `gc.freeze` does, so that neither the collector nor `fast-exit` writes to
/// the pages of an image. The few objects that the exit must attend to stay young.
pub fn prepare_image(py: Python) -> PyResult<()> {
    // Without the GIL, an object that is tracked anew stays frozen.
    let can_pick = !python::IS_FREE_THREADED;
    fast_exit(py)?.call_method1("freeze", (can_pick,))?;
    Ok(())
}

/// Undoes [`prepare_image`], for an app that works with the collector itself.
pub fn thaw(py: Python) -> PyResult<()> {
    fast_exit(py)?.call_method0("thaw")?;
    Ok(())
}

fn fast_exit(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    if let Some(module) = FAST_EXIT.get(py) {
        return Ok(module.bind(py));
    }
    let module = bytecode::run_own_module(py, "fast_exit")?;
    module.add_function(wrap_pyfunction!(heap::survey, py)?)?;
    module.add_function(wrap_pyfunction!(heap::groups, py)?)?;
    module.add_function(wrap_pyfunction!(heap::held_from_outside, py)?)?;
    module.add_function(wrap_pyfunction!(heap::finalise, py)?)?;
    module.add_function(wrap_pyfunction!(heap::pin, py)?)?;
    module.add_function(wrap_pyfunction!(heap::make_young, py)?)?;
    module.add_function(wrap_pyfunction!(early::leave, py)?)?;
    Ok(FAST_EXIT.get_or_init(py, || module.unbind()).bind(py))
}

/// Finalises Python. Returns the status to give to `exit`.
///
/// # Safety
/// This thread must be the one that started Python, and attached. Python may not be used
/// afterwards.
pub unsafe fn finish(outcome: Outcome) -> c_int {
    early::expect_status((outcome != Outcome::Interrupted).then(|| outcome.status()));
    // SAFETY: the caller vouches for the thread.
    let is_flushed = unsafe { ffi::Py_FinalizeEx() } == 0;
    if outcome == Outcome::Interrupted {
        host::process::die_of_interrupt();
    } else if !is_flushed {
        return FLUSH_FAILED;
    }
    outcome.status()
}
