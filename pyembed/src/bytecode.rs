//! The bundle's `.pyc` files: a header, the code, a table of regular expressions, and that table's length.

use pyembed_format::Entry;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::support;

const HEADER_LENGTH: usize = 16;

pub struct Compiled<'py> {
    pub code: Bound<'py, PyAny>,
    pub patterns: Option<Bound<'py, PyDict>>,
}

/// The marshalled code and the marshalled table, which may be empty.
pub fn split(file: &[u8]) -> (&[u8], &[u8]) {
    let parts = || {
        let (rest, length) = file.get(HEADER_LENGTH..)?.split_last_chunk()?;
        rest.split_at_checked(
            rest.len()
                .checked_sub(u32::from_le_bytes(*length) as usize)?,
        )
    };
    parts().unwrap_or_default()
}

/// Unmarshals a file straight from the mapping, unless it is compressed.
pub fn load<'py>(py: Python<'py>, file: Entry) -> PyResult<Compiled<'py>> {
    let bytes = pyembed_vfs::read(file).map_err(|errno| support::os_error(errno, file))?;
    let (code, table) = split(&bytes);
    let patterns = if table.is_empty() {
        None
    } else {
        Some(unmarshal(py, table)?.cast_into()?)
    };
    Ok(Compiled {
        code: unmarshal(py, code)?,
        patterns,
    })
}

fn unmarshal<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    unsafe extern "C" {
        fn PyMarshal_ReadObjectFromString(data: *const u8, length: isize) -> *mut ffi::PyObject;
    }
    // SAFETY: the pointer and length are a slice's, and the result is a new reference.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            PyMarshal_ReadObjectFromString(data.as_ptr(), data.len() as _),
        )
    }
}
