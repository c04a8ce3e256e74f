//! Configures and initialises CPython, in a way that suits every supported version.
//!
//! `PyConfig`'s layout differs between versions, so it is treated as opaque and filled from a
//! command line.

use std::ffi::{CStr, c_char, c_int};

use host::process::{Letter, as_given};
use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::python;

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

pub struct Configuration<'a> {
    /// As `python` would get it, with its own name first.
    pub command_line: &'a [&'a CStr],
    pub home: &'static [u8],
    pub signal_handlers: bool,
    /// Whether CPython may replace the C locale with a UTF-8 one, by setting `LC_CTYPE`.
    pub coerce_locale: bool,
    pub allocator: Allocator,
}

/// Why CPython is not running.
pub enum Stopped {
    /// It has done what the command line asked, such as printing its version.
    Exit(c_int),
    Failed(String),
}

impl From<PyErr> for Stopped {
    fn from(error: PyErr) -> Self {
        Self::Failed(error.to_string())
    }
}

/// `PyStatus`.
#[repr(C)]
struct Status {
    kind: c_int,
    function: *const c_char,
    message: *const c_char,
    exit_code: c_int,
}

impl Status {
    fn check(self) -> Result<(), Stopped> {
        const OK: c_int = 0;
        const ERROR: c_int = 1;
        match self.kind {
            OK => Ok(()),
            ERROR => {
                // SAFETY: a status of this kind has a static message.
                let message = unsafe { CStr::from_ptr(self.message) };
                Err(Stopped::Failed(message.to_string_lossy().into_owned()))
            }
            _ => Err(Stopped::Exit(self.exit_code)),
        }
    }
}

/// `PyConfig`: its first fields, which are the same in every version, and more room than any needs.
#[repr(C, align(16))]
struct RawConfig {
    unchanged: [c_int; 4],
    install_signal_handlers: c_int,
    rest: [u8; 4096],
}

/// `PyPreConfig`, likewise.
#[repr(C)]
struct RawPreConfig {
    unchanged: [c_int; 5],
    coerce_c_locale: c_int,
    /// Windows has one more, for its legacy encoding.
    also_unchanged: [c_int; 3 + cfg!(windows) as usize],
    allocator: c_int,
    rest: [c_int; 32],
}

const PYMEM_ALLOCATOR_MALLOC: c_int = 3;

type Arguments = *const *const Letter;

#[cfg_attr(windows, link(name = "python3XX", kind = "raw-dylib"))]
unsafe extern "C" {
    fn PyPreConfig_InitPythonConfig(config: *mut RawPreConfig);
    #[cfg_attr(windows, link_name = "Py_PreInitializeFromArgs")]
    fn Py_PreInitializeFromBytesArgs(
        config: *const RawPreConfig,
        count: isize,
        arguments: Arguments,
    ) -> Status;
    fn PyConfig_InitPythonConfig(config: *mut RawConfig);
    #[cfg_attr(windows, link_name = "PyConfig_SetArgv")]
    fn PyConfig_SetBytesArgv(config: *mut RawConfig, count: isize, arguments: Arguments) -> Status;
    fn Py_InitializeFromConfig(config: *const RawConfig) -> Status;
    fn PyConfig_Clear(config: *mut RawConfig);
    fn Py_DecodeLocale(text: *const libc::c_char, size: *mut usize) -> *mut libc::wchar_t;
    fn Py_SetPythonHome(home: *const libc::wchar_t);
    fn _Py_GetConfig() -> *mut RawConfig;
}

/// Starts CPython and leaves this thread attached.
///
/// # Safety
/// At most once in a process. With `coerce_locale`, no other thread may be using the environment.
pub unsafe fn initialize(configuration: &Configuration) -> Result<(), Stopped> {
    let command_line = spelled(configuration.command_line);
    let arguments = pointers_to(&command_line);
    let count = arguments.len() as isize;
    let home = [configuration.home, b"\0"].concat();
    // SAFETY: the caller vouches for the moment. Both structures are larger than CPython's, which
    // fills them first, and the home is never freed.
    unsafe {
        let mut preconfig: RawPreConfig = std::mem::zeroed();
        PyPreConfig_InitPythonConfig(&mut preconfig);
        if !configuration.coerce_locale {
            preconfig.coerce_c_locale = 0;
        }
        if configuration.allocator == Allocator::Malloc {
            preconfig.allocator = PYMEM_ALLOCATOR_MALLOC;
        }
        Py_PreInitializeFromBytesArgs(&preconfig, count, arguments.as_ptr()).check()?;
        Py_SetPythonHome(Py_DecodeLocale(home.as_ptr().cast(), std::ptr::null_mut()));

        let mut config: RawConfig = std::mem::zeroed();
        PyConfig_InitPythonConfig(&mut config);
        config.install_signal_handlers = configuration.signal_handlers.into();
        PyConfig_SetBytesArgv(&mut config, count, arguments.as_ptr()).check()?;
        let started = Py_InitializeFromConfig(&config).check();
        PyConfig_Clear(&mut config);
        started.map_err(with_exception)
    }
}

fn spelled(arguments: &[&CStr]) -> Vec<Vec<Letter>> {
    arguments.iter().copied().map(as_given).collect()
}

fn pointers_to(strings: &[Vec<Letter>]) -> Vec<*const Letter> {
    strings.iter().map(|text| text.as_ptr()).collect()
}

/// CPython's own message says what it was doing. The exception, if any, says what went wrong.
fn with_exception(stopped: Stopped) -> Stopped {
    let Stopped::Failed(reason) = &stopped else {
        return stopped;
    };
    // SAFETY: this may be called at any time.
    if unsafe { ffi::PyGILState_GetThisThreadState() }.is_null() {
        return stopped;
    }
    // SAFETY: this thread has a state, so the failed start has left it attached.
    let py = unsafe { Python::assume_attached() };
    let Some(error) = PyErr::take(py) else {
        return stopped;
    };
    match error.into_value(py).bind(py).repr() {
        Ok(exception) => Stopped::Failed(format!("{reason}: {exception}")),
        // Too little of Python works to describe it.
        Err(_) => stopped,
    }
}

/// Sets `sys.argv`, for the running interpreter and for those that it creates.
pub fn set_arguments(py: Python, arguments: &[&CStr]) -> PyResult<()> {
    if arguments.is_empty() {
        return Ok(());
    }
    let spelled = spelled(arguments);
    let pointers = pointers_to(&spelled);
    // SAFETY: this thread is attached, so the configuration is its interpreter's. The call only
    // replaces that configuration's list of arguments with a copy of these.
    let status = unsafe {
        PyConfig_SetBytesArgv(_Py_GetConfig(), pointers.len() as isize, pointers.as_ptr())
    };
    status.check().map_err(|_| PyMemoryError::new_err(()))?;
    let list = PyList::empty(py);
    for argument in arguments {
        list.append(python::decode(py, argument.to_bytes())?)?;
    }
    py.import("sys")?.setattr("argv", list)
}
