//! The library as a program. It is its own `sys.executable`, and started as that, a plain `python`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::life;

/// What a shell reports for a program that it found but could not run.
const CANNOT_EXECUTE: c_int = 126;

static IS_THIS: AtomicBool = AtomicBool::new(false);

type Main = unsafe extern "C" fn(c_int, *const *mut c_char) -> c_int;
type Opaque = *const c_void;
type StartMain = unsafe extern "C" fn(Main, c_int, Opaque, Opaque, Opaque, Opaque, Opaque) -> !;

/// Whether this process is such a child, and has no host.
pub fn is_this() -> bool {
    IS_THIS.load(Ordering::Relaxed)
}

/// Does what a program's start-up code does.
///
/// # Safety
/// `stack` must be as the kernel set it up, and `finish` the exit handler that `ld.so` has passed.
pub unsafe extern "C" fn enter(stack: *const usize, finish: Opaque) -> ! {
    // SAFETY: every glibc has this function, with this signature. The stack starts with the number
    // of arguments, which they follow.
    unsafe {
        let address = pyembed_vfs::next_symbol(c"__libc_start_main");
        let start = std::mem::transmute::<usize, StartMain>(address);
        let (count, arguments) = (*stack as c_int, stack.add(1).cast());
        start(main, count, arguments, null(), null(), finish, stack.cast())
    }
}

unsafe extern "C" fn main(count: c_int, arguments: *const *mut c_char) -> c_int {
    IS_THIS.store(true, Ordering::Relaxed);
    // SAFETY: the process has that many arguments, each a C string that stays for good.
    let arguments = unsafe { crate::strings(count, arguments) };
    let arguments: Vec<&CStr> = arguments.ok().flatten().unwrap_or_default();
    match life::with_python_loaded(|config| config.act_as_python(&arguments)) {
        Ok(Some(status)) => return status,
        Ok(None) => eprintln!("error: this is a library; link to it, and include its `pyembed.h`"),
        Err(error) => eprintln!("error: {error}"),
    }
    CANNOT_EXECUTE
}
