//! The arguments and results of C functions.
//!
//! Types such as [`CPath`] and [`Out`] state what the C caller promises anyway, so that the bodies
//! of the functions are safe code.

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;

use crate::mounted::Mount;
use crate::resolve::{Links, Lookup};
use crate::route::{Route, route};
use crate::system::{Errno, Result};

pub const CWD: c_int = libc::AT_FDCWD;
pub const PATH_MAX: usize = libc::PATH_MAX as usize;

/// A path argument: null or a C string.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CPath(pub *const c_char);

impl CPath {
    pub fn get(&self) -> Option<&CStr> {
        // SAFETY: values come from C callers or from `of`, and are used only during their call.
        unsafe { Some(CStr::from_ptr(self.0.as_ref()?)) }
    }

    pub fn of(path: &CStr) -> Self {
        Self(path.as_ptr())
    }
}

/// Where a C function puts its result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Returns the zero by which a C function says that it has succeeded.
pub fn put<T>(out: Out<T>, value: T) -> Result<c_int> {
    out.ok_or(Errno(libc::EFAULT))?.write(value);
    Ok(0)
}

/// For a place that a system call is given as a number.
///
/// # Safety
/// `place` must be null, or point at room for a `T`.
pub unsafe fn out_at<'a, T>(place: *mut T) -> Out<'a, T> {
    // SAFETY: the caller vouches for the place.
    unsafe { place.cast::<MaybeUninit<T>>().as_mut() }
}

/// Copies a path to the caller's buffer, or to a new one from `malloc` if there is none.
pub fn give_path(path: &[u8], out: *mut c_char, size: usize) -> Result<*mut c_char> {
    if path.len() >= size {
        return Err(Errno(libc::ERANGE));
    }
    let out = if out.is_null() {
        allocate(path.len() + 1)?
    } else {
        out
    };
    // SAFETY: the C caller passes null or room for `size` bytes, which the string fits in.
    unsafe {
        out.copy_from_nonoverlapping(path.as_ptr().cast(), path.len());
        out.add(path.len()).write(0);
    }
    Ok(out)
}

/// Zeroed room for `count` values, which the C caller will `free`.
pub fn allocate<T>(count: usize) -> Result<*mut T> {
    // SAFETY: `calloc` has no preconditions.
    let memory = unsafe { libc::calloc(count, size_of::<T>()) };
    if memory.is_null() {
        Err(Errno(libc::ENOMEM))
    } else {
        Ok(memory.cast())
    }
}

/// The value by which a C function says that it has failed.
pub trait Fallible {
    const FAILED: Self;
}

impl Fallible for c_int {
    const FAILED: Self = -1;
}

impl Fallible for i64 {
    const FAILED: Self = -1;
}

impl Fallible for isize {
    const FAILED: Self = -1;
}

impl Fallible for () {
    const FAILED: Self = ();
}

impl<T> Fallible for *mut T {
    const FAILED: Self = std::ptr::null_mut();
}

pub fn fail<T: Fallible>(errno: Errno) -> T {
    errno.set();
    T::FAILED
}

/// The result as a C function gives it.
pub fn answer<T: Fallible>(result: Result<T>) -> T {
    result.unwrap_or_else(fail)
}

/// A [`Route`] for an argument, which may be null.
pub enum Destination {
    Host(CPath),
    Bundle(&'static Mount, Lookup<'static>),
}

#[inline]
pub fn destination(directory: c_int, path: CPath, links: Links) -> Destination {
    let Some(text) = path.get() else {
        return Destination::Host(path);
    };
    match route(directory, text, links) {
        Route::Host(path) => Destination::Host(CPath::of(path)),
        Route::Bundle(mount, lookup) => Destination::Bundle(mount, lookup),
    }
}

/// What the flags of a function such as `fstatat` say about a link at the end of its path.
pub fn links_of(flags: c_int) -> Links {
    if flags & libc::AT_SYMLINK_NOFOLLOW == 0 {
        Links::Follow
    } else {
        Links::Keep
    }
}

/// The same for the flags of `open`.
pub fn links_for_open(flags: c_int) -> Links {
    if flags & libc::O_NOFOLLOW == 0 {
        Links::Follow
    } else {
        Links::Keep
    }
}
