//! Starts Python, admits calls while it runs, and shuts it down.

use std::cell::Cell;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use pyembed::{Allocator, Config, Error, Interpreter};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::failure::Failure;
use crate::{
    PYEMBED_NOT_ISOLATED, PYEMBED_SIGNAL_HANDLERS, PYEMBED_USE_MALLOC, host_functions, names,
    threads,
};

/// The bit of `GATE` that is set while calls are admitted.
const OPEN: usize = 1;
/// What each call under way adds to it.
const ONE_CALL: usize = 2;

static GATE: AtomicUsize = AtomicUsize::new(0);
/// Held while Python starts, and by whoever waits for `LAST_CALL_ENDED` or signals it.
static WAS_STARTED: Mutex<bool> = Mutex::new(false);
static LAST_CALL_ENDED: Condvar = Condvar::new();
static PYTHON: OnceLock<Shared> = OnceLock::new();

thread_local! {
    static HAS_STARTED_PYTHON: Cell<bool> = const { Cell::new(false) };
}

struct Shared(Interpreter);

// SAFETY: it is never dropped, and `shut_down` prepares for running on another thread.
unsafe impl Send for Shared {}

fn lock() -> MutexGuard<'static, bool> {
    WAS_STARTED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Loads CPython, and calls `work` with the configuration that all uses of the library share.
pub fn with_python_loaded<T>(work: impl FnOnce(Config) -> T) -> Result<T, Error> {
    /// The compiler takes the addresses of CPython's symbols for constants, and could read one
    /// before it is bound if that were in the same function.
    #[inline(never)]
    fn then<T>(bundle: &'static [u8], work: impl FnOnce(Config) -> T) -> T {
        work(Config::for_library(bundle).module(host_functions::module()))
    }
    let bundle = pyembed_vfs::library::load_python().map_err(Error::Start)?;
    Ok(then(bundle, work))
}

pub fn start(arguments: Option<&[&CStr]>, flags: u32) -> Result<(), Failure> {
    let unknown = flags & !(PYEMBED_SIGNAL_HANDLERS | PYEMBED_NOT_ISOLATED | PYEMBED_USE_MALLOC);
    if unknown != 0 {
        let message = format!("this library does not know these flags: {unknown:#x}");
        return Err(Failure::misuse(message));
    }
    let again = || Failure::misuse(Error::AlreadyStarted.to_string());
    if host_functions::is_inside_one() {
        return Err(again());
    }
    let mut was_started = lock();
    if std::mem::replace(&mut *was_started, true) {
        return Err(again());
    }
    threads::prepare();
    let started = with_python_loaded(|config| configure(config, arguments, flags).start());
    let python = started.and_then(|it| it).map_err(Failure::failed)?;
    PYTHON.get_or_init(|| Shared(python));
    HAS_STARTED_PYTHON.set(true);
    // SAFETY: it has just started.
    unsafe { threads::keep_main_state() };
    GATE.fetch_or(OPEN, Ordering::Release);
    Ok(())
}

fn configure(mut config: Config, arguments: Option<&[&CStr]>, flags: u32) -> Config {
    if let Some(arguments) = arguments {
        config = config.arguments(arguments.iter().map(|it| OsStr::from_bytes(it.to_bytes())));
    }
    if flags & PYEMBED_USE_MALLOC != 0 {
        config = config.allocator(Allocator::Malloc);
    }
    config
        .signal_handlers(flags & PYEMBED_SIGNAL_HANDLERS != 0)
        .isolated(flags & PYEMBED_NOT_ISOLATED == 0)
}

/// Keeps Python from shutting down.
pub struct Admission(());

#[inline(always)]
pub fn admit() -> Result<Admission, Failure> {
    let mut gate = GATE.load(Ordering::Relaxed);
    loop {
        if gate & OPEN == 0 && !is_called_back() {
            return Err(not_running());
        }
        match GATE.compare_exchange(gate, gate + ONE_CALL, Ordering::Acquire, Ordering::Relaxed) {
            Ok(_) => return Ok(Admission(())),
            Err(changed) => gate = changed,
        }
    }
}

/// What is under way when the gate closes may finish, though it goes through the host and back.
///
/// Inlined, it would make every call look up a thread-local.
#[cold]
#[inline(never)]
fn is_called_back() -> bool {
    // SAFETY: only a loaded CPython calls a host function, and this may be asked at any time.
    PYTHON.get().is_some() && host_functions::is_inside_one() && unsafe { is_initialized() }
}

/// # Safety
/// CPython must be loaded.
#[inline(never)]
unsafe fn is_initialized() -> bool {
    // SAFETY: the caller vouches for that.
    unsafe { ffi::Py_IsInitialized() != 0 }
}

#[cold]
fn not_running() -> Failure {
    Failure::misuse(match PYTHON.get() {
        Some(_) => "Python has been shut down",
        None => "Python is not running; call `pyembed_start` first",
    })
}

impl Drop for Admission {
    #[inline(always)]
    fn drop(&mut self) {
        if GATE.fetch_sub(ONE_CALL, Ordering::Release) == ONE_CALL {
            announce_last_call();
        }
    }
}

#[cold]
fn announce_last_call() {
    let _held = lock();
    LAST_CALL_ENDED.notify_all();
}

pub fn run_app() -> Result<i32, Failure> {
    let _admission = admit()?;
    let Shared(python) = PYTHON.get().ok_or_else(not_running)?;
    python.run_app().map_err(|error| match error {
        Error::NoEntryPoint => Failure::misuse(error.to_string()),
        _ => Failure::failed(error),
    })
}

pub fn shut_down() -> Result<(), Failure> {
    if host_functions::is_inside_one() {
        let message = "a host function cannot shut Python down, which is waiting for it";
        return Err(Failure::misuse(message));
    }
    if GATE.fetch_and(!OPEN, Ordering::AcqRel) & OPEN == 0 {
        return Err(not_running());
    }
    let functions = names::forget_all();
    // This writes the gate, so that whoever is called back later sees them forgotten.
    let has_calls = |_: &mut bool| GATE.fetch_or(0, Ordering::AcqRel) != 0;
    drop(LAST_CALL_ENDED.wait_while(lock(), has_calls));

    let Shared(python) = PYTHON.get().ok_or_else(not_running)?;
    let prepared = Python::attach(|py| {
        // SAFETY: those calls have ended.
        unsafe { functions.release(py) };
        release_main_thread(py).map_err(Failure::failed)
    });
    // From 3.13 on, a finalisation on another thread frees that thread's state while it is in use.
    if !HAS_STARTED_PYTHON.get() && Python::attach(|py| py.version_info() >= (3, 13)) {
        return halt().and(prepared);
    }
    // SAFETY: only one call closes the gate, and nothing is admitted afterwards.
    unsafe { python.shut_down_shared() }.map_err(Failure::failed)?;
    prepared
}

/// Takes the first steps of a finalisation, and then keeps Python's lock, which stops daemon threads.
fn halt() -> Result<(), Failure> {
    let halted = Python::attach(|py| {
        let sys = py.import("sys")?;
        if sys.getattr("modules")?.contains("threading")? {
            py.import("threading")?.call_method0("_shutdown")?;
        }
        py.import("atexit")?.call_method0("_run_exitfuncs")?;
        for name in ["stdout", "stderr"] {
            let stream = sys.getattr(name)?;
            if !stream.is_none() && !stream.getattr("closed")?.is_truthy()? {
                stream.call_method0("flush")?;
            }
        }
        PyResult::Ok(())
    });
    let halted = halted.map_err(Failure::failed);
    // SAFETY: Python is still running, and this is never undone.
    unsafe { ffi::PyGILState_Ensure() };
    halted
}

/// Before 3.13, `threading` keeps a lock for the thread that first imported it. At the end it
/// releases that lock if it is on that thread, and else waits for it. So the lock must be held
/// exactly if this is that thread.
fn release_main_thread(py: Python) -> PyResult<()> {
    let modules = py.import("sys")?.getattr("modules")?;
    if py.version_info() >= (3, 13) || !modules.contains("threading")? {
        return Ok(());
    }
    let threading = modules.get_item("threading")?;
    let main = threading.call_method0("main_thread")?;
    let lock = main.getattr("_tstate_lock")?;
    if lock.is_none() {
        return Ok(());
    }
    let is_this_thread = main
        .getattr("ident")?
        .eq(threading.call_method0("get_ident")?)?;
    let is_held = lock.call_method0("locked")?.is_truthy()?;
    if is_held != is_this_thread {
        lock.call_method0(if is_held { "release" } else { "acquire" })?;
    }
    Ok(())
}
