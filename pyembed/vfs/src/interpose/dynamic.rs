//! `dlopen` and its relatives.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};

use super::CPath;
use super::status::give_path;
use crate::cpu::Call;
use crate::{loader, mount};

thread_local! {
    /// The loader's last error, and whether `dlerror` has yet to report it. It stays allocated until the next.
    static ERROR: Cell<(*mut c_char, bool)> = const { Cell::new((std::ptr::null_mut(), false)) };
}

// `ld.so` takes the search path from the library that calls `dlopen`, so other calls must reach it unchanged.
trampoline!(dlopen => choose_dlopen);
trampoline!(pthread_exit => choose_pthread_exit);

extern "C" fn choose_dlopen(call: &mut Call) -> usize {
    let [name, flags, ..] = call.arguments;
    ERROR.set((ERROR.get().0, false));
    let opened = mount::current()
        .zip(CPath(name as _).get())
        .and_then(|(mount, name)| loader::open(mount, name, flags as c_int, call.return_address));
    match opened {
        None => libc_dlopen(),
        Some(Ok(handle)) => call.answer(handle as usize),
        Some(Err(message)) => {
            let (old, _) =
                ERROR.replace((CString::new(message).unwrap_or_default().into_raw(), true));
            if !old.is_null() {
                // SAFETY: it came from `into_raw`, and `dlerror`'s result is valid only until the next error.
                drop(unsafe { CString::from_raw(old) });
            }
            call.answer(0)
        }
    }
}

/// glibc ends a thread by unwinding it with libgcc, and aborts the process if the host has none.
extern "C" fn choose_pthread_exit(_: &mut Call) -> usize {
    const UNWINDER: &CStr = c"libgcc_s.so.1";
    let load = |mount| {
        loader::open(mount, UNWINDER, libc::RTLD_NOW, 0)
            .unwrap_or_else(|| open_on_host(Some(UNWINDER), libc::RTLD_NOW))
    };
    if mount::current().is_some_and(|mount| load(mount).is_err()) {
        // SAFETY: no memory is involved. With no libgcc, there is no C++ code whose destructors this would skip.
        let _ = unsafe { crate::system::call(libc::SYS_exit, [0]) };
    }
    hidden!(pthread_exit)
}

fn libc_dlopen() -> usize {
    hidden!(dlopen)
}

/// Calls the real `dlopen`. A null handle without an error is what `RTLD_NOLOAD` gives.
pub fn open_on_host(name: Option<&CStr>, flags: c_int) -> Result<*mut c_void, Vec<u8>> {
    // SAFETY: this is `dlopen`'s signature, and what the library does when loaded is the caller's wish.
    let handle = unsafe {
        let dlopen = std::mem::transmute::<usize, extern "C" fn(*const c_char, c_int) -> *mut c_void>(
            libc_dlopen(),
        );
        dlopen(name.map_or(std::ptr::null(), CStr::as_ptr), flags)
    };
    if handle.is_null() {
        take_error().map_or(Ok(handle), Err)
    } else {
        Ok(handle)
    }
}

pub fn take_error() -> Option<Vec<u8>> {
    CPath(dlerror())
        .get()
        .map(|message| message.to_bytes().to_vec())
}

interpose! {
    dlerror () -> *mut c_char = |next| {
        let latest = next();
        match ERROR.replace((ERROR.get().0, false)) {
            (ours, true) if latest.is_null() => ours,
            _ => latest,
        }
    };
    dlinfo (handle: *mut c_void, request: c_int, out: *mut c_void) -> c_int = |next| {
        // SAFETY: the C caller passes a handle from `dlopen`.
        match (request == libc::RTLD_DI_ORIGIN).then(|| unsafe { loader::origin(handle) }).flatten() {
            Some(origin) => give_path(&origin, out.cast(), libc::PATH_MAX as usize).map_or(-1, |_| 0),
            None => next(handle, request, out),
        }
    };
}
