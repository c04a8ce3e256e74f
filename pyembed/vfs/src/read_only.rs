//! Remembers why a write was refused, so that the error can say what would allow it.
//!
//! Nothing is printed, since many programs try a write and do without if it fails.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Reason {
    NotListed = 1,
    NoDataDirectory = 2,
    Privileged = 3,
}

thread_local! {
    /// Why this thread's last write by path could not be done, if that path was in the bundle.
    static LAST: Cell<Option<Reason>> = const { Cell::new(None) };
}
/// The same for the last file that any thread could not open for both reading and writing, or zero.
static LAST_UPDATE: AtomicU8 = AtomicU8::new(0);

impl Reason {
    /// What stands for libc's text of `EROFS`.
    pub fn message(self) -> &'static CStr {
        match self {
            Self::NotListed => {
                c"Read-only file system \
                  (to allow this, build the program with the path in `writable` under `[bundle]`)"
            }
            Self::NoDataDirectory => {
                c"Read-only file system (`writable` files are kept in the user's data directory, \
                  which cannot be written; set `XDG_DATA_HOME` to one that can)"
            }
            Self::Privileged => {
                c"Read-only file system (a setuid or `setcap` program has no `writable` files)"
            }
        }
    }
}

/// `None` for a write that is left to the host.
pub fn note(reason: Option<Reason>) {
    LAST.set(reason);
}

pub fn take() -> Option<Reason> {
    LAST.take()
}

/// Notes that the write just refused was an attempt to open a file for update, as a database is.
pub fn note_update() {
    if let Some(reason) = LAST.get() {
        LAST_UPDATE.store(reason as u8, Relaxed);
    }
}

/// Why a bundled file could not be opened for update, if one could not. SQLite carries on without,
/// and reports its failure to write much later, in words of its own.
pub fn refusal_of_update() -> Option<&'static CStr> {
    let last = LAST_UPDATE.load(Relaxed);
    let reasons = [
        Reason::NotListed,
        Reason::NoDataDirectory,
        Reason::Privileged,
    ];
    let reason = reasons.into_iter().find(|reason| *reason as u8 == last)?;
    Some(reason.message())
}
