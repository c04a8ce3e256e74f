//! The module `pyembed_host`, through which Python calls the functions that the host has registered.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyAttributeError, PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyDict, PyTuple};

use crate::failure::Failure;
use crate::{Bytes, HostFunction, bytes, child, cpu};

pub type Function = unsafe extern "C" fn(*mut c_void, *const c_char, usize, *mut Bytes) -> c_int;

#[derive(Clone, Copy)]
struct Registered {
    name: &'static CStr,
    function: Function,
    /// The address that the host has given, for any thread to pass back.
    context: usize,
}

static REGISTERED: Mutex<BTreeMap<&[u8], Registered>> = Mutex::new(BTreeMap::new());

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

fn registered() -> MutexGuard<'static, BTreeMap<&'static [u8], Registered>> {
    REGISTERED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether Python has called the host on this thread, and is waiting for it to return.
pub fn is_inside_one() -> bool {
    IS_INSIDE.get()
}

pub fn module() -> pyembed::Module {
    pyembed::module!(pyembed_host)
}

pub fn register(name: &CStr, function: HostFunction, context: *mut c_void) -> Result<(), Failure> {
    let function = function.ok_or_else(|| Failure::null("function"))?;
    let shown = name.to_string_lossy();
    if !is_name(&shown) {
        return Err(Failure::misuse(format!(
            "a host function's name must be a letter followed by letters, digits and `_`, \
             not `{shown}`"
        )));
    }
    let mut registered = registered();
    if registered.contains_key(name.to_bytes()) {
        let message = format!("a host function has this name already: `{shown}`");
        return Err(Failure::misuse(message));
    }
    let name: &CStr = Box::leak(name.into());
    let context = context as usize;
    let entry = Registered {
        name,
        function,
        context,
    };
    registered.insert(name.to_bytes(), entry);
    Ok(())
}

fn is_name(name: &str) -> bool {
    let is_part = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.chars().all(is_part)
}

/// The functions that the host has registered. Each takes bytes and returns bytes.
#[pymodule(gil_used = false)]
fn pyembed_host(module: &Bound<PyModule>) -> PyResult<()> {
    module.setattr("__getattr__", wrap_pyfunction!(look_up, module)?)
}

/// Python asks here for each name that the module lacks, so the host may register one at any time.
#[pyfunction(pass_module)]
fn look_up<'py>(module: &Bound<'py, PyModule>, name: &str) -> PyResult<Bound<'py, PyCFunction>> {
    let py = module.py();
    // A child of `multiprocessing` imports the app's modules, which must not fail for this.
    if child::is_this() && is_name(name) {
        return wrap_pyfunction!(out_of_reach, py);
    }
    let Some(entry) = registered().get(name.as_bytes()).copied() else {
        let message = format!("the host has registered no function '{name}'");
        return Err(PyAttributeError::new_err(message));
    };
    let call = move |arguments: &Bound<PyTuple>, keywords: Option<&Bound<PyDict>>| {
        entry.call(arguments, keywords).map(Bound::unbind)
    };
    let function = PyCFunction::new_closure(py, Some(entry.name), None, call)?;
    module.setattr(name, &function)?;
    Ok(function)
}

#[pyfunction(signature = (*_arguments))]
fn out_of_reach(_arguments: &Bound<PyTuple>) -> PyResult<()> {
    Err(PyRuntimeError::new_err(
        "a child interpreter cannot call the host's functions, which are in another process",
    ))
}

impl Registered {
    fn call<'py>(
        self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = arguments.py();
        let rule = "a host function takes one bytes-like argument or none";
        if arguments.len() > 1 || keywords.is_some_and(|keywords| !keywords.is_empty()) {
            return Err(PyTypeError::new_err(rule));
        }
        let argument = match arguments.iter().next() {
            Some(argument) => argument,
            None => bytes::to_python(py, b"")?,
        };
        let argument = bytes::from_python(&argument, rule)?;
        let data = argument.as_bytes();
        let Reply { status, bytes } = py.detach(|| self.run(data));
        if status == 0 {
            return bytes::to_python(py, bytes.as_slice());
        }
        Err(PyRuntimeError::new_err(match bytes.as_slice() {
            [] => format!(
                "`{}` has failed with status {status}",
                self.name.to_string_lossy()
            ),
            message => String::from_utf8_lossy(message).into_owned(),
        }))
    }

    fn run(self, data: &[u8]) -> Reply {
        let mut bytes = Bytes::EMPTY;
        let (context, start) = (self.context as *mut c_void, data.as_ptr().cast());
        let was_inside = IS_INSIDE.replace(true);
        // SAFETY: the host has vouched for the function and its context.
        let status =
            unsafe { cpu::call_host(context, start, data.len(), &mut bytes, self.function) };
        IS_INSIDE.set(was_inside);
        Reply { status, bytes }
    }
}

struct Reply {
    status: c_int,
    bytes: Bytes,
}

// SAFETY: the bytes are its own, and any thread may free them.
unsafe impl Send for Reply {}

/// What an unwinder asks about the frame of `cpu::call_host`. Unwinding through CPython would leave
/// it corrupt, so this tells C++ to call `std::terminate` instead.
pub extern "C" fn stop_unwinding() -> c_int {
    const FATAL_PHASE1_ERROR: c_int = 3;
    FATAL_PHASE1_ERROR
}
