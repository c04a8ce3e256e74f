//! Keeps a recorded process's signal actions and mask on paper. The real ones are the tracer's.

use linux_raw_sys::general as abi;
use rustix::io::Errno;

use super::super::layout::SIGNALS;
use super::super::question::{InheritedSignals, Question, Topic};
use super::super::system::{self, Action};
use super::tracer::Tracer;

const IGNORE: usize = 1;
const UNBLOCKABLE: u64 = 1 << (abi::SIGKILL - 1) | 1 << (abi::SIGSTOP - 1);

pub fn inherited() -> InheritedSignals {
    let mut ignored = 0;
    for place in 0..SIGNALS {
        ignored |= u64::from(Action::of(place + 1).handler == IGNORE) << place;
    }
    InheritedSignals {
        ignored,
        blocked: system::swap_signal_mask(None),
    }
}

/// `rt_sigaction`.
///
/// # Safety
/// The addresses must be null or those of actions.
pub unsafe fn action(tracer: &mut Tracer, signal: usize, new: usize, old: usize) -> isize {
    // SAFETY: the caller vouches for both.
    let (new, old) = unsafe { ((new as *const Action).as_ref().copied(), old as *mut Action) };
    let place = signal.wrapping_sub(1);
    if place >= SIGNALS || (new.is_some() && UNBLOCKABLE >> place & 1 == 1) {
        return system::failure(Errno::INVAL);
    }
    if !old.is_null() {
        let mut action = tracer.thread.actions[place];
        if tracer.thread.changed_signals >> place & 1 == 0 {
            tracer.input(Question::of(Topic::IgnoredSignal, signal));
            let ignored = tracer.job.surroundings.signals.map_or(0, |it| it.ignored);
            action.handler = (ignored >> place & 1) as usize;
        }
        // SAFETY: as above.
        unsafe { old.write(action) };
    }
    if let Some(new) = new {
        tracer.thread.actions[place] = new;
        tracer.thread.changed_signals |= 1 << place;
    }
    0
}

/// `rt_sigprocmask`.
///
/// # Safety
/// The addresses must be null or those of masks.
pub unsafe fn mask(tracer: &mut Tracer, how: u32, new: usize, old: usize) -> isize {
    tracer.input(Question::of(Topic::SignalMask, 0));
    let before = tracer.blocked;
    // SAFETY: the caller vouches for both.
    unsafe {
        if let Some(&new) = (new as *const u64).as_ref() {
            let wanted = match how {
                abi::SIG_BLOCK => before | new,
                abi::SIG_UNBLOCK => before & !new,
                abi::SIG_SETMASK => new,
                _ => return system::failure(Errno::INVAL),
            };
            tracer.blocked = wanted & !UNBLOCKABLE;
        }
        if let Some(old) = (old as *mut u64).as_mut() {
            *old = before;
        }
    }
    0
}
