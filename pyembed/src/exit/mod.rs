//! Ends the process. Tearing the interpreter down is skipped where that is sure to change nothing, or on request.

mod effects;
mod heap;
mod libraries;
mod shortcuts;

use std::ffi::c_int;

use pyembed_format::{Bundle, settings};
use pyo3::prelude::*;
use pyo3::{ffi, intern};

use self::effects::Effects;
use crate::app::Outcome;
use crate::support::{self, Optimisation};

/// What `python` exits with if it cannot flush standard output.
const FLUSH_FAILED: c_int = 120;

/// What is left to do.
#[derive(Clone, Copy, PartialEq)]
pub enum Teardown {
    Full,
    Skipped,
    SkippedWithLostOutput,
}

/// Does the steps of finalisation that programs rely on, in CPython's order, and decides on the rest.
pub fn prepare(py: Python, bundle: &Bundle) -> Teardown {
    let is_fast = bundle.settings().has(settings::FAST_EXIT);
    if !is_fast && !Optimisation::Exit.is_on() {
        return Teardown::Full;
    }
    for (module, function) in [("threading", "_shutdown"), ("atexit", "_run_exitfuncs")] {
        if let Some(module) = support::loaded_module(py, module)
            && let Err(error) = module.call_method0(function)
        {
            error.write_unraisable(py, Some(&module));
        }
    }
    let may_skip = if is_fast {
        close_files(py).is_ok()
    } else {
        match effects::of_teardown(py, bundle).unwrap_or(Effects::Any) {
            Effects::None => true,
            Effects::Native(shortcuts) => {
                shortcuts.take(py);
                false
            }
            Effects::Any => false,
        }
    };
    match may_skip {
        false => Teardown::Full,
        true if flush_standard_streams(py) => Teardown::Skipped,
        true => Teardown::SkippedWithLostOutput,
    }
}

/// Returns the status to give to `exit`, which still flushes C's streams and runs its handlers.
///
/// # Safety
/// This thread must be the one that started Python, and attached. Python may not be used afterwards.
pub unsafe fn finish(outcome: Outcome, teardown: Teardown) -> c_int {
    // SAFETY: the caller vouches for the thread.
    let flushed = teardown == Teardown::Skipped || (teardown == Teardown::Full && unsafe { ffi::Py_FinalizeEx() } == 0);
    match outcome {
        Outcome::Status(status) if flushed => status,
        Outcome::Status(_) => FLUSH_FAILED,
        Outcome::Interrupted => {
            // SAFETY: no memory is involved. A shell stops a script only if the child died of the signal.
            unsafe {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::kill(libc::getpid(), libc::SIGINT);
            }
            128 + libc::SIGINT
        }
    }
}

fn standard_streams(py: Python<'_>) -> Vec<Bound<'_, PyAny>> {
    let names = [c"stdout", c"stderr", c"__stdout__", c"__stderr__", c"__stdin__"];
    names.into_iter().filter_map(|name| support::sys(py, name).ok()).filter(|stream| !stream.is_none()).collect()
}

fn flush_standard_streams(py: Python) -> bool {
    let mut streams = standard_streams(py);
    streams.sort_by_key(|stream| stream.as_ptr());
    streams.dedup_by_key(|stream| stream.as_ptr());
    let mut flushed = true;
    for stream in streams.iter().filter(|stream| !is_closed(stream)) {
        if let Err(error) = stream.call_method0(intern!(py, "flush")) {
            flushed = false;
            if support::sys(py, c"stdout").is_ok_and(|stdout| stdout.is(stream)) {
                report_lost_output(stream, error);
            }
        }
    }
    flushed
}

/// In the words of the running version.
fn report_lost_output(stdout: &Bound<PyAny>, error: PyErr) {
    let py = stdout.py();
    // SAFETY: the name ends with a zero.
    let format = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"PyErr_FormatUnraisable".as_ptr()) };
    if format.is_null() {
        return error.write_unraisable(py, Some(stdout));
    }
    let message = if support::minor_version() < 14 {
        c"Exception ignored on flushing sys.stdout"
    } else {
        c"Exception ignored while flushing sys.stdout"
    };
    error.restore(py);
    // SAFETY: this is the function's signature, an exception is set, and the format takes no arguments.
    unsafe {
        std::mem::transmute::<*mut libc::c_void, unsafe extern "C" fn(*const libc::c_char, ...)>(format)(
            message.as_ptr(),
        )
    };
}

fn is_closed(stream: &Bound<PyAny>) -> bool {
    stream.getattr(intern!(stream.py(), "closed")).and_then(|closed| closed.is_truthy()).unwrap_or(false)
}

/// Closes every file but the standard streams, so that each writes what it holds back.
fn close_files(py: Python) -> PyResult<()> {
    let base = py.import("_io")?.getattr("_IOBase")?.cast_into::<pyo3::types::PyType>()?;
    let mut subtypes = heap::TypeCache::default();
    let mut is_file = |object: &Bound<PyAny>| {
        // SAFETY: both are types. Unlike `isinstance`, this runs no code of the program's.
        subtypes.get(object, |class| unsafe { ffi::PyType_IsSubtype(class.as_type_ptr(), base.as_type_ptr()) != 0 })
    };
    let gc = crate::importer::gc_module(py)?;
    gc.call_method0("unfreeze")?;
    let mut files = Vec::new();
    heap::all(py, |object| {
        if is_file(object) {
            files.push(object.clone());
        }
        true
    })?;
    let standard = effects::with_layers(standard_streams(py));
    files.retain(|file| !is_closed(file) && !standard.iter().any(|stream| stream.is(file)));
    if files.is_empty() {
        return Ok(());
    }
    support::own_module(py, "close_files")?.call_method1("close_all", (files, gc.getattr("get_referents")?)).map(drop)
}
