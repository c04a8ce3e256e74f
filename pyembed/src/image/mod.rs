//! Python's side of a start-up image. `image.py` offers the recorder places to cut. The modules
//! beside it watch what the recorder cannot see, and repair a resumed interpreter. This starts them.

mod clock;
mod services;
mod swap;
mod thaw;

use std::ffi::{CStr, CString};
use std::sync::{Mutex, OnceLock, PoisonError};

pub use host::image::Recording;
use host::image::{Callbacks, Input, Loan};
use host::process;
use pyembed_format::Settings;
use pyo3::prelude::*;
use pyo3::{ffi, types::PyList};

use crate::commands::{self, Call, Chosen};
use crate::{bytecode, python, restarts};

/// `image.py`.
static MODULE: OnceLock<Py<PyModule>> = OnceLock::new();
/// `image_arguments.py`.
static ARGUMENTS_MODULE: OnceLock<Py<PyModule>> = OnceLock::new();
/// `sys.argv` for the process that has resumed.
static ARGUMENTS: Mutex<Vec<CString>> = Mutex::new(Vec::new());

/// Chooses the command for a recording, and makes what decides it an input. The arguments that it
/// gives are only those that every start from the image has.
pub fn choose<'s>(recording: Recording, settings: &Settings<'s>, call: &Call) -> Chosen<'s> {
    if settings.commands.iter().next().is_some() {
        recording.declare(Input::Program);
    }
    if let Ok(chosen) = commands::choose(settings, call) {
        return chosen;
    }
    let first = recording.first_argument();
    let call = Call {
        arguments: first.as_slice(),
        ..*call
    };
    commands::choose(settings, &call).unwrap_or_else(|_| recording.stop("is given no command"))
}

/// Takes over a prepared interpreter, and gives it its `sys.argv`. This is the first place to cut,
/// so it may return in another process.
pub fn install(py: Python, recording: Recording, chosen: &Chosen) -> PyResult<()> {
    let module = bytecode::run_own_module(py, "image")?;
    services::add_to(&module)?;
    let part = |name| {
        let part = bytecode::run_own_module(py, name)?;
        part.setattr("image", &module)?;
        PyResult::Ok(part)
    };
    let (arguments, environment) = (part("image_arguments")?, part("image_environment")?);
    let (streams, repairs) = (part("image_streams")?, part("image_repairs")?);
    repairs.setattr("image_environment", &environment)?;

    let known = PyList::empty(py);
    for argument in &chosen.arguments {
        known.append(python::decode(py, argument.to_bytes())?)?;
    }
    // A resumed process is repaired in this order.
    arguments.call_method1("install", (known,))?;
    environment.call_method0("install")?;
    streams.call_method0("install")?;
    repairs.call_method0("install")?;
    let find_known = repairs.getattr("find")?;
    module.call_method1("install", (find_known, chosen.settings.fast_exit))?;
    MODULE.get_or_init(|| module.clone().unbind());
    ARGUMENTS_MODULE.get_or_init(|| arguments.unbind());

    clock::hide_own_readings(py)?;
    recording.begin_imports(Callbacks { accept, locate });
    recording.enter("__main__");
    module.call_method0("offer")?;
    Ok(())
}

/// What `sys.orig_argv` is to be in a recorded or resumed process, if this is one.
pub fn original_arguments<'py>(start: &Bound<'py, PyList>) -> Option<PyResult<Bound<'py, PyAny>>> {
    let module = ARGUMENTS_MODULE.get()?.bind(start.py());
    Some(module.call_method1("original_arguments", (start,)))
}

/// An image holds nothing of the exit.
pub fn end_of_app() {
    if let Some(recording) = Recording::find() {
        recording.stop("ends");
    }
    thaw::stop_watching();
}

/// The launcher calls this once it has restored the memory. It takes the steps that come before
/// Python in a normal start, and leaves to such a start whatever does not go on to run the app.
unsafe extern "C" fn accept(stack: *const usize) -> bool {
    // SAFETY: the launcher passes the first stack of its process.
    let arguments = unsafe { host::image::adopt(stack) };
    let (name, arguments) = arguments.split_first().unwrap_or((&c"", &[]));
    let Some(bundle) = host::bundle() else {
        return false;
    };
    if process::interpreter_request(name).is_some() || restarts::are_endless(arguments) {
        return false;
    }
    host::default_variables(bundle.settings());
    let call = Call {
        path: process::started_as(),
        name,
        arguments,
    };
    let Ok(chosen) = commands::choose(bundle.settings(), &call) else {
        return false;
    };
    *ARGUMENTS.lock().unwrap_or_else(PoisonError::into_inner) = chosen.arguments;
    host::image::renew()
}

/// The recorder calls this in the middle of whatever it has stopped, which never goes on.
unsafe extern "C" fn locate() -> Loan {
    // SAFETY: the interpreter is running, and this thread is its only one.
    unsafe { ffi::PyGILState_Ensure() };
    let line = Python::attach(|py| {
        let line = MODULE.get()?.call_method0(py, "locate");
        // The recorder does without a line.
        line.and_then(|line| line.extract::<String>(py)).ok()
    });
    Loan::of(line.unwrap_or_default().leak().as_bytes())
}

fn resumed_arguments<T>(work: impl FnOnce(&[&CStr]) -> T) -> T {
    let arguments = ARGUMENTS.lock().unwrap_or_else(PoisonError::into_inner);
    work(&commands::borrowed(&arguments))
}
