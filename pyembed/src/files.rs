//! Finds the files of the mounted bundle, and gives their contents to Python.

use std::borrow::Cow;
use std::mem::MaybeUninit;

use host::{Errno, Lookup};
use pyembed_format::{BundlePath, Entry};
use pyo3::exceptions::PyOSError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::python::{self, Object};

const SEPARATOR: u8 = host::SEPARATORS[0];

/// The path at which the program sees an entry.
pub fn absolute(path: &BundlePath) -> Vec<u8> {
    let [_, rest @ ..] = path.absolute_parts();
    let mut rest = rest.concat();
    for byte in rest.iter_mut().filter(|byte| **byte == b'/') {
        *byte = SEPARATOR;
    }
    [host::root(), &rest].concat()
}

pub fn join(names: &[&[u8]]) -> Vec<u8> {
    names.join(&SEPARATOR)
}

pub fn is_separator(byte: &u8) -> bool {
    host::SEPARATORS.contains(byte)
}

/// The directory of an absolute path, and the last name.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(is_separator) {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => (b"", path),
    }
}

/// The bundled file at an absolute path.
pub fn find(path: &[u8]) -> Option<Entry<'static>> {
    match host::look_up(path)? {
        Lookup::Found(entry) if entry.is_file() => Some(entry),
        _ => None,
    }
}

/// The same for a path that is a Python string.
pub fn named_by(path: &Object) -> Option<Entry<'static>> {
    find(python::encode(path)?.as_bytes())
}

/// Borrowed from the bundle, unless they are compressed.
pub fn contents(entry: Entry<'_>) -> PyResult<Cow<'_, [u8]>> {
    host::read(entry).map_err(|errno| os_error(errno, entry))
}

/// A `bytes` of this size, which `fill` fills from `entry`.
pub fn filled_bytes<'py>(
    py: Python<'py>,
    entry: Entry,
    size: u64,
    fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<(), Errno>,
) -> PyResult<Object<'py>> {
    new_bytes(py, size, |buffer| {
        fill(buffer).map_err(|errno| os_error(errno, entry))
    })
}

/// A `bytes` of this size, all of which `fill` must write.
pub fn new_bytes<'py>(
    py: Python<'py>,
    size: u64,
    fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> PyResult<()>,
) -> PyResult<Object<'py>> {
    // SAFETY: given null, this makes a `bytes` of that size, which nothing else can see yet.
    unsafe {
        let bytes = ffi::PyBytes_FromStringAndSize(std::ptr::null(), size as isize);
        let bytes = Bound::from_owned_ptr_or_err(py, bytes)?;
        let start = ffi::PyBytes_AsString(bytes.as_ptr());
        let buffer = std::slice::from_raw_parts_mut(start.cast(), size as usize);
        fill(buffer)?;
        Ok(bytes)
    }
}

pub fn os_error(errno: Errno, entry: Entry) -> PyErr {
    let path = String::from_utf8_lossy(&host::path_of(entry)).into_owned();
    let text = match errno {
        Errno::DAMAGED => "The bundle's copy of this file is damaged".to_owned(),
        _ => std::io::Error::from(errno).to_string(),
    };
    PyOSError::new_err((errno.0, text, path))
}
