//! Small services of CPython's C API that PyO3 lacks, or offers only once Python has started.

use std::ffi::CStr;

use pyo3::exceptions::{PyAttributeError, PyKeyError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyCFunction, PyDict, PyList, PyString, PyTuple};

pub type Object<'py> = Bound<'py, PyAny>;

/// Whether this runtime was compiled for a CPython without the GIL, whose objects have more than a
/// count and a type in their headers.
pub const IS_FREE_THREADED: bool = size_of::<ffi::PyObject>() > 2 * size_of::<usize>();

// These are outside the stable ABI. The packager writes the version over the `XX` in a DLL's imports.
#[cfg_attr(windows, link(name = "python3XX", kind = "raw-dylib"))]
unsafe extern "C" {
    fn PyInstanceMethod_New(function: *mut ffi::PyObject) -> *mut ffi::PyObject;
    fn PyMarshal_ReadObjectFromString(data: *const u8, length: isize) -> *mut ffi::PyObject;
}

/// The 13 of Python 3.13.
pub fn minor_version() -> u8 {
    // SAFETY: this is a constant.
    (unsafe { ffi::Py_Version } >> 16) as u8
}

/// Says whether this thread is running the main program, as `python` does from 3.12 on.
/// `sys.remote_exec`, and so `pdb -p`, looks for that thread.
pub fn set_running_main(_: Python, is_running: bool) {
    type Setter = unsafe extern "C" fn(*mut ffi::PyInterpreterState);
    let name = if is_running {
        c"_PyInterpreterState_SetRunningMain"
    } else {
        c"_PyInterpreterState_SetNotRunningMain"
    };
    if minor_version() < 12 {
        return;
    }
    // SAFETY: both functions take an interpreter, to which this thread is attached. The first fails
    // only if a thread has the mark already, and none has before the app runs.
    unsafe {
        let address = host::process::symbol_of_python(name);
        if let Some(set) = std::mem::transmute::<*mut std::ffi::c_void, Option<Setter>>(address) {
            set(ffi::PyInterpreterState_Get());
        }
    }
}

/// An attribute of the main interpreter's `sys`, read even while modules are being torn down.
pub fn sys<'py>(py: Python<'py>, name: &CStr) -> PyResult<Object<'py>> {
    // SAFETY: the name is a C string, and the result is a new reference.
    let key =
        unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_FromString(name.as_ptr())) }?;
    namespace_of_sys(py)?.get_item(key)?.ok_or_else(|| {
        let name = name.to_string_lossy();
        PyAttributeError::new_err(format!("module 'sys' has no attribute '{name}'"))
    })
}

/// `PySys_GetObject` only lends its result, which another thread could free by replacing it.
fn namespace_of_sys(py: Python<'_>) -> PyResult<&Bound<'_, PyDict>> {
    static NAMESPACE: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let find = || {
        // SAFETY: this lends the interpreter's own table of modules, which nothing replaces.
        let modules = unsafe { Bound::from_borrowed_ptr(py, ffi::PyImport_GetModuleDict()) };
        let sys = modules.get_item("sys")?.cast_into::<PyModule>()?;
        Ok::<_, PyErr>(sys.dict().unbind())
    };
    Ok(NAMESPACE.get_or_try_init(py, find)?.bind(py))
}

/// `mapping[key]`, or `None`. Asking first whether it is there would leave another thread the time
/// to remove it.
pub fn item<'py>(mapping: &Object<'py>, key: &Object<'py>) -> PyResult<Option<Object<'py>>> {
    if let Ok(plain) = mapping.cast_exact::<PyDict>() {
        return plain.get_item(key);
    }
    match mapping.get_item(key) {
        Err(error) if error.is_instance_of::<PyKeyError>(key.py()) => Ok(None),
        found => found.map(Some),
    }
}

pub fn sys_list<'py>(py: Python<'py>, name: &CStr) -> PyResult<Bound<'py, PyList>> {
    Ok(sys(py, name)?.cast_into()?)
}

/// Whether a member of `sys.flags` is set.
pub fn has_flag(py: Python, name: &str) -> PyResult<bool> {
    sys(py, c"flags")?.getattr(name)?.is_truthy()
}

/// What `tuple(items)` does. Collecting an iterator with PyO3 would import `operator`, in the
/// middle of an import.
pub fn to_tuple<'py>(items: &Object<'py>) -> PyResult<Bound<'py, PyTuple>> {
    // SAFETY: this returns a new reference to a tuple.
    unsafe {
        let tuple =
            Bound::from_owned_ptr_or_err(items.py(), ffi::PySequence_Tuple(items.as_ptr()))?;
        Ok(tuple.cast_into_unchecked())
    }
}

/// What `os.fsdecode` does, unless a variable has asked for the legacy encoding.
#[cfg(windows)]
pub fn decode<'py>(py: Python<'py>, path: &[u8]) -> PyResult<Object<'py>> {
    let (start, length) = (path.as_ptr().cast(), path.len() as isize);
    // SAFETY: the pointer and length are a slice's, and the result is a new reference.
    unsafe {
        let text = ffi::PyUnicode_DecodeUTF8(start, length, c"surrogatepass".as_ptr());
        Bound::from_owned_ptr_or_err(py, text)
    }
}

/// What `os.fsdecode` does.
#[cfg(not(windows))]
pub fn decode<'py>(py: Python<'py>, path: &[u8]) -> PyResult<Object<'py>> {
    // Until its codecs are loaded, CPython needs the zero at the end.
    let path = std::ffi::CString::new(path)?;
    // SAFETY: the path is a C string, and the result is a new reference.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_DecodeFSDefault(path.as_ptr())) }
}

/// What `os.fsencode` does. `None` for anything but a string that a file could have as its path,
/// which callers leave to CPython's own code to refuse.
pub fn encode<'py>(path: &Object<'py>) -> Option<Bound<'py, PyBytes>> {
    let text = path.cast::<PyString>().ok()?;
    // SAFETY: given a string, this returns a new reference to bytes.
    unsafe {
        let bytes =
            Bound::from_owned_ptr_or_err(path.py(), ffi::PyUnicode_EncodeFSDefault(text.as_ptr()));
        Some(bytes.ok()?.cast_into_unchecked())
    }
}

pub fn unmarshal<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Object<'py>> {
    // SAFETY: the pointer and length are a slice's, and the result is a new reference.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            PyMarshal_ReadObjectFromString(data.as_ptr(), data.len() as isize),
        )
    }
}

/// A read-only `memoryview` of these very bytes.
pub fn static_view<'py>(py: Python<'py>, bytes: &'static [u8]) -> PyResult<Object<'py>> {
    let start = bytes.as_ptr().cast_mut().cast();
    // SAFETY: the bytes live for good, the view is read-only, and the result is a new reference.
    unsafe {
        let view = ffi::PyMemoryView_FromMemory(start, bytes.len() as isize, ffi::PyBUF_READ);
        Bound::from_owned_ptr_or_err(py, view)
    }
}

/// Makes a function written in Rust bind to an instance, as one written in Python does.
pub fn method<'py>(function: &Bound<'py, PyCFunction>) -> PyResult<Object<'py>> {
    // SAFETY: this takes any callable and returns a new reference.
    unsafe { Bound::from_owned_ptr_or_err(function.py(), PyInstanceMethod_New(function.as_ptr())) }
}

/// Runs a code object as the body of a module, with no frame in between.
pub fn execute(code: &Object, module: &Bound<PyModule>) -> PyResult<()> {
    let py = code.py();
    let globals = module.dict();
    if !globals.contains("__builtins__")? {
        globals.set_item("__builtins__", py.import("builtins")?.dict())?;
    }
    // SAFETY: the callers pass a module's code, which has no free variables, and the result is a
    // new reference.
    unsafe {
        let result = ffi::PyEval_EvalCode(code.as_ptr(), globals.as_ptr(), globals.as_ptr());
        Bound::from_owned_ptr_or_err(py, result)?;
    }
    Ok(())
}
