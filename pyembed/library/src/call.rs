//! Calls a Python function by its name.

use std::ffi::{CStr, c_char};

use pyo3::ffi;
use pyo3::prelude::*;

use crate::failure::Failure;
use crate::threads::Attached;
use crate::{Bytes, bytes, life, names};

/// cbindgen:ignore
#[expect(unused_doc_comments, reason = "it keeps this out of the header")]
unsafe extern "C" {
    fn PyObject_CallOneArg(
        function: *mut ffi::PyObject,
        argument: *mut ffi::PyObject,
    ) -> *mut ffi::PyObject;
}

/// # Safety
/// `name` must be a C string.
#[inline(always)]
pub unsafe fn call(name: *const c_char, data: &[u8], wants_result: bool) -> Result<Bytes, Failure> {
    let admission = life::admit()?;
    let attached = Attached::new(&admission);
    // SAFETY: the caller vouches for the name.
    let returned = unsafe {
        match names::recall(attached.py(), name) {
            Some(function) => apply(&function, data),
            None => find_and_apply(attached.py(), CStr::from_ptr(name), data)?,
        }
    };
    let Some(returned) = returned else {
        return Err(raised());
    };
    if !wants_result {
        return Ok(Bytes::EMPTY);
    }
    match bytes::contents(&returned) {
        Some(bytes) => Bytes::copy(bytes),
        None => convert(&returned),
    }
}

/// `None` leaves an exception set.
#[inline(always)]
fn apply<'py>(function: &Bound<'py, PyAny>, data: &[u8]) -> Option<Bound<'py, PyAny>> {
    let argument = bytes::try_to_python(function.py(), data)?;
    // SAFETY: both objects are live, and the result is a new reference.
    unsafe {
        let returned = PyObject_CallOneArg(function.as_ptr(), argument.as_ptr());
        Bound::from_owned_ptr_or_opt(function.py(), returned)
    }
}

#[cold]
fn find_and_apply<'py>(
    py: Python<'py>,
    name: &CStr,
    data: &[u8],
) -> Result<Option<Bound<'py, PyAny>>, Failure> {
    let function = Python::attach(|_| names::find(py, name))?;
    Ok(apply(&function, data))
}

#[cold]
fn raised() -> Failure {
    Python::attach(|py| Failure::raised(py, PyErr::fetch(py)))
}

/// Inlined, it would make every call look up PyO3's thread-locals.
#[inline(never)]
fn convert(returned: &Bound<PyAny>) -> Result<Bytes, Failure> {
    if returned.is_none() {
        return Bytes::copy(b"");
    }
    let rule = "the function must return bytes, a bytes-like object or None";
    Python::attach(|py| match bytes::from_python(returned, rule) {
        Ok(bytes) => Bytes::copy(bytes.as_bytes()),
        Err(error) => Err(Failure::raised(py, error)),
    })
}
