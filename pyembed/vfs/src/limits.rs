//! Lifts the soft limits that would stop our in-memory files, which the program did not ask for.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crate::lock::Lock;
use crate::system;

/// A limit belongs to the whole process, so the first thread that needs it raises it and the last
/// puts it back.
struct Resource {
    number: u32,
    /// Until this is set, the limit that the kernel reports is surely the program's own.
    was_ever_raised: AtomicBool,
    users: AtomicU32,
    /// The program's own soft limit, while there are users.
    original: AtomicU64,
}

static FILE_SIZE: Resource = Resource::new(libc::RLIMIT_FSIZE);
static OPEN_FILES: Resource = Resource::new(libc::RLIMIT_NOFILE);
/// Guards both.
static LOCK: Lock = Lock::new();

/// Keeps a soft limit at the hard one for as long as it lives.
pub struct RaisedLimit(&'static Resource);

impl RaisedLimit {
    /// Does nothing if files of this size are allowed anyway.
    pub fn file_size(needed: u64) -> Option<Self> {
        FILE_SIZE.raise(needed)
    }

    pub fn open_files() -> Option<Self> {
        OPEN_FILES.raise(u64::MAX)
    }
}

impl Drop for RaisedLimit {
    fn drop(&mut self) {
        let _held = LOCK.take();
        if self.0.users.load(Relaxed) > 0 && self.0.users.fetch_sub(1, Relaxed) == 1 {
            self.0.restore();
        }
    }
}

/// Puts the limits back in a child of `fork`, which lacks the threads that would have.
pub fn restore_after_fork() {
    for resource in [&FILE_SIZE, &OPEN_FILES] {
        if resource.users.swap(0, Relaxed) > 0 {
            resource.restore();
        }
    }
}

impl Resource {
    const fn new(number: u32) -> Self {
        Self {
            number,
            was_ever_raised: AtomicBool::new(false),
            users: AtomicU32::new(0),
            original: AtomicU64::new(0),
        }
    }

    fn raise(&'static self, needed: u64) -> Option<RaisedLimit> {
        // Every `open` comes here, so the usual case takes no lock. The limit is read first, since
        // another thread may raise it at any moment.
        if system::limit(self.number).rlim_cur >= needed && !self.was_ever_raised.load(SeqCst) {
            return None;
        }
        let _held = LOCK.take();
        let limit = system::limit(self.number);
        if self.users.load(Relaxed) == 0 {
            if limit.rlim_cur >= needed {
                return None;
            }
            self.original.store(limit.rlim_cur, Relaxed);
        }
        self.was_ever_raised.store(true, SeqCst);
        self.users.fetch_add(1, Relaxed);
        system::set_limit(
            self.number,
            libc::rlimit {
                rlim_cur: limit.rlim_max,
                ..limit
            },
        );
        Some(RaisedLimit(self))
    }

    fn restore(&self) {
        let limit = system::limit(self.number);
        // Any other value is one that the program has set meanwhile.
        if limit.rlim_cur == limit.rlim_max {
            system::set_limit(
                self.number,
                libc::rlimit {
                    rlim_cur: self.original.load(Relaxed),
                    ..limit
                },
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_users_keep_the_limit_raised_until_the_last_is_done() {
        let before = system::limit(libc::RLIMIT_FSIZE);
        let soft = || system::limit(libc::RLIMIT_FSIZE).rlim_cur;
        let low = before.rlim_max / 2;
        system::set_limit(
            libc::RLIMIT_FSIZE,
            libc::rlimit {
                rlim_cur: low,
                ..before
            },
        );
        assert!(RaisedLimit::file_size(low).is_none());

        let first = RaisedLimit::file_size(low + 1);
        let second = RaisedLimit::file_size(low + 1);
        drop(first);
        assert_eq!(soft(), before.rlim_max);
        drop(second);
        assert_eq!(soft(), low);
        system::set_limit(libc::RLIMIT_FSIZE, before);
    }
}
