//! `scandir` and `glob`, which glibc builds on calls that cannot be interposed.

use std::ffi::{c_char, c_int, c_void};

use libc::dirent64;
use pyembed_format::{Entry, ROOT};

use super::directory::{Stream, copy};
use super::{CPath, CWD, Out, on_path, put};
use crate::resolve::Links::Follow;
use crate::system::{self, Errno, Result};
use crate::{cwd, mount};

type Filter = Option<extern "C" fn(*const dirent64) -> c_int>;
type Compare = Option<unsafe extern "C" fn(*const c_void, *const c_void) -> c_int>;

/// glibc's `glob_t`.
#[repr(C)]
struct Glob {
    count: usize,
    paths: *mut *mut c_char,
    reserved: usize,
    flags: c_int,
    /// `closedir`, `readdir`, `opendir`, `lstat` and `stat`, used with `GLOB_ALTDIRFUNC`.
    functions: [*const (); 5],
}

interpose! {
    scandir | scandir64 (path: CPath, out: *mut *mut *mut dirent64, filter: Filter, compare: Compare) -> c_int = |next|
        on_path(CWD, path, Follow, |path| next(path, out, filter, compare), |_, found| {
            // SAFETY: the C caller passes room for a pointer.
            scan(found.entry()?, unsafe { out.cast::<std::mem::MaybeUninit<_>>().as_mut() }, filter, compare)
        });
    glob | glob64 (pattern: CPath, flags: c_int, on_error: *const c_void, out: *mut Glob) -> c_int = |next| {
        let mentions_bundle = pattern.get().and_then(|pattern| system::find(pattern.to_bytes(), ROOT.as_bytes())).is_some();
        let may_enter = mount::current().is_some() && (mentions_bundle || cwd::get().is_some());
        if !may_enter || flags & libc::GLOB_ALTDIRFUNC != 0 || out.is_null() {
            return next(pattern, flags, on_error, out);
        }
        let ours = [libc::closedir as _, libc::readdir64 as _, libc::opendir as _, libc::lstat64 as _, libc::stat64 as _];
        // SAFETY: the C caller passes room for the structure.
        unsafe { (&raw mut (*out).functions).write(ours) };
        next(pattern, flags | libc::GLOB_ALTDIRFUNC, on_error, out)
    };
}

/// The caller frees the array and each record with `free`.
fn scan(
    directory: Entry<'static>,
    out: Out<*mut *mut dirent64>,
    filter: Filter,
    compare: Compare,
) -> Result<c_int> {
    fn allocate<T>(count: usize) -> Result<*mut T> {
        // SAFETY: `calloc` has no preconditions.
        Some(unsafe { libc::calloc(count, size_of::<T>()) }.cast::<T>())
            .filter(|memory| !memory.is_null())
            .ok_or(Errno(libc::ENOMEM))
    }
    let mut stream = Stream::new(directory)?;
    let array = allocate::<*mut dirent64>(directory.size() as usize + 2)?;
    let mut count = 0;
    while let Some(record) = stream.advance() {
        if filter.is_none_or(|filter| filter(record) != 0) {
            // SAFETY: the array has room for every child, `.` and `..`.
            unsafe { array.add(count).write(copy(record, allocate(1)?)) };
            count += 1;
        }
    }
    if compare.is_some() {
        // SAFETY: the array holds `count` pointers, and the caller's function compares pointers to such.
        unsafe { libc::qsort(array.cast(), count, size_of::<*mut dirent64>(), compare) };
    }
    put(out, array).map(|_| count as c_int)
}
