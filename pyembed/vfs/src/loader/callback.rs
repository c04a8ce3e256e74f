//! Has `ld.so` call a closure of ours. It does so whenever it binds an IFUNC symbol, and holds its
//! lock meanwhile.

use std::cell::Cell;
use std::ffi::CStr;

pub const SYMBOL: &CStr = c"pyembed_loader_callback";

type Job<'a> = &'a mut dyn FnMut() -> usize;

thread_local! {
    static JOB: Cell<*mut Job<'static>> = const { Cell::new(std::ptr::null_mut()) };
}

indirect_function!(pyembed_loader_callback => run_job);

extern "C" fn run_job() -> usize {
    let job = JOB.replace(std::ptr::null_mut());
    // SAFETY: `on_relocation` keeps the job alive while it is set, and taking it out rules out a
    // second borrow.
    let result = match unsafe { job.as_mut() } {
        Some(job) => job(),
        None => 0,
    };
    JOB.set(job);
    result
}

/// A function that runs this thread's job, for `ld.so` to call as a constructor.
pub fn as_constructor() -> usize {
    run_job as *const () as usize
}

/// Runs `work`. Each time that makes `ld.so` bind [`SYMBOL`] on this thread, `job` gives the
/// symbol's value.
pub fn on_relocation<T>(mut job: Job, work: impl FnOnce() -> T) -> T {
    let outer = JOB.replace((&raw mut job).cast());
    let result = work();
    JOB.set(outer);
    result
}

/// Runs `work` under `ld.so`'s lock. A lock of our own would deadlock against it, in constructors
/// that `dlopen`.
pub fn with_loader_lock<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    let mut work = Some(work);
    let mut result = None;
    let mut job = || {
        if let Some(work) = work.take() {
            result = work();
        }
        // Any address but null, which `dlsym` would take for an error.
        1
    };
    // SAFETY: the name ends with a zero.
    on_relocation(&mut job, || unsafe {
        libc::dlsym(libc::RTLD_DEFAULT, SYMBOL.as_ptr())
    });
    result
}
