//! Starting, using and stopping Python from a Rust program.

use std::ffi::{CStr, CString, OsString};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStringExt;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, Ordering};

use pyembed_format::raw_settings as settings;
use pyembed_vfs::process;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::{ffi, wrap_pyfunction};

use crate::initialize::{Plan, Stopped, initialize};
use crate::{Bundle, Error, app, program};

static STARTED: AtomicBool = AtomicBool::new(false);
static CHILDREN_ALLOWED: AtomicBool = AtomicBool::new(false);

/// Where Python's objects get their memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allocator {
    /// CPython's own, or the one that `PYTHONMALLOC` names.
    #[default]
    Python,
    /// The C library's `malloc`, or whatever the program has put in its place.
    Malloc,
}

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

    /// Sets `sys.argv`, the program's name included. The default is this process's arguments.
    pub fn arguments(mut self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.arguments = Some(arguments.into_iter().map(Into::into).collect());
        self
    }

    /// Whether to ignore `PYTHONPATH`, the user's site directory and the like, as a bundled app does. On by default,
    /// and always in a setuid or `setcap` program.
    pub fn isolated(mut self, isolated: bool) -> Self {
        self.isolated = isolated;
        self
    }

    /// Whether Python turns `SIGINT` into `KeyboardInterrupt`. Off by default: the signals are the host's.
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
    /// The environment is only read. CPython calls `setlocale`, so other threads must leave the C locale alone meanwhile.
    pub fn start(self) -> Result<Interpreter, Error> {
        let arguments = self
            .arguments
            .clone()
            .unwrap_or_else(|| std::env::args_os().collect());
        let arguments =
            c_strings(arguments).ok_or(Error::Start("an argument holds a zero byte".into()))?;
        let bundle = self.claim()?;
        let interpreter = CHILDREN_ALLOWED
            .load(Ordering::Relaxed)
            .then(|| process::interpreter_path().ok())
            .flatten();
        let options = pyembed_vfs::Options {
            interpreter: interpreter.clone(),
            launched: false,
            skip_extraction: false,
        };
        pyembed_vfs::mount(bundle, options).map_err(Error::Start)?;

        let is_privileged = pyembed_vfs::is_privileged();
        let isolated = self.isolated || is_privileged;
        let options = [(c"-s", isolated), (c"-E", is_privileged)];
        let options = options
            .into_iter()
            .filter(|option| option.1)
            .map(|option| option.0.to_owned());
        let plan = Plan {
            arguments: options.collect(),
            link: None,
            interpreter: interpreter.unwrap_or_default(),
            isolated,
            defer_site: isolated,
            may_set_variables: false,
            signal_handlers: self.signal_handlers,
            allocator: if self.allocator == Allocator::Malloc {
                MALLOC
            } else {
                0
            },
        };
        // SAFETY: `claim` lets only one call get here.
        unsafe { initialize(bundle, &plan) }.map_err(|stopped| match stopped {
            Stopped::Failed(reason) => Error::Start(reason),
            Stopped::Exit(status) => Error::Start(format!("it asked to exit with status {status}")),
        })?;
        let configured = Python::attach(|py| {
            configure(py, &arguments, self.signal_handlers)
                .map_err(|error| Error::Start(error.to_string()))
        });
        // SAFETY: initialisation has left this thread attached.
        unsafe { ffi::PyEval_SaveThread() };
        configured.map(|()| Interpreter {
            bundle,
            is_shut_down: false,
            stays_on_its_thread: PhantomData,
        })
    }

    /// Checks the bundle, takes this process's one chance to start Python, and registers the modules.
    fn claim(&self) -> Result<&'static pyembed_format::Bundle<'static>, Error> {
        let Bundle(bundle) = Bundle::open(self.bundle)?;
        // SAFETY: both may be used before Python starts, and the version is a static string.
        let (is_running, linked) = unsafe { (ffi::Py_IsInitialized() != 0, ffi::Py_Version) };
        let linked = format!("{}.{}.", linked >> 24, linked >> 16 & 0xff);
        if !bundle
            .raw_settings()
            .get(settings::PYTHON_VERSION)
            .is_some_and(|version| version.starts_with(linked.as_bytes()))
        {
            return Err(Error::Bundle(format!(
                "it was not built for this program's Python, {linked}x"
            )));
        }
        if is_running || STARTED.swap(true, Ordering::SeqCst) {
            return Err(Error::AlreadyStarted);
        }
        self.modules.iter().for_each(|module| module.0());
        Ok(Box::leak(Box::new(bundle)))
    }
}

/// `PYMEM_ALLOCATOR_MALLOC`.
const MALLOC: std::ffi::c_int = 3;

fn c_strings(arguments: impl IntoIterator<Item = OsString>) -> Option<Vec<CString>> {
    arguments
        .into_iter()
        .map(|argument| CString::new(argument.into_vec()).ok())
        .collect()
}

fn configure(py: Python, arguments: &[CString], signal_handlers: bool) -> PyResult<()> {
    if !arguments.is_empty() {
        let decoded = arguments
            .iter()
            .map(|argument| crate::support::decode(py, argument.to_bytes()));
        py.import("sys")?
            .setattr("argv", decoded.collect::<PyResult<Vec<_>>>()?)?;
    }
    if !CHILDREN_ALLOWED.load(Ordering::Relaxed) {
        // With no `sys.executable`, these start methods fail with a broken pipe, or retry for ever.
        for name in [
            "multiprocessing.popen_spawn_posix",
            "multiprocessing.popen_forkserver",
        ] {
            let module = PyModule::new(py, name)?;
            module.setattr("Popen", wrap_pyfunction!(refuse_child, py)?)?;
            crate::support::sys(py, c"modules")?.set_item(name, module)?;
        }
    }
    if !signal_handlers {
        // `_signal` takes `SIGINT` when it is first imported, whatever the configuration says.
        let signal = py.import("_signal")?;
        if signal
            .call_method1("getsignal", (libc::SIGINT,))?
            .is(signal.getattr("default_int_handler")?)
        {
            signal.call_method1("signal", (libc::SIGINT, signal.getattr("SIG_DFL")?))?;
        }
    }
    Ok(())
}

#[pyfunction]
fn refuse_child(_process: &Bound<PyAny>) -> PyResult<()> {
    Err(PyRuntimeError::new_err(
        "this program cannot start another Python; call `pyembed::allow_child_interpreters` first in its `main`",
    ))
}

/// Makes `sys.executable` and `multiprocessing` work. Call it first in `main`, with the `Config` that you will start.
///
/// If this process was started as `sys.executable`, it acts as a plain `python`, with the config's modules,
/// and the call does not return.
pub fn allow_child_interpreters(config: &Config) {
    CHILDREN_ALLOWED.store(true, Ordering::Relaxed);
    let arguments = c_strings(std::env::args_os()).unwrap_or_default();
    let arguments: Vec<&CStr> = arguments.iter().map(CString::as_c_str).collect();
    let Some(request) = program::request(&arguments) else {
        return;
    };
    std::process::exit(match config.claim() {
        // SAFETY: `claim` lets only one call get here, and the environment is only read.
        Ok(bundle) => unsafe { program::run(bundle, &arguments, Some(request), false) },
        Err(error) => program::refuse(&error.to_string()),
    })
}

/// The running interpreter. Other threads may borrow it; it is shut down on the thread that started it.
pub struct Interpreter {
    bundle: &'static pyembed_format::Bundle<'static>,
    is_shut_down: bool,
    stays_on_its_thread: PhantomData<MutexGuard<'static, ()>>,
}

impl Interpreter {
    /// Runs `work` with this thread attached to Python. [`Python::attach`] does the same where this is out of reach.
    ///
    /// Formatting a [`PyErr`] needs Python, so turn one into text before it can outlive the interpreter.
    pub fn attach<T>(&self, work: impl for<'py> FnOnce(Python<'py>) -> T) -> T {
        Python::attach(work)
    }

    /// Runs the entry point that `app.toml` names, and returns the status that `python` would exit with.
    /// An uncaught exception is printed.
    pub fn run_app(&self) -> Result<i32, Error> {
        if !app::has_entry_point(self.bundle) {
            return Err(Error::NoEntryPoint);
        }
        Ok(Python::attach(|py| app::run_in_host(py, self.bundle)))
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
        // SAFETY: Python is running, and this is its main thread. The state is given back or dies with Python.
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

impl Drop for Interpreter {
    fn drop(&mut self) {
        let _ = self.finalize();
    }
}
