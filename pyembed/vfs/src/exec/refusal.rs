//! Says why the host will not run a bundled program, since the caller sees only `EACCES`.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::cwd;
use crate::system::{self, Errno};

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Refusal {
    InMemory = 1,
    Extracted = 2,
}

/// What a child of `vfork` has left for its parent to say, or zero.
static PENDING: AtomicU8 = AtomicU8::new(0);

impl Refusal {
    /// Returns the error for the caller.
    pub fn report(self) -> Errno {
        // The child's standard error is often a pipe that nobody reads once `exec` has failed.
        if cwd::is_vfork_child() {
            PENDING.store(self as u8, Relaxed);
        } else {
            system::complain(self.message());
        }
        Errno(libc::EACCES)
    }

    fn message(self) -> &'static str {
        match self {
            Self::InMemory => {
                "error: cannot run a bundled program: this system forbids running in-memory files \
                 (`vm.memfd_noexec`); allow that, \
                 or name the program in `extract` under `[bundle]`\n"
            }
            Self::Extracted => {
                "error: cannot run a bundled program: it was extracted \
                 to a file system that is mounted `noexec`; \
                 set `XDG_CACHE_HOME` to a directory on another\n"
            }
        }
    }
}

/// Called as the parent waits for a child.
pub fn report_pending() {
    let pending = PENDING.swap(0, Relaxed);
    for refusal in [Refusal::InMemory, Refusal::Extracted] {
        if refusal as u8 == pending {
            system::complain(refusal.message());
        }
    }
}
