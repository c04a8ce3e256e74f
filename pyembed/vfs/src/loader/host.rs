//! Calls the real `dlopen`, and makes files for it to open.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::spelling;
use crate::system::{self, Fd, StackString};

/// What `dlerror` should say. Paths in it need not be UTF-8.
pub type Message = Vec<u8>;
/// A handle. It is null where `RTLD_NOLOAD` finds nothing.
pub type Opened = Result<*mut c_void, Message>;

/// The name of this code's library, when the launcher has loaded it.
pub const RUNTIME: &CStr = c"libpyembed.so";

/// With no name, opens the program.
pub fn open_on_host(name: Option<&CStr>, flags: c_int) -> Opened {
    type Dlopen = extern "C" fn(*const c_char, c_int) -> *mut c_void;
    // SAFETY: this is `dlopen`'s signature, and what a library does when loaded is the caller's
    // wish.
    let dlopen = unsafe { std::mem::transmute::<usize, Dlopen>(hidden!(dlopen)) };
    let handle = dlopen(name.map_or(std::ptr::null(), CStr::as_ptr), flags);
    if !handle.is_null() {
        return Ok(handle);
    }
    // SAFETY: `dlerror` gives null or a C string, which is copied at once.
    match unsafe {
        libc::dlerror()
            .as_ref()
            .map(|message| CStr::from_ptr(message))
    } {
        Some(message) => Err(message.to_bytes().to_vec()),
        None => Ok(handle),
    }
}

/// An in-memory file for `ld.so` to open.
pub struct MemoryFile {
    pub file: Fd,
    pub name: CString,
}

impl MemoryFile {
    pub fn new() -> system::Result<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let file = Fd::in_memory(false)?;
        // `ld.so` would take a name that it has seen before for the library that it loaded then.
        let unique = spelling::encode(COUNT.fetch_add(1, Relaxed));
        let mut name =
            StackString::<128>::of(&[b"/proc/self/fd", unique.as_c_str().to_bytes(), b"/"]);
        name.push_number(file.0 as u32);
        Ok(Self {
            file,
            name: name.as_c_str().to_owned(),
        })
    }
}
