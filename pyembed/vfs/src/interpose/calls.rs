//! The arguments and results of C functions.
//!
//! Types such as [`CPath`] and [`Out`] state what the C caller promises anyway, so that the bodies
//! of the functions are safe code.

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;

use crate::mounted::{self, Mount};
use crate::read_only::{self, Reason};
use crate::resolve::{Links, Lookup};
use crate::route::{Route, route};
use crate::system::{Errno, Pages, Result};
use crate::writable::{Intent, Located, Writable};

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
    Host(HostPath),
    Bundle(&'static Mount, Lookup<'static>),
}

/// A path for libc or the kernel.
pub struct HostPath {
    path: CPath,
    /// Holds the path of a writable file, which is no part of the argument.
    memory: Option<Pages>,
}

impl HostPath {
    fn within(argument: CPath) -> Self {
        Self {
            path: argument,
            memory: None,
        }
    }

    /// Valid for as long as `self` lives.
    pub fn as_argument(&self) -> CPath {
        self.path
    }

    pub fn is_in_data_directory(&self) -> bool {
        self.memory.is_some()
    }
}

/// For a call that only looks at the path.
#[inline]
pub fn destination(directory: c_int, path: CPath, links: Links) -> Destination {
    destination_for(directory, path, links, Intent::Look)
}

pub fn destination_for(directory: c_int, path: CPath, links: Links, intent: Intent) -> Destination {
    let (Some(mount), Some(text)) = (mounted::current(), path.get()) else {
        return Destination::Host(HostPath::within(path));
    };
    let route = route(directory, text, links);
    if intent == Intent::Write {
        read_only::note(matches!(route, Route::Bundle(..)).then_some(Reason::NotListed));
    }
    match route {
        Route::Host(path) => Destination::Host(HostPath::within(CPath::of(path))),
        Route::Bundle(mount, lookup) => Destination::Bundle(mount, lookup),
        Route::Writable(path) => match path.locate(intent) {
            Located::Shipped(lookup) => Destination::Bundle(mount, lookup),
            Located::OnDisk => match on_disk(path) {
                Ok(path) => Destination::Host(path),
                Err(errno) => Destination::Bundle(mount, Lookup::Failed(errno.0)),
            },
        },
    }
}

#[inline(never)]
fn on_disk(path: Writable) -> Result<HostPath> {
    let real = path.real_path();
    let real = real.as_c_str().to_bytes_with_nul();
    let mut memory = Pages::map(real.len())?;
    let copy = memory.zeroed();
    copy.copy_from_slice(real);
    Ok(HostPath {
        path: CPath(copy.as_mut_ptr().cast()),
        memory: Some(memory),
    })
}

/// What the flags of `open` say is to be done with the file.
pub fn intent_of_open(flags: c_int) -> Intent {
    if flags & libc::O_PATH != 0 {
        Intent::Look
    } else if flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) == libc::O_RDONLY {
        Intent::Read
    } else {
        Intent::Write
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
