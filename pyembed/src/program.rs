//! A whole process that is Python: a bundle made by `packager build`, or a child interpreter of a Rust host.

use std::ffi::{CStr, CString, OsStr, c_int};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use pyembed_format::{Bundle, raw_settings as settings};
use pyembed_vfs::process::{self, InterpreterRequest};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::initialize::{Plan, Stopped, initialize};
use crate::{app, exit, restarts, support};

/// Checking a record takes some nanoseconds. A larger index is checked only where it is used.
const MOST_ENTRIES_CHECKED_AT_START: u32 = 8192;
/// With less to spare, CPython aborts because it cannot even raise `MemoryError`.
const MEMORY_TO_START: usize = 2 << 20;
const CANNOT_EXECUTE: c_int = 126;
/// What `python` exits with, as for a bad value in one of its variables.
const FAILED_TO_INITIALIZE: c_int = 1;
/// How a build checks that the interpreter starts. It runs no code of anyone's.
const START_CHECK: [&CStr; 4] = [c"-I", c"-S", c"-c", c""];

/// The `main` of a bundle that the launcher has started.
///
/// # Safety
/// It must be the first thing that the process does.
pub unsafe fn run_launched(bytes: &'static [u8], arguments: &[&CStr]) -> c_int {
    let opened = Bundle::open(bytes).and_then(|bundle| {
        let is_small = bundle.entry_count() <= MOST_ENTRIES_CHECKED_AT_START;
        let bundle = if is_small {
            bundle.with_checked_index()?
        } else {
            bundle
        };
        Ok(&*Box::leak(Box::new(bundle)))
    });
    match opened {
        // SAFETY: the caller vouches for the moment.
        Ok(bundle) => unsafe { run(bundle, arguments, request(arguments), true) },
        Err(error) => refuse(&format!("{error}; get a new copy of the file")),
    }
}

pub fn request(arguments: &[&CStr]) -> Option<InterpreterRequest> {
    process::interpreter_request(Path::new(OsStr::from_bytes(arguments.first()?.to_bytes())))
}

pub fn refuse(reason: &str) -> c_int {
    eprintln!("error: this program cannot start: {reason}");
    CANNOT_EXECUTE
}

/// Runs the app, or a plain `python` if that was requested or there is no app. Returns the exit status.
///
/// # Safety
/// Python must not have been started. If `launched`, there must be no other thread.
pub unsafe fn run(
    bundle: &'static Bundle<'static>,
    arguments: &[&CStr],
    request: Option<InterpreterRequest>,
    launched: bool,
) -> c_int {
    let is_plain = request.is_some() || !app::has_entry_point(bundle);
    let plan = match plan(
        bundle,
        arguments.get(1..).unwrap_or_default(),
        request,
        is_plain,
        launched,
    ) {
        Ok(plan) => plan,
        Err(reason) => return refuse(&reason),
    };
    // SAFETY: the caller vouches for the moment.
    match unsafe { initialize(bundle, &plan) } {
        Ok(()) => {}
        Err(Stopped::Exit(status)) => return status,
        Err(Stopped::Failed(reason)) => {
            refuse(&reason);
            return FAILED_TO_INITIALIZE;
        }
    }
    let outcome = Python::attach(|py| {
        let runs_app =
            !is_plain || (launched && app::has_entry_point(bundle) && script_is_this_program(py));
        runs_app.then(|| {
            let _ = set_original_arguments(py);
            app::run_to_exit(py, bundle)
        })
    });
    unsafe extern "C" {
        fn Py_RunMain() -> c_int;
    }
    // SAFETY: this thread started Python and is still attached, and nothing uses Python afterwards.
    unsafe { outcome.map_or_else(|| Py_RunMain(), |outcome| exit::finish(outcome)) }
}

/// Mounts the bundle and decides on Python's command line.
fn plan(
    bundle: &'static Bundle<'static>,
    arguments: &[&CStr],
    request: Option<InterpreterRequest>,
    is_plain: bool,
    launched: bool,
) -> Result<Plan, String> {
    let is_privileged = pyembed_vfs::is_privileged();
    if is_plain && is_privileged {
        return Err("a setuid or `setcap` program never acts as a plain Python interpreter".into());
    }
    let is_start_check = is_plain && arguments == START_CHECK;
    if is_plain && !is_start_check && bundle.raw_settings().has(settings::NO_INTERPRETER) {
        return Err(
            "it was started as `sys.executable`, but built with `interpreter = false`".into(),
        );
    }
    if !is_plain {
        restarts::check(arguments)?;
    }
    if !pyembed_vfs::has_memory(MEMORY_TO_START) {
        return Err("it is out of memory; raise `ulimit -v` if that is set".into());
    }
    let interpreter = process::interpreter_path()
        .map_err(|error| format!("it needs `/proc` to find its own file: {error}"))?;
    let options = pyembed_vfs::Options {
        interpreter: Some(interpreter.clone()),
        launched,
        skip_extraction: is_start_check,
    };
    pyembed_vfs::mount(bundle, options)?;

    let own_path = |path: &Path| CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
    let arguments = if is_plain {
        arguments
            .iter()
            .map(|argument| restore_bundled_path(argument))
            .collect()
    } else {
        let options = [c"-s"]
            .into_iter()
            .chain(is_privileged.then_some(c"-E"))
            .chain([c"--"]);
        // As for a script, `sys.argv[0]` is the path that was executed.
        options
            .map(CStr::to_owned)
            .chain([own_path(process::started_as())])
            .chain(arguments.iter().map(|&argument| argument.into()))
            .collect()
    };
    let link = match request {
        Some(InterpreterRequest::Link(path)) => {
            Some(own_path(&std::path::absolute(&path).unwrap_or(path)))
        }
        _ => None,
    };
    Ok(Plan {
        arguments,
        link,
        interpreter,
        isolated: !is_plain,
        defer_site: !is_plain,
        signal_handlers: true,
        may_set_variables: launched,
        allocator: 0,
    })
}

/// A bundled file that reached us through a shell was turned into a descriptor on the way.
fn restore_bundled_path(argument: &CStr) -> CString {
    let fd = argument
        .to_str()
        .ok()
        .and_then(|text| text.strip_prefix("/proc/self/fd/")?.parse().ok());
    let path = fd
        .and_then(pyembed_vfs::identify)
        .and_then(|entry| CString::new(pyembed_vfs::path_of(entry)).ok());
    path.unwrap_or_else(|| argument.into())
}

/// Programs restart themselves with `[sys.executable, *sys.argv]`, which names the bundle as the script.
fn script_is_this_program(py: Python) -> bool {
    let identity = |path: &Path| {
        std::fs::metadata(path)
            .ok()
            .map(|status| (status.dev(), status.ino()))
    };
    let script = || {
        Some(
            support::encode(
                support::sys(py, c"argv")
                    .ok()?
                    .get_item(0)
                    .ok()?
                    .cast()
                    .ok()?,
            )
            .ok()?
            .as_bytes()
            .to_vec(),
        )
    };
    let script = script()
        .filter(|script| !script.starts_with(b"-"))
        .and_then(|script| identity(Path::new(&std::ffi::OsString::from_vec(script))));
    script.is_some() && script == identity(Path::new("/proc/self/exe"))
}

fn set_original_arguments(py: Python) -> PyResult<()> {
    let arguments = PyList::new(py, [support::sys(py, c"executable")?])?;
    arguments.call_method1("extend", (support::sys(py, c"argv")?,))?;
    py.import("sys")?.setattr("orig_argv", arguments)
}
