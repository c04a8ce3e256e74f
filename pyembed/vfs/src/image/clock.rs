//! Hides from the recorder the readings of the monotonic clock that an interpreter takes for itself.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Recording;
use crate::loader::rebind::rebind_one;

static IS_FOR_THE_APP: AtomicBool = AtomicBool::new(false);

/// `code` is any address in the interpreter. What other objects read is still seen.
pub fn hide_readings_of(code: usize) {
    rebind_one(code, c"clock_gettime", read as *const () as usize);
}

/// Undoes [`hide_readings_of`].
pub fn restore(code: usize) {
    rebind_one(
        code,
        c"clock_gettime",
        libc::clock_gettime as *const () as usize,
    );
}

/// Lets the recorder see what the interpreter reads during `work`.
pub fn for_the_app<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_FOR_THE_APP.swap(true, Relaxed);
    let result = work();
    IS_FOR_THE_APP.store(before, Relaxed);
    result
}

unsafe extern "C" fn read(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    // SAFETY: these are the arguments that were meant for that function.
    let stock = || unsafe { libc::clock_gettime(clock, time) };
    let is_hidden = clock == libc::CLOCK_MONOTONIC && !IS_FOR_THE_APP.load(Relaxed);
    match Recording::find() {
        Some(recording) if is_hidden => recording.unseen(stock),
        _ => stock(),
    }
}
