//! The environment of a recorded process. A value enters it only when it is asked for, so that no
//! other is an input, or ends up on disk.

use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::Recording;

unsafe extern "C" {
    static environ: AtomicPtr<*const c_char>;
}

/// A variable that the process has set or unset.
struct Written {
    name: CString,
    earlier: Option<&'static Written>,
}

/// The last of them. A list that only grows can be read by a `getenv` that an allocator calls.
static WRITTEN: AtomicPtr<Written> = AtomicPtr::new(std::ptr::null_mut());

fn written() -> impl Iterator<Item = &'static Written> {
    // SAFETY: the entries are never changed or freed.
    let last = unsafe { WRITTEN.load(Relaxed).as_ref() };
    std::iter::successors(last, |written| written.earlier)
}

fn is_written(name: &[u8]) -> bool {
    written().any(|written| written.name.to_bytes() == name)
}

pub fn note_write(name: &[u8]) {
    if !is_written(name)
        && let Ok(name) = CString::new(name)
    {
        let earlier = written().next();
        WRITTEN.store(Box::into_raw(Box::new(Written { name, earlier })), Relaxed);
    }
}

/// The entries of `environ`. One of them may be the trap, which is no C string.
fn entries() -> impl Iterator<Item = *const c_char> {
    // SAFETY: libc has this variable.
    let mut list = unsafe { environ.load(Relaxed) };
    std::iter::from_fn(move || {
        // SAFETY: the list is null, or goes on until a null, at which this stays.
        unsafe {
            let entry = list.as_ref().copied().filter(|entry| !entry.is_null())?;
            list = list.add(1);
            Some(entry)
        }
    })
}

/// What `getenv` gives.
pub fn get(recording: Recording, name: &[u8]) -> Option<&'static CStr> {
    for entry in entries().filter(|entry| *entry != recording.0.trap) {
        // SAFETY: all others are C strings, which libc never frees.
        let entry = unsafe { CStr::from_ptr(entry) }.to_bytes_with_nul();
        if let Some([b'=', value @ ..]) = entry.strip_prefix(name) {
            return CStr::from_bytes_with_nul(value).ok();
        }
    }
    if is_written(name) {
        return None;
    }
    recording.given_variable(name)
}

/// Makes native code that walks `environ` end the recording, since most variables are not there.
pub fn set_trap(trap: *const c_char) {
    let list: Vec<_> = entries().chain([trap, std::ptr::null()]).collect();
    // SAFETY: a program may point `environ` at a list of its own.
    unsafe { environ.store(list.leak().as_mut_ptr(), Relaxed) };
}

pub fn has_trap(trap: *const c_char) -> bool {
    entries().any(|entry| entry == trap)
}

pub struct Change {
    name: &'static CStr,
    value: Option<CString>,
}

/// In the order in which they were first made.
pub fn changes(recording: Recording) -> Vec<Change> {
    let mut changes = Vec::new();
    for Written { name, .. } in written() {
        let value = get(recording, name.to_bytes()).map(CStr::to_owned);
        changes.insert(0, Change { name, value });
    }
    changes
}

impl Change {
    pub fn repeat(&self) {
        // SAFETY: both are C strings, and no other thread runs. A call that fails did so before too.
        unsafe {
            match &self.value {
                Some(value) => libc::setenv(self.name.as_ptr(), value.as_ptr(), 1),
                None => libc::unsetenv(self.name.as_ptr()),
            }
        };
    }
}
