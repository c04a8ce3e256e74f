//! Memory in which a thread rewrites command lines.
//!
//! A child of `vfork` shares its parent's memory, and a successful `exec` leaves it no chance to
//! free any. The stack may be too small. So each thread has one mapping, which it reuses, and which
//! is freed when the thread ends.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use crate::system::{self, Pages, Result};

const USUAL_SIZE: usize = 64 << 10;

thread_local! {
    /// The address and length of the mapping.
    static MAPPING: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    /// The process that is using it, or zero. If that is a child of this thread, the child is gone
    /// by now.
    static USER: Cell<u32> = const { Cell::new(0) };
}

/// Rust's own destructors of thread-local values would allocate on their first use.
static FREE_AT_THREAD_EXIT: OnceLock<libc::pthread_key_t> = OnceLock::new();

pub fn prepare() {
    unsafe extern "C" fn free_mapping(_: *mut c_void) {
        unmap();
    }
    let mut key = 0;
    // SAFETY: the call writes one key. Without one, a thread's mapping merely outlives it.
    if unsafe { libc::pthread_key_create(&mut key, Some(free_mapping)) } == 0 {
        FREE_AT_THREAD_EXIT.get_or_init(|| key);
    }
}

/// Calls `work` with at least `size` bytes.
pub fn with_memory<T>(
    size: usize,
    work: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<T>,
) -> Result<T> {
    let pid = system::pid();
    if USER.get() == pid {
        // A signal handler has interrupted this very function.
        return work(Pages::map(size)?.bytes());
    }
    let (address, length) = match MAPPING.get() {
        Some((address, length)) if length >= size => (address, length),
        _ => remap(size.max(USUAL_SIZE))?,
    };
    USER.set(pid);
    // SAFETY: the range is mapped, belongs to this thread, and `USER` keeps it from being lent
    // twice.
    let result = work(unsafe { std::slice::from_raw_parts_mut(address as *mut _, length) });
    USER.set(0);
    result
}

fn remap(size: usize) -> Result<(usize, usize)> {
    unmap();
    let mapping = Pages::map(size)?.into_raw();
    MAPPING.set(Some(mapping));
    if let Some(&key) = FREE_AT_THREAD_EXIT.get() {
        // SAFETY: the key exists. Its value only has to be other than null.
        unsafe { libc::pthread_setspecific(key, mapping.0 as *const c_void) };
    }
    Ok(mapping)
}

fn unmap() {
    if let Some(mapping) = MAPPING.take() {
        // SAFETY: it came from `into_raw`, and is not in use.
        drop(unsafe { Pages::from_raw(mapping) });
    }
}
