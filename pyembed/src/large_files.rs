//! Lets `open` read a large bundled file in place. A descriptor would need a copy of all of it first.
//!
//! The C function behind `open` is swapped, so that the object, which programs compare and alias, stays the same.

use std::sync::OnceLock;

use pyembed_format::{CHUNK_SIZE, Codec, Entry, Kind, ROOT};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use pyo3::{Borrowed, ffi, wrap_pyfunction};

use crate::{importer, support};

type Arguments = *const *mut ffi::PyObject;
type Open = unsafe extern "C" fn(*mut ffi::PyObject, Arguments, isize, *mut ffi::PyObject) -> *mut ffi::PyObject;

static STOCK_OPEN: OnceLock<Open> = OnceLock::new();

/// The start of `PyCFunctionObject`, the same in every version.
#[repr(C)]
struct BuiltinFunction {
    header: ffi::PyObject,
    definition: *mut ffi::PyMethodDef,
}

pub fn install(py: Python) -> PyResult<()> {
    let open = py.import("_io")?.getattr("open")?.cast_into::<pyo3::types::PyCFunction>()?;
    // SAFETY: the object is a built-in function, whose definition is a writable static. Its flags give its signature.
    unsafe {
        let definition = &mut *(*open.as_ptr().cast::<BuiltinFunction>()).definition;
        if definition.ml_flags == ffi::METH_FASTCALL | ffi::METH_KEYWORDS {
            STOCK_OPEN.get_or_init(|| definition.ml_meth.PyCFunctionFastWithKeywords);
            definition.ml_meth.PyCFunctionFastWithKeywords = open_any;
        }
    }
    Ok(())
}

unsafe extern "C" fn open_any(
    module: *mut ffi::PyObject,
    arguments: Arguments,
    count: isize,
    names: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    unsafe extern "C" {
        fn PyObject_Vectorcall(
            callable: *mut ffi::PyObject,
            arguments: Arguments,
            count: usize,
            names: *mut ffi::PyObject,
        ) -> *mut ffi::PyObject;
        fn PyInterpreterState_Main() -> *mut ffi::PyInterpreterState;
    }
    // SAFETY: CPython calls this attached, with `count` live arguments. Each call returns a new reference or null.
    unsafe {
        let py = Python::assume_attached();
        if count > 0
            && names_large_file(&Borrowed::from_ptr(py, *arguments))
            && ffi::PyInterpreterState_Get() == PyInterpreterState_Main()
        {
            // It gives `None` for a mode that it does not serve.
            let Ok(in_place) = open_in_place(py) else { return std::ptr::null_mut() };
            let file = PyObject_Vectorcall(in_place.as_ptr(), arguments, count as usize, names);
            if file != ffi::Py_None() {
                return file;
            }
            ffi::Py_DecRef(file);
        }
        STOCK_OPEN.get().map_or(std::ptr::null_mut(), |open| open(module, arguments, count, names))
    }
}

/// Other objects with a `__fspath__` are left alone, since calling it twice could be noticed.
fn names_large_file(file: &Bound<PyAny>) -> bool {
    let is_pathlib = || file.get_type().name().is_ok_and(|name| name == "PosixPath");
    let text = file.cast::<PyString>().ok().cloned().or_else(|| is_pathlib().then(|| file.str().ok())?);
    text.is_some_and(|text| large_file(&text).is_some())
}

fn large_file(path: &Bound<PyString>) -> Option<Entry<'static>> {
    // SAFETY: the object is a string. Looking at one character spares most paths from being encoded.
    let second =
        unsafe { (ffi::PyUnicode_GetLength(path.as_ptr()) > 1).then(|| ffi::PyUnicode_ReadChar(path.as_ptr(), 1)) };
    second.filter(|&second| second == u32::from(ROOT.as_bytes()[1]))?;
    let entry = importer::find_file(support::encode(path).ok()?.as_bytes())?;
    // For a smaller file, the copy is cheaper than a file object written in Python.
    (entry.size() > CHUNK_SIZE && matches!(entry.kind(), Kind::File(Codec::Raw | Codec::ZstdChunks))).then_some(entry)
}

/// The offset and the bytes of a part of a large file that holds `position`, and the size of the file.
#[pyfunction]
fn window<'py>(path: &Bound<'py, PyString>, position: u64) -> PyResult<(u64, Bound<'py, PyAny>, u64)> {
    let entry =
        large_file(path).ok_or_else(|| pyo3::exceptions::PyValueError::new_err("not a large file of the bundle"))?;
    let Some(raw) = entry.raw() else {
        let number = position.min(entry.size() - 1) / CHUNK_SIZE;
        let size = CHUNK_SIZE.min(entry.size() - number * CHUNK_SIZE);
        let chunk = support::filled_bytes(path.py(), entry, size, |buffer| {
            pyembed_vfs::read_chunk(entry, number as usize, buffer)
        })?;
        return Ok((number * CHUNK_SIZE, chunk, entry.size()));
    };
    Ok((0, support::static_view(path.py(), raw)?, entry.size()))
}

/// Leaves the exception set if it fails.
fn open_in_place(py: Python<'_>) -> Result<&Bound<'_, PyAny>, ()> {
    static OPEN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let load = || {
        let module = support::own_module(py, "large_files")?;
        module.setattr("window", wrap_pyfunction!(window, py)?)?;
        Ok::<_, PyErr>(module.getattr("open_in_place")?.unbind())
    };
    OPEN.get_or_try_init(py, load).map(|open| open.bind(py)).map_err(|error| error.restore(py))
}
