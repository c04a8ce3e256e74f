//! The C interface of a library that `packager build --library` makes. It is linked into the
//! runtime, whose file becomes that library.
//!
//! `pyembed.h` is generated from this file, so its comments are written for C programmers. What has
//! been released never changes: add a function or a flag instead.

#![allow(clippy::missing_safety_doc, reason = "the header states each contract")]

mod bytes;
mod call;
mod child;
/// cbindgen:ignore
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod cpu;
mod failure;
mod host_functions;
mod life;
mod names;
mod threads;

use std::ffi::{CStr, c_char, c_int, c_void};

use failure::{Failure, report};

/// The function has done its work. For any other result, `pyembed_last_error` has the reason.
pub const PYEMBED_OK: c_int = 0;
/// Python code has raised an exception. Python goes on running.
pub const PYEMBED_EXCEPTION: c_int = 1;
/// An argument is wrong, or it is the wrong time for this function. Nothing has been done.
pub const PYEMBED_MISUSE: c_int = 2;
/// Python could not start or shut down cleanly, or memory has run out.
pub const PYEMBED_FAILED: c_int = 3;

/// For `pyembed_start`: let Python turn SIGINT into KeyboardInterrupt, and ignore SIGPIPE.
pub const PYEMBED_SIGNAL_HANDLERS: u32 = 1;
/// For `pyembed_start`: honour PYTHONPATH, the user's site directory and the like.
pub const PYEMBED_NOT_ISOLATED: u32 = 2;
/// For `pyembed_start`: allocate all of Python's objects with malloc, as memory checkers need.
pub const PYEMBED_USE_MALLOC: u32 = 4;

/// Bytes that the library has allocated. Release them with `pyembed_free`.
#[repr(C)]
pub struct Bytes {
    /// A zero byte follows them, which `length` does not count. NULL if none have been allocated.
    pub data: *mut c_char,
    pub length: usize,
}

/// A function of the host, which Python calls as `pyembed_host.NAME(data)`.
///
/// `data` is valid until it returns. `reply` starts empty; fill it with `pyembed_copy` or
/// `pyembed_call`, and the library frees it. Return 0 to give Python the reply as bytes, or any
/// other number to raise RuntimeError with the reply as its message.
///
/// It runs on the calling thread while other threads run Python, and may call back into Python.
/// It must return: a C++ exception that leaves it ends the process.
pub type HostFunction = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        data: *const c_char,
        length: usize,
        reply: *mut Bytes,
    ) -> c_int,
>;

/// Starts Python, once in a process. This thread becomes Python's main thread.
///
/// `argv` holds `argc` strings, which become `sys.argv`; if it is NULL, the process's own arguments
/// do. `flags` is 0, or any of the flags above joined with `|`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pyembed_start(argc: c_int, argv: *const *mut c_char, flags: u32) -> c_int {
    // SAFETY: the caller passes null, or that many pointers to C strings.
    let arguments = unsafe { strings(argc, argv) };
    report(arguments.and_then(|arguments| life::start(arguments.as_deref(), flags)))
}

/// Calls a Python function with one argument: `length` bytes from `data`.
///
/// `name` is "module:function", where both parts may have dots. It is looked up once, as by
/// `from module import function`. The function must return bytes, another bytes-like object, or
/// None for no bytes.
///
/// `result` is overwritten with those bytes, or emptied if the call fails. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pyembed_call(
    name: *const c_char,
    data: *const c_void,
    length: usize,
    result: *mut Bytes,
) -> c_int {
    let returned = if name.is_null() {
        Err(Failure::null("name"))
    } else {
        // SAFETY: the caller passes a C string, and null or that many bytes.
        unsafe {
            bytes::borrow(data, length).and_then(|data| call::call(name, data, !result.is_null()))
        }
    };
    // SAFETY: the caller passes null or room for the structure.
    report(unsafe { bytes::deliver(returned, result) })
}

/// Lets Python call `function` as `pyembed_host.NAME`, with `context` as its first argument.
///
/// Each name can be registered once, before or after the start. `function` and `context` must stay
/// valid until Python has shut down.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pyembed_register(
    name: *const c_char,
    function: HostFunction,
    context: *mut c_void,
) -> c_int {
    // SAFETY: the caller passes null or a C string.
    let name = unsafe { string(name, "name") };
    report(name.and_then(|name| host_functions::register(name, function, context)))
}

/// Runs the app's entry point to its end, and leaves Python running.
///
/// `exit_status`, which may be NULL, gets the status that `python` would exit with. As there, an
/// uncaught exception is printed and gives 1; the result is still PYEMBED_OK.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pyembed_run_app(exit_status: *mut c_int) -> c_int {
    report(life::run_app().map(|status| {
        if !exit_status.is_null() {
            // SAFETY: the caller passes null or room for a number.
            unsafe { exit_status.write(status) };
        }
    }))
}

/// Shuts Python down for good.
///
/// It refuses new calls, waits for those under way and for Python's threads, runs `atexit`
/// handlers, and flushes Python's streams. A host function may not call it.
#[unsafe(no_mangle)]
pub extern "C" fn pyembed_shut_down() -> c_int {
    report(life::shut_down())
}

/// Why this thread's last failed call has failed, in UTF-8. For an exception, it is the traceback.
///
/// It is empty if none has, and valid until this thread's next failure or its end.
#[unsafe(no_mangle)]
pub extern "C" fn pyembed_last_error() -> *const c_char {
    failure::last()
}

/// Overwrites `target` with a copy of `length` bytes from `data`. Python need not be running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pyembed_copy(
    target: *mut Bytes,
    data: *const c_void,
    length: usize,
) -> c_int {
    if target.is_null() {
        return report(Err(Failure::null("target")));
    }
    // SAFETY: the caller passes null or that many bytes, and room for the structure.
    report(unsafe { bytes::deliver(bytes::borrow(data, length).and_then(Bytes::copy), target) })
}

/// Frees the bytes and leaves the structure empty. It may be empty already, or NULL. Python need
/// not be running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pyembed_free(bytes: *mut Bytes) {
    if !bytes.is_null() {
        // SAFETY: the caller passes what this library has filled, or an empty structure.
        drop(unsafe { bytes.replace(Bytes::EMPTY) });
    }
}

/// # Safety
/// `text` must be null or a C string, which outlives the result.
unsafe fn string<'a>(text: *const c_char, parameter: &str) -> Result<&'a CStr, Failure> {
    if text.is_null() {
        return Err(Failure::null(parameter));
    }
    // SAFETY: the caller vouches for it.
    Ok(unsafe { CStr::from_ptr(text) })
}

/// # Safety
/// `list` must be null, or hold `count` pointers that are fit for [`string`].
unsafe fn strings<'a>(
    count: c_int,
    list: *const *mut c_char,
) -> Result<Option<Vec<&'a CStr>>, Failure> {
    if list.is_null() {
        return Ok(None);
    }
    let count = usize::try_from(count).map_err(|_| Failure::misuse("`argc` is negative"))?;
    let mut strings = Vec::new();
    for position in 0..count {
        // SAFETY: the caller vouches for the list.
        strings.push(unsafe { string(*list.add(position), &format!("argv[{position}]"))? });
    }
    Ok(Some(strings))
}
