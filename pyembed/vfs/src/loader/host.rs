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

/// # Safety
/// `handle` must come from [`open_on_host`], and not be used again.
pub unsafe fn close_on_host(handle: *mut c_void) {
    type Dlclose = unsafe extern "C" fn(*mut c_void) -> c_int;
    // SAFETY: this is `dlclose`'s signature, and it fails only for a wrong handle.
    unsafe { std::mem::transmute::<usize, Dlclose>(hidden!(dlclose))(handle) };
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
        // A debugger that sees the name opens it. Under `self`, it would wait on a pipe of its own.
        let mut buffer = [0; 16];
        let process = own_number(&mut buffer)?;
        let unique = unique.as_c_str().to_bytes();
        let mut name = StackString::<128>::of(&[b"/proc/", process, b"/fd", unique, b"/"]);
        name.push_number(file.0 as u32);
        Ok(Self {
            file,
            name: name.as_c_str().to_owned(),
        })
    }
}

/// This process's name in `/proc`. That is not its id if `/proc` belongs to another namespace.
fn own_number(buffer: &mut [u8]) -> system::Result<&[u8]> {
    let arguments = [
        libc::AT_FDCWD as usize,
        c"/proc/self".as_ptr() as usize,
        buffer.as_mut_ptr() as usize,
        buffer.len(),
    ];
    // SAFETY: the path ends with a zero, and the kernel writes within the buffer.
    let length = unsafe { system::call(libc::SYS_readlinkat, arguments)? };
    Ok(&buffer[..length])
}
