//! Why a function has failed, and each thread's record of that.

use std::ffi::{c_char, c_int};
use std::mem::ManuallyDrop;
use std::sync::LazyLock;

use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::{Bytes, PYEMBED_EXCEPTION, PYEMBED_FAILED, PYEMBED_MISUSE, PYEMBED_OK};

/// Rust's own thread-locals are gone by the time that `atexit` handlers, which may well call us,
/// run. `None` if the process has used up its keys.
static LAST: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: each value of the key comes from `malloc`.
    (unsafe { libc::pthread_key_create(&mut key, Some(libc::free)) } == 0).then_some(key)
});

pub struct Failure {
    status: c_int,
    message: String,
}

impl Failure {
    #[cold]
    pub fn misuse(message: impl Into<String>) -> Self {
        Self {
            status: PYEMBED_MISUSE,
            message: message.into(),
        }
    }

    #[cold]
    pub fn null(parameter: &str) -> Self {
        Self::misuse(format!("`{parameter}` is NULL"))
    }

    #[cold]
    pub fn failed(message: impl ToString) -> Self {
        Self {
            status: PYEMBED_FAILED,
            message: message.to_string(),
        }
    }

    #[cold]
    pub fn raised(py: Python, error: PyErr) -> Self {
        let exception = error.into_value(py).into_bound(py);
        // Where memory or the stack is used up, `traceback` cannot run.
        let message = traceback_of(&exception).unwrap_or_else(|_| format!("{exception:?}"));
        Self {
            status: PYEMBED_EXCEPTION,
            message,
        }
    }
}

fn traceback_of(exception: &Bound<PyAny>) -> PyResult<String> {
    let py = exception.py();
    let lines = py
        .import("traceback")?
        .call_method1("format_exception", (exception,))?;
    let text = PyString::new(py, "").call_method1("join", (lines,))?;
    let text = text.cast::<PyString>()?.to_string_lossy();
    Ok(text.trim_end_matches('\n').to_owned())
}

/// Gives the number that the C function returns.
#[inline(always)]
pub fn report(outcome: Result<(), Failure>) -> c_int {
    match outcome {
        Ok(()) => PYEMBED_OK,
        Err(failure) => record(failure),
    }
}

#[cold]
fn record(Failure { status, message }: Failure) -> c_int {
    if let Some(key) = *LAST {
        // With no memory for the message, an empty one is better than the last failure's.
        let copy = Bytes::copy(message.replace('\0', "\\x00").as_bytes()).unwrap_or(Bytes::EMPTY);
        let copy = ManuallyDrop::new(copy);
        // SAFETY: the key is valid, and its value is null or comes from `malloc`.
        unsafe {
            let old = libc::pthread_getspecific(key);
            libc::pthread_setspecific(key, copy.data.cast());
            libc::free(old);
        }
    }
    status
}

pub fn last() -> *const c_char {
    // SAFETY: the key is valid.
    match LAST.map(|key| unsafe { libc::pthread_getspecific(key) }) {
        Some(message) if !message.is_null() => message.cast(),
        _ => c"".as_ptr(),
    }
}
