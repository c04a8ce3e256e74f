//! A lock that may be taken in a signal handler, and after `fork` or `vfork`.
//!
//! It never waits for a holder that cannot let go: this very thread, or a thread of another
//! process.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::system;

const FREE: u32 = 0;
const PAUSE: libc::timespec = libc::timespec {
    tv_sec: 0,
    tv_nsec: 100_000,
};

/// The id of the thread that holds it.
pub struct Lock(AtomicU32);

/// Lets go when dropped, unless the thread held the lock already.
pub struct Held<'a>(Option<&'a Lock>);

impl Lock {
    pub const fn new() -> Self {
        Self(AtomicU32::new(FREE))
    }

    pub fn take(&self) -> Held<'_> {
        let this_thread = system::thread_id();
        let mut expected = FREE;
        loop {
            match self.0.compare_exchange(
                expected,
                this_thread,
                Ordering::Acquire,
                Ordering::Relaxed,
            ) {
                Ok(_) => return Held(Some(self)),
                Err(holder) if holder == this_thread => return Held(None),
                Err(holder) if holder != FREE && system::is_thread_of_this_process(holder) => {
                    system::sleep(&PAUSE);
                    expected = FREE;
                }
                Err(holder) => expected = holder,
            }
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if let Some(lock) = self.0 {
            lock.0.store(FREE, Ordering::Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_take_turns() {
        let (lock, total) = (Lock::new(), AtomicU32::new(0));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..100 {
                        let _held = lock.take();
                        let before = total.load(Ordering::Relaxed);
                        std::thread::yield_now();
                        total.store(before + 1, Ordering::Relaxed);
                    }
                });
            }
        });
        assert_eq!(total.into_inner(), 400);
    }

    #[test]
    fn neither_this_thread_nor_another_process_is_waited_for() {
        let lock = Lock(AtomicU32::new(std::os::unix::process::parent_id()));
        let outer = lock.take();
        drop(lock.take());
        assert_eq!(lock.0.load(Ordering::Relaxed), system::thread_id());
        drop(outer);
        assert_eq!(lock.0.into_inner(), FREE);
    }
}
