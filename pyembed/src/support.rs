//! Small things that several parts of the runtime need.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use pyembed_format::{Entry, ROOT};
use pyembed_vfs::environment;
use pyo3::exceptions::{PyAttributeError, PyImportError, PyOSError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCFunction, PyString, PyTuple};

use crate::importer;

/// A start-up optimisation that can be turned off, to measure what it gives.
#[derive(Clone, Copy)]
pub enum Optimisation {
    Importer,
    Collection,
    Patterns,
    Site,
}

impl Optimisation {
    pub fn is_on(self) -> bool {
        static DISABLED: OnceLock<String> = OnceLock::new();
        let disabled = DISABLED.get_or_init(|| {
            environment::get(environment::DISABLE)
                .unwrap_or_default()
                .to_string_lossy()
                .into()
        });
        let name = ["importer", "gc", "re", "site"][self as usize];
        !disabled.split(',').any(|disabled| disabled == name)
    }
}

/// The 13 of Python 3.13.
pub fn minor_version() -> u8 {
    // SAFETY: this is a constant.
    (unsafe { ffi::Py_Version } >> 16) as u8
}

/// The absolute form of a path in the bundle's settings.
pub fn absolute(path: &[u8]) -> Vec<u8> {
    [ROOT.as_bytes(), b"/", path].concat()
}

/// An attribute of `sys`, read even while modules are being torn down.
pub fn sys<'py>(py: Python<'py>, name: &CStr) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: this returns a borrowed reference, or null with no exception set.
    let value = unsafe { Bound::from_borrowed_ptr_or_opt(py, ffi::PySys_GetObject(name.as_ptr())) };
    value.ok_or_else(|| {
        PyAttributeError::new_err(format!(
            "module 'sys' has no attribute '{}'",
            name.to_string_lossy()
        ))
    })
}

/// A module that has been imported already.
pub fn loaded_module<'py>(py: Python<'py>, name: &str) -> Option<Bound<'py, PyAny>> {
    sys(py, c"modules")
        .ok()?
        .get_item(name)
        .ok()
        .filter(|module| !module.is_none())
}

/// What `tuple(items)` does. Collecting a Python iterator in Rust would import `operator`, in the middle of an import.
pub fn to_vec<'py>(items: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
    // SAFETY: this returns a new reference to a tuple.
    let tuple = unsafe {
        Bound::from_owned_ptr_or_err(items.py(), ffi::PySequence_Tuple(items.as_ptr()))?
            .cast_into_unchecked::<PyTuple>()
    };
    Ok(tuple.into_iter().collect())
}

/// What `os.fsdecode` does.
pub fn decode<'py>(py: Python<'py>, path: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    // Until its codecs are loaded, CPython needs the zero at the end.
    let path = std::ffi::CString::new(path)?;
    // SAFETY: the path is a C string, and the result is a new reference.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_DecodeFSDefault(path.as_ptr())) }
}

/// What `os.fsencode` does to a string.
pub fn encode<'py>(path: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyBytes>> {
    // SAFETY: given a string, this returns a new reference to bytes.
    unsafe {
        Ok(
            Bound::from_owned_ptr_or_err(path.py(), ffi::PyUnicode_EncodeFSDefault(path.as_ptr()))?
                .cast_into_unchecked(),
        )
    }
}

pub fn os_error(errno: pyembed_vfs::Errno, entry: Entry) -> PyErr {
    let path = String::from_utf8_lossy(&pyembed_vfs::path_of(entry)).into_owned();
    let text = if errno.0 == libc::EIO {
        "The bundle's copy of this file is damaged".into()
    } else {
        std::io::Error::from(errno).to_string()
    };
    PyOSError::new_err((errno.0, text, path))
}

/// A `bytes` of this size, which `fill` fills from `entry`.
pub fn filled_bytes<'py>(
    py: Python<'py>,
    entry: Entry,
    size: u64,
    fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<(), pyembed_vfs::Errno>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: given null, this makes a `bytes` of that size, which nothing else can see while it is filled.
    unsafe {
        let bytes = Bound::from_owned_ptr_or_err(
            py,
            ffi::PyBytes_FromStringAndSize(std::ptr::null(), size as _),
        )?;
        let buffer = std::slice::from_raw_parts_mut(
            ffi::PyBytes_AsString(bytes.as_ptr()).cast(),
            size as usize,
        );
        fill(buffer)
            .map(|()| bytes)
            .map_err(|errno| os_error(errno, entry))
    }
}

/// A read-only `memoryview` of these very bytes.
pub fn static_view<'py>(py: Python<'py>, bytes: &'static [u8]) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the bytes live for good, the view is read-only, and the result is a new reference.
    unsafe {
        let view = ffi::PyMemoryView_FromMemory(
            bytes.as_ptr().cast_mut().cast(),
            bytes.len() as _,
            ffi::PyBUF_READ,
        );
        Bound::from_owned_ptr_or_err(py, view)
    }
}

/// Makes a function written in Rust bind to an instance, as one written in Python does.
pub fn method<'py>(function: &Bound<'py, PyCFunction>) -> PyResult<Bound<'py, PyAny>> {
    unsafe extern "C" {
        fn PyInstanceMethod_New(function: *mut ffi::PyObject) -> *mut ffi::PyObject;
    }
    // SAFETY: this takes any callable and returns a new reference.
    unsafe { Bound::from_owned_ptr_or_err(function.py(), PyInstanceMethod_New(function.as_ptr())) }
}

/// Runs a code object as the body of a module, with no frame in between.
pub fn execute(code: &Bound<PyAny>, module: &Bound<PyModule>) -> PyResult<()> {
    let (py, globals) = (code.py(), module.dict());
    if !globals.contains("__builtins__")? {
        globals.set_item("__builtins__", py.import("builtins")?.dict())?;
    }
    // SAFETY: the callers pass a module's code, which has no free variables, and the result is a new reference.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyEval_EvalCode(code.as_ptr(), globals.as_ptr(), globals.as_ptr()),
        )
        .map(drop)
    }
}

/// Runs one of the modules in `pyembed/python`, which every bundle carries. It stays out of `sys.modules`.
pub fn own_module<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyModule>> {
    let source = importer::find_file(&absolute(format!(".packager/{name}.py").as_bytes()));
    let bytecode = source.and_then(importer::bytecode_of);
    let bytecode = bytecode
        .ok_or_else(|| PyImportError::new_err(format!("the bundle lacks its `{name}` module")))?;
    let module = PyModule::new(py, &format!("_pyembed.{name}"))?;
    execute(&crate::bytecode::load(py, bytecode)?.code, &module)?;
    Ok(module)
}
