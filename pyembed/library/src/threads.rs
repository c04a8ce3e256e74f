//! Attaches the host's threads to Python.
//!
//! Left to itself, CPython would make a thread's state anew for each call. That takes many times
//! longer than the call, and loses each `threading.local`. So a thread keeps it until it ends.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use pyo3::ffi;
use pyo3::prelude::*;

use crate::life;

/// Set on each thread that has called: to the state that we keep for it, or to `NOT_OURS`.
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
/// For the threads whose state is Python's own or a library's, which may free it at any time.
const NOT_OURS: *mut c_void = std::ptr::dangling_mut();
/// The state of the thread that has started Python, which lasts as long as Python does.
static MAIN: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// cbindgen:ignore
#[expect(unused_doc_comments, reason = "it keeps this out of the header")]
unsafe extern "C" {
    /// Also true whenever CPython cannot tell.
    fn PyGILState_Check() -> c_int;
}

/// Call it before Python starts. An ending thread loses its keys in the order of their making, and
/// must still have CPython's when it gives its state back.
pub fn prepare() {
    let mut key = 0;
    // SAFETY: the destructor expects the values that `keep_state` sets. If no key is left, CPython
    // will say so.
    if unsafe { libc::pthread_key_create(&mut key, Some(release_state)) } == 0 {
        KEY.get_or_init(|| key);
    }
}

/// Call it on the thread that has started Python.
///
/// # Safety
/// Python must be running.
pub unsafe fn keep_main_state() {
    if let Some(&key) = KEY.get() {
        // SAFETY: the caller vouches for Python, and `release_state` leaves this value alone.
        unsafe {
            let state = ffi::PyGILState_GetThisThreadState().cast();
            MAIN.store(state, Ordering::Relaxed);
            libc::pthread_setspecific(key, state);
        }
    }
}

/// Unlike `Python::attach`, this does no bookkeeping for PyO3, which costs a fifth of a short call.
/// So code that makes a `PyErr` must use that as well.
pub enum Attached {
    /// The usual case, in which CPython need not look for the thread's state.
    WithKeptState,
    Ensured(ffi::PyGILState_STATE),
}

impl Attached {
    #[inline(always)]
    pub fn new(_: &life::Admission) -> Self {
        // SAFETY: the admission keeps Python running, and with it the thread's kept state.
        unsafe {
            let state = kept_state();
            if state != NOT_OURS && PyGILState_Check() == 0 {
                ffi::PyEval_RestoreThread(state.cast());
                return Self::WithKeptState;
            }
            Self::Ensured(ffi::PyGILState_Ensure())
        }
    }

    #[inline(always)]
    pub fn py(&self) -> Python<'_> {
        // SAFETY: the thread stays attached until this is dropped.
        unsafe { Python::assume_attached() }
    }
}

impl Drop for Attached {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this undoes the call in `new`, on its thread.
        unsafe {
            match *self {
                Self::WithKeptState => _ = ffi::PyEval_SaveThread(),
                Self::Ensured(state) => ffi::PyGILState_Release(state),
            }
        }
    }
}

/// # Safety
/// Python must be running.
#[inline(always)]
unsafe fn kept_state() -> *mut c_void {
    let Some(&key) = KEY.get() else {
        return NOT_OURS;
    };
    // SAFETY: the key is valid, and the caller vouches for Python.
    unsafe {
        let state = libc::pthread_getspecific(key);
        if state.is_null() {
            keep_state(key)
        } else {
            state
        }
    }
}

/// # Safety
/// Python must be running.
#[cold]
unsafe fn keep_state(key: libc::pthread_key_t) -> *mut c_void {
    // SAFETY: the thread attaches to make its state, and detaches without releasing that.
    unsafe {
        let mut value = NOT_OURS;
        if ffi::PyGILState_GetThisThreadState().is_null() {
            ffi::PyGILState_Ensure();
            value = ffi::PyEval_SaveThread().cast();
        }
        libc::pthread_setspecific(key, value);
        value
    }
}

unsafe extern "C" fn release_state(state: *mut c_void) {
    // Without admission, Python is shutting down, and frees the state itself.
    if state != NOT_OURS
        && state != MAIN.load(Ordering::Relaxed)
        && let Ok(_admission) = life::admit()
    {
        // SAFETY: this completes the pair of calls that `keep_state` began on this thread.
        unsafe {
            ffi::PyEval_RestoreThread(state.cast());
            ffi::PyGILState_Release(ffi::PyGILState_STATE::PyGILState_UNLOCKED);
        }
    }
}
