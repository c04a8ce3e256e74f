//! Attaches the host's threads to Python.
//!
//! Left to itself, CPython would make a thread's state anew for each call. That takes many times
//! longer than the call, and loses each `threading.local`. So a thread keeps it until it ends.

use std::ffi::c_void;
use std::sync::OnceLock;

use pyo3::ffi;
use pyo3::prelude::*;

use crate::life;

/// Set on each thread that has called: to the state that we keep for it, or to `NOT_OURS`.
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
/// For the thread that has started Python, and those that Python has started.
const NOT_OURS: *mut c_void = std::ptr::dangling_mut();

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

/// Unlike `Python::attach`, this does no bookkeeping for PyO3, which costs a fifth of a short call.
/// So code that makes a `PyErr` must use that as well.
pub struct Attached(ffi::PyGILState_STATE);

impl Attached {
    #[inline(always)]
    pub fn new(_: &life::Admission) -> Self {
        // SAFETY: the key is valid, and the admission keeps Python running.
        unsafe {
            if let Some(&key) = KEY.get()
                && libc::pthread_getspecific(key).is_null()
            {
                keep_state(key);
            }
            Self(ffi::PyGILState_Ensure())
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
        unsafe { ffi::PyGILState_Release(self.0) };
    }
}

/// # Safety
/// Python must be running.
#[cold]
unsafe fn keep_state(key: libc::pthread_key_t) {
    // SAFETY: the thread attaches to make its state, and detaches without releasing that.
    unsafe {
        let mut value = NOT_OURS;
        if ffi::PyGILState_GetThisThreadState().is_null() {
            ffi::PyGILState_Ensure();
            value = ffi::PyEval_SaveThread().cast();
        }
        libc::pthread_setspecific(key, value);
    }
}

unsafe extern "C" fn release_state(state: *mut c_void) {
    // Without admission, Python is shutting down, and frees the state itself.
    if state != NOT_OURS
        && let Ok(_admission) = life::admit()
    {
        // SAFETY: this completes the pair of calls that `keep_state` began on this thread.
        unsafe {
            ffi::PyEval_RestoreThread(state.cast());
            ffi::PyGILState_Release(ffi::PyGILState_STATE::PyGILState_UNLOCKED);
        }
    }
}
