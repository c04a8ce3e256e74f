//! Starting, using and stopping Python from a Rust program.

use std::ffi::{CStr, CString, OsString};
use std::marker::PhantomData;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, Ordering};

use host::process;
use pyembed_format::Settings;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::{ffi, wrap_pyfunction};

use crate::bundle::Bundle;
use crate::error::Error;
use crate::program::{self, Container};
use crate::start::{self, Allocator, Invocation, Profile, Stopped};
use crate::{app, commands, python};

static STARTED: AtomicBool = AtomicBool::new(false);
static CHILDREN_ALLOWED: AtomicBool = AtomicBool::new(false);

/// A module written in Rust. Make one with [`module!`](crate::module).
#[derive(Clone, Copy)]
pub struct Module(fn());

impl Module {
    #[doc(hidden)]
    pub fn from_registration(register: fn()) -> Self {
        Self(register)
    }
}

/// How to start Python. Making one costs nothing.
#[must_use]
pub struct Config {
    bundle: &'static [u8],
    arguments: Option<Vec<OsString>>,
    isolated: bool,
    signal_handlers: bool,
    allocator: Allocator,
    modules: Vec<Module>,
}

impl Config {
    /// `bundle` comes from [`include_bundle!`](crate::include_bundle).
    pub fn new(bundle: &'static [u8]) -> Self {
        Self {
            bundle,
            arguments: None,
            isolated: true,
            signal_handlers: false,
            allocator: Allocator::Python,
            modules: Vec::new(),
        }
    }

    /// For a shared library, whose own file acts as `python` through [`Self::act_as_python`].
    #[doc(hidden)]
    pub fn for_library(bundle: &'static [u8]) -> Self {
        CHILDREN_ALLOWED.store(true, Ordering::Relaxed);
        Self::new(bundle)
    }

    /// Sets `sys.argv`, the program's name included. The default is this process's arguments.
    pub fn arguments(mut self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.arguments = Some(arguments.into_iter().map(Into::into).collect());
        self
    }

    /// Whether to ignore `PYTHONPATH`, the user's site directory and the like, as a bundled app
    /// does. On by default, and always in a setuid or `setcap` program.
    pub fn isolated(mut self, isolated: bool) -> Self {
        self.isolated = isolated;
        self
    }

    /// Whether Python turns `SIGINT` into `KeyboardInterrupt`. Off by default: the signals are the
    /// host's.
    pub fn signal_handlers(mut self, install: bool) -> Self {
        self.signal_handlers = install;
        self
    }

    /// Chooses the allocator.
    pub fn allocator(mut self, allocator: Allocator) -> Self {
        self.allocator = allocator;
        self
    }

    /// Makes a `#[pymodule]` importable.
    pub fn module(mut self, module: Module) -> Self {
        self.modules.push(module);
        self
    }

    /// Starts Python. This thread becomes its main thread.
    ///
    /// The environment is only read, except that the defaults in `app.toml` are added, in a way
    /// that is safe while other threads read it. CPython calls `setlocale`, so other threads must
    /// leave the C locale alone meanwhile.
    pub fn start(self) -> Result<Interpreter, Error> {
        let arguments = match &self.arguments {
            Some(arguments) => c_strings(arguments.clone())?,
            None => c_strings(std::env::args_os())?,
        };
        let bundle = self.claim()?;
        host::default_variables(bundle.settings());
        // Without `/proc` Python still runs, only with no children.
        let executable = if CHILDREN_ALLOWED.load(Ordering::Relaxed) {
            process::interpreter_path().ok()
        } else {
            None
        };
        let options = host::Options {
            interpreter: executable.clone(),
            ..host::Options::default()
        };
        host::mount(bundle, options).map_err(Error::Start)?;

        let profile = Profile {
            isolated: self.isolated,
            signal_handlers: self.signal_handlers,
            may_set_variables: false,
            allocator: self.allocator,
        };
        // SAFETY: `claim` lets only one call get here.
        let prepared =
            unsafe { start::prepare(bundle, profile) }.map_err(|stopped| match stopped {
                Stopped::Failed(reason) => Error::Start(reason),
                Stopped::Exit(status) => {
                    Error::Start(format!("it asked to exit with status {status}"))
                }
            })?;

        let invocation = Invocation {
            arguments: &commands::borrowed(&arguments),
            executable: &executable.unwrap_or_default(),
        };
        let begun = Python::attach(|py| {
            let begun = prepared
                .begin(py, &invocation)
                .and_then(|()| self.suit_host(py));
            begun.map_err(|error| Error::Start(error.to_string()))
        });
        // SAFETY: initialisation has left this thread attached.
        unsafe { ffi::PyEval_SaveThread() };
        begun?;
        Ok(Interpreter {
            bundle,
            is_shut_down: false,
            stays_on_its_thread: PhantomData,
        })
    }

    /// If these, the process's arguments, ask for a plain `python`, acts as one and returns the
    /// exit status.
    #[doc(hidden)]
    pub fn act_as_python(&self, arguments: &[&CStr]) -> Option<i32> {
        let (name, arguments) = arguments.split_first()?;
        let request = process::interpreter_request(name)?;
        Some(match self.claim() {
            // SAFETY: `claim` lets only one call get here.
            Ok(bundle) => unsafe {
                program::run_plain(bundle, arguments, Some(request), Container::RustHost)
            },
            Err(error) => program::refuse(error.to_string()),
        })
    }

    /// Checks the bundle, takes this process's one chance to start Python, and registers the
    /// modules.
    fn claim(&self) -> Result<&'static pyembed_format::Bundle<'static>, Error> {
        let Bundle(bundle) = Bundle::open(self.bundle)?;
        let minor = python::minor_version();
        if !is_of_minor(bundle.settings().python_version, minor) {
            return Err(Error::Bundle(format!(
                "it was not built for this program's Python, 3.{minor}.x"
            )));
        }
        // SAFETY: this may be called before Python starts.
        let is_running = unsafe { ffi::Py_IsInitialized() } != 0;
        if is_running || STARTED.swap(true, Ordering::SeqCst) {
            return Err(Error::AlreadyStarted);
        }
        for Module(register) in &self.modules {
            register();
        }
        Ok(Box::leak(Box::new(bundle)))
    }

    /// Undoes what Python assumes of a process that is its own.
    fn suit_host(&self, py: Python) -> PyResult<()> {
        if !CHILDREN_ALLOWED.load(Ordering::Relaxed) {
            forbid_children(py)?;
        }
        if !self.signal_handlers {
            give_back_interrupts(py)?;
        }
        Ok(())
    }
}

fn is_of_minor(version: &str, minor: u8) -> bool {
    version.starts_with(&format!("3.{minor}."))
}

fn c_strings(arguments: impl IntoIterator<Item = OsString>) -> Result<Vec<CString>, Error> {
    let mut strings = Vec::new();
    for argument in arguments {
        let string = CString::new(argument.into_encoded_bytes());
        strings.push(string.map_err(|_| Error::Start("an argument holds a zero byte".into()))?);
    }
    Ok(strings)
}

/// `_signal` takes `SIGINT` when it is first imported, whatever the configuration says.
fn give_back_interrupts(py: Python) -> PyResult<()> {
    let signal = py.import("_signal")?;
    let handler = signal.call_method1("getsignal", (libc::SIGINT,))?;
    if handler.is(signal.getattr("default_int_handler")?) {
        signal.call_method1("signal", (libc::SIGINT, signal.getattr("SIG_DFL")?))?;
    }
    Ok(())
}

/// With no `sys.executable`, these start methods fail with a broken pipe, or retry for ever.
fn forbid_children(py: Python) -> PyResult<()> {
    for name in [
        "multiprocessing.popen_spawn_posix",
        "multiprocessing.popen_forkserver",
    ] {
        let module = PyModule::new(py, name)?;
        module.setattr("Popen", wrap_pyfunction!(refuse_child, py)?)?;
        python::sys(py, c"modules")?.set_item(name, module)?;
    }
    Ok(())
}

#[pyfunction]
fn refuse_child(_process: &Bound<PyAny>) -> PyResult<()> {
    Err(PyRuntimeError::new_err(
        "this program cannot start another Python; \
         call `pyembed::allow_child_interpreters` first in its `main`",
    ))
}

/// Makes `sys.executable` and `multiprocessing` work. Call it first in `main`, with the `Config`
/// that you will start.
///
/// If this process was started as `sys.executable`, it acts as a plain `python`, with the config's
/// modules, and the call does not return.
pub fn allow_child_interpreters(config: &Config) {
    CHILDREN_ALLOWED.store(true, Ordering::Relaxed);
    // A process's own arguments hold no zero byte.
    let Ok(arguments) = c_strings(std::env::args_os()) else {
        return;
    };
    if let Some(status) = config.act_as_python(&commands::borrowed(&arguments)) {
        std::process::exit(status);
    }
}

/// The running interpreter. Other threads may borrow it; it is shut down on the thread that started
/// it.
pub struct Interpreter {
    bundle: &'static pyembed_format::Bundle<'static>,
    is_shut_down: bool,
    stays_on_its_thread: PhantomData<MutexGuard<'static, ()>>,
}

impl Interpreter {
    /// Runs `work` with this thread attached to Python. [`Python::attach`] does the same where this
    /// is out of reach.
    ///
    /// Formatting a [`PyErr`] needs Python, so turn one into text before it can outlive the
    /// interpreter.
    pub fn attach<T>(&self, work: impl for<'py> FnOnce(Python<'py>) -> T) -> T {
        Python::attach(work)
    }

    /// Runs the entry point that `app.toml` names, and returns the status that `python` would exit
    /// with. An uncaught exception is printed.
    ///
    /// `sys.argv` chooses among the `commands`, and gains the fixed `arguments` for the run.
    pub fn run_app(&self) -> Result<i32, Error> {
        let settings = self.bundle.settings();
        if settings.is_plain_python() {
            return Err(Error::NoEntryPoint);
        }
        Python::attach(|py| {
            if settings.commands.is_empty() && settings.arguments.is_empty() {
                return Ok(app::run_in_host(py, settings));
            }
            run_chosen(py, settings).map_err(|error| Error::Start(error.to_string()))
        })
    }

    /// Waits for Python's threads, runs `atexit` handlers and finalisers, and flushes its streams.
    /// Dropping the interpreter does the same but hides the error.
    pub fn shut_down(mut self) -> Result<(), Error> {
        self.finalize()
    }

    fn finalize(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.is_shut_down, true) {
            return Ok(());
        }
        // SAFETY: this happens once, and nothing borrows the interpreter.
        unsafe { self.shut_down_shared() }
    }

    /// Shuts down an interpreter that is never dropped.
    ///
    /// # Safety
    /// At most once, and no thread of the host may use Python meanwhile or afterwards.
    #[doc(hidden)]
    pub unsafe fn shut_down_shared(&self) -> Result<(), Error> {
        // SAFETY: Python is running. The state is given back or dies with Python.
        unsafe {
            let state = ffi::PyGILState_Ensure();
            if state == ffi::PyGILState_STATE::PyGILState_LOCKED {
                ffi::PyGILState_Release(state);
                return Err(Error::Shutdown("this thread is still attached to it"));
            }
            if ffi::Py_FinalizeEx() == 0 {
                Ok(())
            } else {
                Err(Error::Shutdown("its standard streams could not be flushed"))
            }
        }
    }
}

/// Puts `sys.argv` back afterwards, so that another run makes the same choice.
fn run_chosen(py: Python, settings: &Settings) -> PyResult<i32> {
    let chosen = match commands::choose_from_argv(py, settings)? {
        Ok(chosen) => chosen,
        Err(usage) => return Ok(usage.report()),
    };
    let given = python::sys(py, c"argv")?;
    start::set_arguments(py, &commands::borrowed(&chosen.arguments))?;
    let status = app::run_in_host(py, &chosen.settings);
    py.import("sys")?.setattr("argv", given)?;
    Ok(status)
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        // A destructor cannot return the error. `shut_down` does.
        let _ = self.finalize();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_must_be_for_the_linked_minor_version() {
        assert!(is_of_minor("3.13.2", 13));
        assert!(!is_of_minor("3.13.2", 1));
        assert!(!is_of_minor("", 13));
    }

    #[test]
    fn an_argument_with_a_zero_byte_is_refused() {
        assert_eq!(c_strings(["a".into()]).unwrap(), [c"a"]);
        assert!(matches!(c_strings(["a\0".into()]), Err(Error::Start(_))));
    }
}
