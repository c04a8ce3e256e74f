//! `scandir` and `glob`, which glibc builds on calls that cannot be interposed.

use std::ffi::{c_char, c_int, c_void};

use libc::dirent64;
use pyembed_format::ROOT;

use super::calls::Destination::{Bundle, Host};
use super::calls::{CPath, CWD, Out, allocate, answer, destination, put};
use super::stream::{Stream, copy_record};
use crate::resolve::{Links, Lookup};
use crate::system::{self, Result};
use crate::{cwd, mounted};

type Filter = Option<extern "C" fn(*const dirent64) -> c_int>;
type Compare = Option<unsafe extern "C" fn(*const c_void, *const c_void) -> c_int>;
type Records = *mut *mut dirent64;

/// glibc's `glob_t`.
#[repr(C)]
struct Glob {
    count: usize,
    paths: *mut *mut c_char,
    reserved: usize,
    flags: c_int,
    /// What `glob` calls if it is given `GLOB_ALTDIRFUNC`.
    functions: [*const (); 5],
}

interpose! {
    fn scandir | scandir64(
        path: CPath, out: Out<Records>, filter: Filter, compare: Compare,
    ) -> c_int, next {
        match destination(CWD, path, Links::Follow) {
            Host(path) => next(path.as_argument(), out, filter, compare),
            Bundle(_, found) => answer(scan(found, out, filter, compare)),
        }
    }

    fn glob | glob64(
        pattern: CPath, flags: c_int, on_error: *const c_void, out: *mut Glob,
    ) -> c_int, next {
        if !may_enter_bundle(pattern) || flags & libc::GLOB_ALTDIRFUNC != 0 || out.is_null() {
            return next(pattern, flags, on_error, out);
        }
        // These names lead to our own definitions.
        let functions = [
            libc::closedir as _,
            libc::readdir64 as _,
            libc::opendir as _,
            libc::lstat64 as _,
            libc::stat64 as _,
        ];
        // SAFETY: the C caller passes room for the structure.
        unsafe { (&raw mut (*out).functions).write(functions) };
        next(pattern, flags | libc::GLOB_ALTDIRFUNC, on_error, out)
    }
}

fn may_enter_bundle(pattern: CPath) -> bool {
    let pattern = pattern.get().unwrap_or_default().to_bytes();
    let mentions_root = system::find(pattern, ROOT.as_bytes()).is_some();
    mounted::current().is_some() && (mentions_root || cwd::get().is_some())
}

/// The caller frees the array and each record with `free`.
fn scan(
    found: Lookup<'static>,
    out: Out<Records>,
    filter: Filter,
    compare: Compare,
) -> Result<c_int> {
    let mut stream = Stream::new(found.entry()?)?;
    let array: Records = allocate(stream.most_records())?;
    let mut count = 0;
    while let Some(record) = stream.advance() {
        if filter.is_none_or(|filter| filter(record) != 0) {
            let copy = copy_record(record, allocate(1)?);
            // SAFETY: the array has room for every record.
            unsafe { array.add(count).write(copy) };
            count += 1;
        }
    }
    if compare.is_some() {
        // SAFETY: the array holds `count` pointers, and `compare` takes pointers to such.
        unsafe { libc::qsort(array.cast(), count, size_of::<*mut dirent64>(), compare) };
    }
    put(out, array)?;
    Ok(count as c_int)
}
