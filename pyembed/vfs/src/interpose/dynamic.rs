//! `dlopen` and its relatives.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};

use super::calls::{CPath, PATH_MAX, give_path};
use crate::cpu::Call;
use crate::{loader, mounted, system};

thread_local! {
    /// The loader's last error. It stays allocated until the next, as `dlerror` promises.
    static ERROR: Cell<*mut c_char> = const { Cell::new(std::ptr::null_mut()) };
    /// Whether `dlerror` has yet to report that.
    static IS_ERROR_NEW: Cell<bool> = const { Cell::new(false) };
}

// `ld.so` takes the search path from the library that calls `dlopen`, so the return address of a
// call that is not for the bundle must reach it unchanged.
trampoline!(dlopen => choose_dlopen);
trampoline!(pthread_exit => choose_pthread_exit);

extern "C" fn choose_dlopen(call: &mut Call) -> usize {
    let [name, flags, ..] = call.arguments;
    IS_ERROR_NEW.set(false);
    let name = CPath(name as _);
    let (Some(mount), Some(name)) = (mounted::current(), name.get()) else {
        return hidden!(dlopen);
    };
    match loader::open(mount, name, flags as c_int, call.return_address) {
        None => hidden!(dlopen),
        Some(Ok(handle)) => call.answer(handle as usize),
        Some(Err(mut message)) => {
            loader::carried::add_remedy(mount, &mut message);
            set_error(message);
            call.answer(0)
        }
    }
}

fn set_error(message: Vec<u8>) {
    // The message is made of C strings and paths, so it has no zero byte.
    let old = ERROR.replace(CString::new(message).unwrap_or_default().into_raw());
    IS_ERROR_NEW.set(true);
    if !old.is_null() {
        // SAFETY: it came from `into_raw`, and `dlerror`'s result is valid only until the next
        // error.
        drop(unsafe { CString::from_raw(old) });
    }
}

/// glibc ends a thread by unwinding it with libgcc, and aborts the process if the host has none.
extern "C" fn choose_pthread_exit(_: &mut Call) -> usize {
    const UNWINDER: &CStr = c"libgcc_s.so.1";
    let Some(mount) = mounted::current() else {
        return hidden!(pthread_exit);
    };
    let opened = match loader::open(mount, UNWINDER, libc::RTLD_NOW, 0) {
        Some(opened) => opened,
        None => loader::open_on_host(Some(UNWINDER), libc::RTLD_NOW),
    };
    if opened.is_err() {
        // SAFETY: no memory is involved, and the call does not return. With no libgcc, there is no
        // C++ code whose destructors this would skip.
        let _ = unsafe { system::call(libc::SYS_exit, [0]) };
    }
    hidden!(pthread_exit)
}

interpose! {
    fn dlerror() -> *mut c_char, next {
        let of_libc = next();
        let has_ours = IS_ERROR_NEW.replace(false);
        if of_libc.is_null() && has_ours { ERROR.get() } else { of_libc }
    }

    fn dlclose(handle: *mut c_void) -> c_int, next {
        let result = next(handle);
        if result == 0 {
            loader::after_close();
        }
        result
    }

    fn dlinfo(handle: *mut c_void, request: c_int, out: *mut c_void) -> c_int, next {
        if request == libc::RTLD_DI_ORIGIN
            // SAFETY: the C caller passes a handle from `dlopen`.
            && let Some(origin) = unsafe { loader::origin(handle) }
        {
            return if give_path(&origin, out.cast(), PATH_MAX).is_ok() { 0 } else { -1 };
        }
        next(handle, request, out)
    }
}
