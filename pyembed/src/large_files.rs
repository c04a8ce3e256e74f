//! Lets `open` read a large bundled file in place. A descriptor would need a copy of all of it
//! first.
//!
//! The C function behind `open` is swapped, so that the object, which programs compare and alias,
//! stays the same.

use std::mem::MaybeUninit;
use std::sync::OnceLock;

use pyembed_format::{ChunkSize, Codec, Entry, Kind, ROOT};
use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCFunction, PyString};
use pyo3::{Borrowed, ffi, wrap_pyfunction};

use crate::python::{self, Object};
use crate::{bytecode, files};

type Arguments = *const *mut ffi::PyObject;
type Open = unsafe extern "C" fn(
    *mut ffi::PyObject,
    Arguments,
    isize,
    *mut ffi::PyObject,
) -> *mut ffi::PyObject;

/// For a smaller file, the copy is cheaper than a file object written in Python.
const LARGEST_COPIED: u64 = 1 << 20;

static STOCK_OPEN: OnceLock<Open> = OnceLock::new();

unsafe extern "C" {
    fn PyObject_Vectorcall(
        callable: *mut ffi::PyObject,
        arguments: Arguments,
        count: usize,
        names: *mut ffi::PyObject,
    ) -> *mut ffi::PyObject;
    fn PyInterpreterState_Main() -> *mut ffi::PyInterpreterState;
}

/// The start of `PyCFunctionObject`, the same in every version.
#[repr(C)]
struct BuiltinFunction {
    header: ffi::PyObject,
    definition: *mut ffi::PyMethodDef,
}

pub fn install(py: Python) -> PyResult<()> {
    let open = py
        .import("_io")?
        .getattr("open")?
        .cast_into::<PyCFunction>()?;
    // SAFETY: the object is a built-in function, whose definition is a writable static. Its flags
    // give its signature.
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
    // SAFETY: CPython calls this attached, with `count` live arguments. Each call returns a new
    // reference or null.
    unsafe {
        let py = Python::assume_attached();
        if count > 0
            && let Some(opener) = opener_for(&Borrowed::from_ptr(py, *arguments))
        {
            let file =
                PyObject_Vectorcall(opener.as_ptr(), arguments.add(1), count as usize - 1, names);
            // It gives `None` for a mode that it does not serve.
            if file != ffi::Py_None() {
                return file;
            }
            ffi::Py_DecRef(file);
        }
        STOCK_OPEN.get().map_or(std::ptr::null_mut(), |open| {
            open(module, arguments, count, names)
        })
    }
}

/// A function that takes the rest of `open`'s arguments, if `file` should be read in place.
fn opener_for<'py>(file: &Object<'py>) -> Option<Object<'py>> {
    let path = path_of(file)?;
    let entry = large_file(&path)?;
    // SAFETY: this thread is attached.
    let is_usable = unsafe {
        ffi::Py_IsInitialized() != 0 && ffi::PyInterpreterState_Get() == PyInterpreterState_Main()
    };
    if !is_usable {
        return None;
    }
    // The stock `open` gives the same contents, so it takes over whatever goes wrong here.
    let module = own_module(file.py()).ok()?;
    module
        .call_method1("opener", (path, entry.id(), entry.size()))
        .ok()
}

/// Other objects with a `__fspath__` are left alone, since calling it twice could be noticed.
fn path_of<'py>(file: &Object<'py>) -> Option<Bound<'py, PyString>> {
    if let Ok(text) = file.cast::<PyString>() {
        return Some(text.clone());
    }
    // Whatever fails here is no path of ours.
    if file.get_type().name().ok()? == "PosixPath" {
        file.str().ok()
    } else {
        None
    }
}

fn large_file(path: &Bound<PyString>) -> Option<Entry<'static>> {
    // SAFETY: the object is a string. Looking at one character spares most paths from being
    // encoded.
    let may_be_bundled = unsafe {
        ffi::PyUnicode_GetLength(path.as_ptr()) > 1
            && ffi::PyUnicode_ReadChar(path.as_ptr(), 1) == u32::from(ROOT.as_bytes()[1])
    };
    if !may_be_bundled && host::root() == ROOT.as_bytes() {
        return None;
    }
    let entry = files::named_by(path)?;
    let is_seekable = matches!(entry.kind(), Kind::File(Codec::Raw | Codec::ZstdChunks));
    (is_seekable && entry.size() > LARGEST_COPIED).then_some(entry)
}

/// The offset and the bytes of a part of a file that holds `position`, and `wanted` bytes from
/// there if they are few.
#[pyfunction]
fn window(py: Python<'_>, entry: u32, position: u64, wanted: u64) -> PyResult<(u64, Object<'_>)> {
    let entry = match host::bundle().map(|bundle| bundle.entry(entry)) {
        Some(Ok(entry)) if position < entry.size() => entry,
        _ => return Err(PyValueError::new_err("not a place in a file of the bundle")),
    };
    let Some(chunk_size) = entry.chunk_size() else {
        return Ok((0, python::static_view(py, entry.stored())?));
    };
    let start = position - position % chunk_size.bytes();
    let end = position + wanted.clamp(1, ChunkSize::LARGEST.bytes());
    let end = end.next_multiple_of(chunk_size.bytes()).min(entry.size());
    let bytes = files::filled_bytes(py, entry, end - start, |buffer| {
        host::read_chunks(entry, start, buffer)
    })?;
    Ok((start, bytes))
}

/// Fills a writable buffer with what `next` gives when it is told how many bytes are missing.
#[pyfunction]
fn fill(target: &Object, next: &Object) -> PyResult<()> {
    let target = PyUntypedBuffer::get(target)?;
    if target.readonly() || !target.is_c_contiguous() {
        return Err(PyValueError::new_err("not a plain writable buffer"));
    }
    let start = target.buf_ptr().cast();
    // SAFETY: the buffer is writable, in one piece, and held until this returns.
    fill_from(next, unsafe {
        std::slice::from_raw_parts_mut(start, target.len_bytes())
    })
}

/// The same into a new `bytes`.
#[pyfunction]
fn gather<'py>(size: u64, next: &Object<'py>) -> PyResult<Object<'py>> {
    files::new_bytes(next.py(), size, |buffer| fill_from(next, buffer))
}

fn fill_from(next: &Object, mut rest: &mut [MaybeUninit<u8>]) -> PyResult<()> {
    while !rest.is_empty() {
        let piece = PyUntypedBuffer::get(&next.call1((rest.len(),))?)?;
        let length = piece.len_bytes();
        // The pieces run out only if another thread closes the file.
        if !(1..=rest.len()).contains(&length) || !piece.is_c_contiguous() {
            return Err(PyValueError::new_err("I/O operation on closed file"));
        }
        // SAFETY: the buffer is in one piece, and held until it has been copied.
        let bytes = unsafe { std::slice::from_raw_parts(piece.buf_ptr().cast(), length) };
        host::copy(bytes, rest).map_err(std::io::Error::from)?;
        rest = &mut rest[length..];
    }
    Ok(())
}

fn own_module(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    if let Some(module) = MODULE.get(py) {
        return Ok(module.bind(py));
    }
    // Threads may each load one. Waiting for the first would hang a finaliser that interrupts it.
    let module = bytecode::run_own_module(py, "large_files")?;
    module.setattr("window", wrap_pyfunction!(window, py)?)?;
    module.setattr("fill", wrap_pyfunction!(fill, py)?)?;
    module.setattr("gather", wrap_pyfunction!(gather, py)?)?;
    Ok(MODULE.get_or_init(py, || module.unbind()).bind(py))
}
