//! Bytes on their way between the host and Python.

use std::ffi::c_void;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView};

use crate::Bytes;
use crate::failure::Failure;

impl Bytes {
    pub(crate) const EMPTY: Self = Self {
        data: std::ptr::null_mut(),
        length: 0,
    };

    #[inline(always)]
    pub(crate) fn copy(bytes: &[u8]) -> Result<Self, Failure> {
        let length = bytes.len();
        // SAFETY: `malloc` has no preconditions.
        let data = unsafe { libc::malloc(length + 1) }.cast::<u8>();
        if data.is_null() {
            return Err(Failure::failed(format!("out of memory for {length} bytes")));
        }
        // SAFETY: the new block has room for the bytes and the zero.
        unsafe {
            data.copy_from_nonoverlapping(bytes.as_ptr(), length);
            data.add(length).write(0);
        }
        let data = data.cast();
        Ok(Self { data, length })
    }

    pub(crate) fn as_slice(&self) -> &[u8] {
        if self.data.is_null() {
            return &[];
        }
        // SAFETY: only `copy` fills the structure.
        unsafe { std::slice::from_raw_parts(self.data.cast(), self.length) }
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        // SAFETY: the pointer is null, or `copy` has allocated it.
        unsafe { libc::free(self.data.cast()) };
    }
}

/// # Safety
/// `data` must be null, or point at `length` bytes that outlive the result.
#[inline(always)]
pub unsafe fn borrow<'a>(data: *const c_void, length: usize) -> Result<&'a [u8], Failure> {
    if length == 0 {
        Ok(&[])
    } else if data.is_null() {
        Err(Failure::null("data"))
    } else if isize::try_from(length).is_err() {
        Err(Failure::misuse("`length` is negative or too large"))
    } else {
        // SAFETY: the caller vouches for the bytes.
        Ok(unsafe { std::slice::from_raw_parts(data.cast(), length) })
    }
}

/// Hands the bytes to the host, or an empty structure if there are none.
///
/// # Safety
/// `place` must be null, or have room for the structure.
#[inline(always)]
pub unsafe fn deliver(outcome: Result<Bytes, Failure>, place: *mut Bytes) -> Result<(), Failure> {
    let (bytes, outcome) = match outcome {
        Ok(bytes) => (bytes, Ok(())),
        Err(failure) => (Bytes::EMPTY, Err(failure)),
    };
    if !place.is_null() {
        // SAFETY: the caller vouches for the place.
        unsafe { place.write(bytes) };
    }
    outcome
}

/// Where memory is short, this leaves `MemoryError` set. `PyBytes::new` would panic.
#[inline(always)]
pub fn try_to_python<'py>(py: Python<'py>, bytes: &[u8]) -> Option<Bound<'py, PyAny>> {
    // SAFETY: the pointer and the length are a slice's, and the result is a new reference.
    unsafe {
        let object = ffi::PyBytes_FromStringAndSize(bytes.as_ptr().cast(), bytes.len() as isize);
        Bound::from_owned_ptr_or_opt(py, object)
    }
}

pub fn to_python<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    try_to_python(py, bytes).ok_or_else(|| PyErr::fetch(py))
}

/// `None` unless it is a `bytes` itself. PyO3 would make two calls to CPython for this.
#[inline(always)]
pub fn contents<'a>(object: &'a Bound<PyAny>) -> Option<&'a [u8]> {
    if !object.is_exact_instance_of::<PyBytes>() {
        return None;
    }
    let (mut start, mut length) = (std::ptr::null_mut(), 0);
    // SAFETY: for such an object the call cannot fail, and its bytes last as long as it does.
    unsafe {
        ffi::PyBytes_AsStringAndSize(object.as_ptr(), &mut start, &mut length);
        Some(std::slice::from_raw_parts(start.cast(), length as usize))
    }
}

/// Takes any bytes-like object. `rule` starts the message that refuses another.
pub fn from_python<'py>(object: &Bound<'py, PyAny>, rule: &str) -> PyResult<Bound<'py, PyBytes>> {
    if let Ok(bytes) = object.cast::<PyBytes>() {
        return Ok(bytes.clone());
    }
    match PyMemoryView::from(object) {
        Ok(view) => Ok(view.call_method0("tobytes")?.cast_into()?),
        Err(error) if error.is_instance_of::<PyTypeError>(object.py()) => {
            let kind = object.get_type().name()?;
            Err(PyTypeError::new_err(format!("{rule}, not '{kind}'")))
        }
        Err(error) => Err(error),
    }
}
