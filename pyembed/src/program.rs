//! A whole process that is Python: a bundle made by `packager build`, or a child interpreter of a
//! Rust host.

use std::ffi::{CStr, CString, c_int};

use host::process::{self, InterpreterRequest};
use pyembed_format::{Bundle, List, Settings};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::commands::{self, Call, Usage};
use crate::exit::{self, Outcome};
use crate::image::{self, Recording};
use crate::start::{self, Allocator, Invocation, Profile, Stopped};
use crate::{app, python, restarts};

/// Checking a record takes some nanoseconds. A larger index is checked only where it is used.
const MOST_ENTRIES_CHECKED_AT_START: u32 = 8192;
/// With less to spare, CPython aborts because it cannot even raise `MemoryError`.
const MEMORY_TO_START: usize = 2 << 20;
/// The arguments with which a build checks that the interpreter starts. They run no code.
const START_CHECK: [&CStr; 4] = [c"-I", c"-S", c"-c", c""];
/// What a shell reports for a program that it found but could not run.
const CANNOT_EXECUTE: c_int = 126;
/// What `python` exits with, as for a bad value in one of its variables.
const FAILED_TO_INITIALIZE: c_int = 1;

#[cfg_attr(windows, link(name = "python3XX", kind = "raw-dylib"))]
unsafe extern "C" {
    fn Py_RunMain() -> c_int;
}

/// Why the process ends before Python is running.
enum Failure {
    /// The host or the bundle will not have it.
    Refused(String),
    Stopped(Stopped),
    NoCommand(Usage),
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Stopped(error.into())
    }
}

impl From<Stopped> for Failure {
    fn from(stopped: Stopped) -> Self {
        Self::Stopped(stopped)
    }
}

impl Failure {
    /// Returns the exit status.
    fn report(self) -> c_int {
        let (reason, status) = match self {
            Self::NoCommand(usage) => return usage.report(),
            Self::Stopped(Stopped::Exit(status)) => return status,
            Self::Stopped(Stopped::Failed(reason)) => (reason, FAILED_TO_INITIALIZE),
            Self::Refused(reason) => (reason, CANNOT_EXECUTE),
        };
        process::report(&format!("this program cannot start: {reason}"));
        status
    }
}

/// Says why the program cannot start, and returns the exit status.
pub fn refuse(reason: String) -> c_int {
    Failure::Refused(reason).report()
}

/// What the process is.
#[derive(Clone, Copy, PartialEq)]
pub enum Container {
    /// A bundle, which the launcher has started.
    Bundle,
    RustHost,
}

/// What the process was started for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    App,
    Python,
    StartCheck,
}

/// The `main` of a bundle that the launcher has started.
///
/// # Safety
/// It must be the first thing that the process does.
pub unsafe fn run_launched(bytes: &'static [u8], arguments: &[&CStr]) -> c_int {
    let bundle = match open(bytes) {
        Ok(bundle) => bundle,
        Err(error) => return refuse(format!("{error}; get a new copy of the file")),
    };
    let (name, arguments) = arguments.split_first().unwrap_or((&c"", &[]));
    let settings = bundle.settings();
    // A resumed process takes the steps before Python again, so they are no part of its image.
    let recording = Recording::find().inspect(|recording| recording.pause());
    let request = process::interpreter_request(name);
    if let Some(recording) = recording
        && (request.is_some() || settings.is_plain_python())
    {
        recording.stop("is that of a plain `python`, which has no entry point");
    }
    // A child interpreter has only the options and variables that its parent passes on.
    if let Some(request) = request {
        // SAFETY: the caller vouches for the moment.
        return unsafe { run_plain(bundle, arguments, Some(request), Container::Bundle) };
    }
    host::default_variables(settings);
    if settings.is_plain_python() {
        let mut fixed = commands::c_strings(settings.options);
        fixed.append(&mut commands::c_strings(settings.arguments));
        let arguments = [&commands::borrowed(&fixed), arguments].concat();
        // SAFETY: the caller vouches for the moment.
        return unsafe { run_plain(bundle, &arguments, None, Container::Bundle) };
    }
    // As for a script, `sys.argv[0]` is the path that was executed.
    let call = Call {
        path: process::started_as(),
        name,
        arguments,
    };
    // SAFETY: the caller vouches for the moment.
    unsafe { run_app(bundle, &call) }.unwrap_or_else(Failure::report)
}

fn open(bytes: &'static [u8]) -> pyembed_format::Result<&'static Bundle<'static>> {
    let mut bundle = Bundle::open(bytes)?;
    if bundle.entry_count() <= MOST_ENTRIES_CHECKED_AT_START {
        bundle = bundle.with_checked_index()?;
    }
    Ok(Box::leak(Box::new(bundle)))
}

/// Returns the exit status.
///
/// # Safety
/// Python must not have been started, and there must be no other thread.
unsafe fn run_app(bundle: &'static Bundle<'static>, call: &Call) -> Result<c_int, Failure> {
    let recording = Recording::find();
    if recording.is_none() && restarts::are_endless(call.arguments) {
        let reason = "it keeps starting itself without end; \
            to start Python, run `sys.executable` exactly as it is spelled";
        return Err(Failure::Refused(reason.into()));
    }
    let executable = mount(bundle, Container::Bundle, Purpose::App)?;
    let chosen = match recording {
        Some(recording) => {
            recording.proceed();
            image::choose(recording, bundle.settings(), call)
        }
        None => commands::choose(bundle.settings(), call).map_err(Failure::NoCommand)?,
    };
    // SAFETY: the caller vouches for the moment.
    let prepared = unsafe { start::prepare(bundle, profile(Container::Bundle, true))? };

    let outcome = Python::attach(|py| {
        let mut arguments = commands::borrowed(&chosen.arguments);
        if let Some(recording) = recording {
            image::install(py, recording, &chosen)?;
            arguments.clear();
        }
        let invocation = Invocation {
            arguments: &arguments,
            executable: &executable,
        };
        prepared.begin(py, &invocation)?;
        set_original_arguments(py, &chosen.settings)?;
        PyResult::Ok(app::run_to_exit(py, &chosen.settings))
    })?;
    // SAFETY: this thread started Python and is still attached, and nothing uses Python afterwards.
    Ok(unsafe { exit::finish(outcome) })
}

/// Acts as `python` with these arguments. Returns the exit status.
///
/// # Safety
/// Python must not have been started. In a bundle, there must be no other thread.
pub unsafe fn run_plain(
    bundle: &'static Bundle<'static>,
    arguments: &[&CStr],
    request: Option<InterpreterRequest>,
    container: Container,
) -> c_int {
    // SAFETY: the caller vouches for the moment.
    if let Err(failure) = unsafe { start_plain(bundle, arguments, request, container) } {
        return failure.report();
    }
    let has_app = container == Container::Bundle && !bundle.settings().is_plain_python();
    let restarted = Python::attach(|py| {
        if !has_app || !script_is_this_program(py)? {
            return Ok(None);
        }
        run_again(py, bundle.settings()).map(Some)
    });
    // SAFETY: this thread started Python and is still attached, and nothing uses Python afterwards.
    unsafe {
        match restarted {
            Ok(Some(outcome)) => exit::finish(outcome),
            Ok(None) => Py_RunMain(),
            Err(failure) => failure.report(),
        }
    }
}

/// # Safety
/// As for [`run_plain`].
unsafe fn start_plain(
    bundle: &'static Bundle<'static>,
    arguments: &[&CStr],
    request: Option<InterpreterRequest>,
    container: Container,
) -> Result<(), Failure> {
    if let Some(reason) = refusal_of_plain(bundle.settings(), arguments, host::is_privileged()) {
        return Err(Failure::Refused(reason.into()));
    }
    let purpose = if arguments == START_CHECK {
        Purpose::StartCheck
    } else {
        Purpose::Python
    };
    let executable = mount(bundle, container, purpose)?;
    host::inherit_directory();

    let restored: Vec<_> = arguments
        .iter()
        .map(|argument| host::restore_bundled_path(argument))
        .collect();
    let mut arguments = arguments.to_vec();
    for (argument, restored) in arguments.iter_mut().zip(&restored) {
        if let Some(path) = restored {
            *argument = path;
        }
    }
    let link = match &request {
        Some(InterpreterRequest::Link(link)) => Some(link.as_c_str()),
        Some(InterpreterRequest::Direct) | None => None,
    };
    let invocation = Invocation {
        arguments: &arguments,
        executable: &executable,
    };
    // SAFETY: the caller vouches for the moment.
    unsafe { start::plain(bundle, profile(container, false), link, &invocation)? };
    Ok(())
}

fn refusal_of_plain(
    settings: &Settings,
    arguments: &[&CStr],
    is_privileged: bool,
) -> Option<&'static str> {
    if is_privileged {
        Some("a setuid or `setcap` program never acts as a plain Python interpreter")
    } else if settings.no_interpreter && arguments != START_CHECK {
        Some("it was started as `sys.executable`, but built with `interpreter = false`")
    } else {
        None
    }
}

/// Returns `sys.executable`.
fn mount(
    bundle: &'static Bundle<'static>,
    container: Container,
    purpose: Purpose,
) -> Result<CString, Failure> {
    if !host::has_memory(MEMORY_TO_START) {
        return Err(Failure::Refused(
            "it is out of memory; raise `ulimit -v` if that is set".into(),
        ));
    }
    let executable = process::interpreter_path().map_err(Failure::Refused)?;
    let options = host::Options {
        interpreter: Some(executable.clone()),
        launched: container == Container::Bundle,
        runs_app: purpose == Purpose::App,
        skip_extraction: purpose == Purpose::StartCheck,
    };
    host::mount(bundle, options).map_err(Failure::Refused)?;
    Ok(executable)
}

fn profile(container: Container, isolated: bool) -> Profile {
    Profile {
        isolated,
        signal_handlers: true,
        may_set_variables: container == Container::Bundle,
        allocator: Allocator::Python,
    }
}

/// Programs restart themselves with `[sys.executable, *sys.argv]`, which names the bundle as the
/// script.
fn script_is_this_program(py: Python) -> PyResult<bool> {
    let Some(script) = python::encode(&python::sys(py, c"argv")?.get_item(0)?) else {
        return Ok(false);
    };
    let script = script.as_bytes();
    Ok(!script.starts_with(b"-") && process::is_own_file(script))
}

/// Runs the app for such a restart, whose `sys.argv` has the fixed arguments already.
fn run_again(py: Python, settings: &Settings) -> Result<Outcome, Failure> {
    let settings = Settings {
        arguments: List::default(),
        ..*settings
    };
    let chosen = commands::choose_from_argv(py, &settings)?.map_err(Failure::NoCommand)?;
    start::set_arguments(py, &commands::borrowed(&chosen.arguments))?;
    Ok(app::run_to_exit(py, &chosen.settings))
}

/// As if the command had been `sys.executable`, followed by the options and `sys.argv`.
fn set_original_arguments(py: Python, settings: &Settings) -> PyResult<()> {
    let original = PyList::new(py, [python::sys(py, c"executable")?])?;
    for option in settings.options.iter() {
        original.append(option)?;
    }
    let original = match image::original_arguments(&original) {
        Some(completed) => completed?,
        None => original.add(python::sys(py, c"argv")?)?,
    };
    py.import("sys")?.setattr("orig_argv", original)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_check_gets_past_interpreter_false_and_nothing_past_privilege() {
        let forbidding = Settings {
            no_interpreter: true,
            ..Settings::default()
        };
        assert!(refusal_of_plain(&forbidding, &START_CHECK, false).is_none());
        assert!(refusal_of_plain(&forbidding, &[c"-I", c"-S", c"-c", c"1"], false).is_some());
        assert!(refusal_of_plain(&Settings::default(), &[], false).is_none());
        assert!(refusal_of_plain(&Settings::default(), &START_CHECK, true).is_some());
    }
}
