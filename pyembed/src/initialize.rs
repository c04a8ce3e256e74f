//! Starts CPython on a mounted bundle, in a way that suits every supported version.
//!
//! `PyConfig`'s layout differs between versions, so it is treated as opaque and filled from a command line.

use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::{Mutex, OnceLock};

use pyembed_format::{Bundle, ROOT, raw_settings as settings};
use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3::{ffi, wrap_pyfunction};

use crate::support::{self, Optimisation};
use crate::{importer, large_files};

/// Variables that would move the standard library, whatever the bundle runs as. CPython would also unset the last.
const ALWAYS_HIDDEN: &[&str] = &["PYTHONHOME", "PYTHONPLATLIBDIR", "__PYVENV_LAUNCHER__"];
/// Those, and the variables that locate or inject code.
const HIDDEN_FROM_APPS: &[&str] = &[
    "PYTHONHOME",
    "PYTHONPLATLIBDIR",
    "__PYVENV_LAUNCHER__",
    "PYTHONPATH",
    "PYTHONSTARTUP",
    "PYTHONINSPECT",
    "PYTHONEXECUTABLE",
    "PYTHONPYCACHEPREFIX",
    "PYTHON_PRESITE",
    "PYTHON_FROZEN_MODULES",
];

#[repr(C)]
struct Status {
    kind: c_int,
    function: *const c_char,
    message: *const c_char,
    exit_code: c_int,
}

/// The first fields, which are the same in every version, and more room than any needs.
#[repr(C, align(16))]
struct RawConfig {
    unchanged: [c_int; 4],
    install_signal_handlers: c_int,
    rest: [u8; 4096],
}

#[repr(C)]
struct RawPreConfig {
    unchanged: [c_int; 5],
    coerce_c_locale: c_int,
    also_unchanged: [c_int; 3],
    allocator: c_int,
    rest: [c_int; 32],
}

#[repr(C)]
struct Builtin {
    name: *const c_char,
    initialize: Option<unsafe extern "C" fn() -> *mut ffi::PyObject>,
}

unsafe extern "C" {
    fn PyPreConfig_InitPythonConfig(config: *mut RawPreConfig);
    fn Py_PreInitializeFromBytesArgs(
        config: *const RawPreConfig,
        count: isize,
        arguments: *const *const c_char,
    ) -> Status;
    fn PyConfig_InitPythonConfig(config: *mut RawConfig);
    fn PyConfig_SetBytesArgv(
        config: *mut RawConfig,
        count: isize,
        arguments: *const *const c_char,
    ) -> Status;
    fn Py_InitializeFromConfig(config: *const RawConfig) -> Status;
    fn PyConfig_Clear(config: *mut RawConfig);
    fn Py_SetPythonHome(home: *const libc::wchar_t);
    static mut PyImport_Inittab: *mut Builtin;
}

/// How to start.
pub struct Plan {
    /// What follows `python` on a command line.
    pub arguments: Vec<CString>,
    /// The link through which a plain `python` was started; it may belong to a virtual environment.
    pub link: Option<CString>,
    /// `sys.executable`, or empty.
    pub interpreter: CString,
    /// Whether to hide the variables that locate or inject code.
    pub isolated: bool,
    /// Whether `site` may be left until something imports it.
    pub defer_site: bool,
    pub signal_handlers: bool,
    /// Whether CPython may set `LC_CTYPE` in place of the C locale. It may not where other threads could be running.
    pub may_set_variables: bool,
    /// One of CPython's `PyMemAllocatorName`s, or zero for its default.
    pub allocator: c_int,
}

/// Why CPython is not running.
pub enum Stopped {
    /// It has done what the command line asked, such as printing its version.
    Exit(c_int),
    Failed(String),
}

impl Status {
    fn check(self) -> Result<(), Stopped> {
        match self.kind {
            0 => Ok(()),
            // SAFETY: a status of this kind has a static message.
            1 => Err(Stopped::Failed(
                unsafe { CStr::from_ptr(self.message) }
                    .to_string_lossy()
                    .into_owned(),
            )),
            _ => Err(Stopped::Exit(self.exit_code)),
        }
    }
}

/// What the hook in `marshal` needs, since it takes no arguments.
struct Early {
    bundle: &'static Bundle<'static>,
    marshal: unsafe extern "C" fn() -> *mut ffi::PyObject,
    defer_site: bool,
}

static EARLY: OnceLock<Early> = OnceLock::new();
static FIRST_INTERPRETER: Mutex<bool> = Mutex::new(true);

/// Starts CPython and leaves this thread attached.
///
/// # Safety
/// At most once in a process. With `may_set_variables`, no other thread may be using the environment.
pub unsafe fn initialize(bundle: &'static Bundle<'static>, plan: &Plan) -> Result<(), Stopped> {
    // Under this name, a `pyvenv.cfg` or `._pth` file that happens to lie beside the bundle is not seen.
    let own_name = CString::new(support::absolute(
        bundle
            .raw_settings()
            .get(settings::EXECUTABLE)
            .unwrap_or_default(),
    ));
    let name = plan.link.clone().unwrap_or(own_name.unwrap_or_default());
    let arguments: Vec<_> = [&name]
        .into_iter()
        .chain(&plan.arguments)
        .map(|argument| argument.as_ptr())
        .collect();
    let home: Vec<_> = ROOT.bytes().chain([0]).map(libc::wchar_t::from).collect();
    let defer_site = plan.defer_site
        && bundle.raw_settings().has(settings::PLAIN_SITE)
        && Optimisation::Site.is_on();

    // SAFETY: the caller vouches for the moment. The structures are larger than CPython's, which fills them first.
    let started = unsafe {
        hook_marshal(bundle, defer_site);
        pyembed_vfs::hide_variables(if plan.isolated {
            HIDDEN_FROM_APPS
        } else {
            ALWAYS_HIDDEN
        });
        let (mut preconfig, mut config): (RawPreConfig, RawConfig) = std::mem::zeroed();
        PyPreConfig_InitPythonConfig(&mut preconfig);
        preconfig.allocator = plan.allocator;
        if !plan.may_set_variables {
            preconfig.coerce_c_locale = 0;
        }
        PyConfig_InitPythonConfig(&mut config);
        config.install_signal_handlers = plan.signal_handlers.into();
        let count = arguments.len() as isize;
        let started = Py_PreInitializeFromBytesArgs(&preconfig, count, arguments.as_ptr())
            .check()
            .and_then(|()| {
                Py_SetPythonHome(home.leak().as_ptr());
                PyConfig_SetBytesArgv(&mut config, count, arguments.as_ptr()).check()?;
                Py_InitializeFromConfig(&config)
                    .check()
                    .map_err(with_exception)
            });
        PyConfig_Clear(&mut config);
        pyembed_vfs::hide_variables(&[]);
        started
    };
    started?;
    Python::attach(|py| {
        finish(py, bundle, plan, defer_site).map_err(|error| Stopped::Failed(error.to_string()))
    })
}

/// CPython's own message says what it was doing. The exception, if there is one, says what went wrong.
fn with_exception(stopped: Stopped) -> Stopped {
    // SAFETY: if this thread has a state, the failed start has left it attached.
    let py = unsafe {
        (!ffi::PyGILState_GetThisThreadState().is_null()).then(|| Python::assume_attached())
    };
    match (
        stopped,
        py.and_then(|py| PyErr::take(py)?.into_value(py).bind(py).repr().ok()),
    ) {
        (Stopped::Failed(reason), Some(exception)) => {
            Stopped::Failed(format!("{reason}: {exception}"))
        }
        (stopped, _) => stopped,
    }
}

/// `marshal` is the first module that `importlib` asks for as it sets itself up, well before `encodings`.
///
/// # Safety
/// CPython must not be running.
unsafe fn hook_marshal(bundle: &'static Bundle<'static>, defer_site: bool) {
    // SAFETY: the table is writable, and goes on until a null name.
    unsafe {
        let mut builtins = (0..)
            .map(|index| &mut *PyImport_Inittab.add(index))
            .take_while(|builtin| !builtin.name.is_null());
        if let Some(builtin) = builtins.find(|builtin| CStr::from_ptr(builtin.name) == c"marshal")
            && let Some(marshal) = builtin.initialize.replace(initialize_marshal)
        {
            EARLY.get_or_init(|| Early {
                bundle,
                marshal,
                defer_site,
            });
        }
    }
}

unsafe extern "C" fn initialize_marshal() -> *mut ffi::PyObject {
    let Some(early) = EARLY.get() else {
        return std::ptr::null_mut();
    };
    // Later interpreters get the stock importer, which reads the same files through the file system.
    if FIRST_INTERPRETER
        .lock()
        .is_ok_and(|mut first| std::mem::take(&mut *first))
    {
        // SAFETY: a module is initialised by an attached thread. `attach` would refuse this early.
        let py = unsafe { Python::assume_attached() };
        // Going through a Python call lets PyO3 learn that this thread is attached.
        if let Err(error) = wrap_pyfunction!(install, py).and_then(|install| install.call0()) {
            error.restore(py);
            return std::ptr::null_mut();
        }
    }
    // SAFETY: this is the function that CPython meant to call.
    unsafe { (early.marshal)() }
}

#[pyfunction]
fn install(py: Python) -> PyResult<()> {
    let Some(early) = EARLY.get() else {
        return Ok(());
    };
    // PyO3 would make this class when it first meets an exception, and deadlocks if there is no memory for it then.
    py.get_type::<pyo3::panic::PanicException>();
    importer::install(py, early.bundle)?;
    if early.defer_site {
        support::sys(py, c"modules")?.set_item("site", PyModule::new(py, "site")?)?;
    }
    Ok(())
}

fn finish(
    py: Python,
    bundle: &'static Bundle<'static>,
    plan: &Plan,
    site_deferred: bool,
) -> PyResult<()> {
    let sys = py.import("sys")?;
    let interpreter = support::decode(py, plan.interpreter.to_bytes())?;
    sys.setattr("_base_executable", &interpreter)?;
    if plan.link.is_none() {
        sys.setattr("executable", &interpreter)?;
        sys.getattr("orig_argv")?.set_item(0, &interpreter)?;
    }
    if site_deferred {
        sys.getattr("modules")?.del_item("site")?;
        importer::defer_site(py)?;
    }

    // The sources go where `PYTHONPATH` would put them: just before the standard library.
    let path = sys.getattr("path")?.cast_into::<PyList>()?;
    let is_stdlib = |entry: Bound<PyAny>| {
        entry
            .extract::<&str>()
            .is_ok_and(|entry| entry.starts_with(ROOT) && entry.ends_with(".zip"))
    };
    let position = path.iter().position(is_stdlib).unwrap_or(0);
    for (number, source) in bundle.raw_settings().all(settings::SOURCE).enumerate() {
        path.insert(
            position + number,
            support::decode(py, &support::absolute(source))?,
        )?;
    }
    large_files::install(py)
}
