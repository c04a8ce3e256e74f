//! The functions of directory streams and of the working directory.

use std::ffi::{c_char, c_int, c_long};
use std::ptr::null_mut;

use libc::dirent64;
use pyembed_format::Entry;

use super::calls::Destination::{Bundle, Host};
use super::calls::{
    CPath, CWD, Out, PATH_MAX, allocate, answer, destination, destination_for, give_path, put,
};
use super::stream::{Dir, Stream, copy_record, ours};
use crate::paths::with_path;
use crate::resolve::Links::Follow;
use crate::system::{Errno, Fd, Result};
use crate::writable::Intent;
use crate::{cwd, descriptor, mounted};

interpose! {
    fn opendir(path: CPath) -> Dir, next {
        match destination(CWD, path, Follow) {
            Host(path) => next(path.as_argument()),
            Bundle(_, found) => answer(found.entry().and_then(Stream::new).map(Stream::publish)),
        }
    }

    fn fdopendir(fd: c_int) -> Dir, next {
        match descriptor::identify_directory(fd) {
            Some(directory) => answer(adopt(fd, directory)),
            None => next(fd),
        }
    }

    fn readdir | readdir64(dir: Dir) -> *mut dirent64, next {
        let Some(stream) = ours(dir) else { return next(dir) };
        stream.advance().map_or(null_mut(), std::ptr::from_mut)
    }

    fn readdir_r | readdir64_r(
        dir: Dir, buffer: *mut dirent64, out: Out<*mut dirent64>,
    ) -> c_int, next {
        let Some(stream) = ours(dir) else { return next(dir, buffer, out) };
        let found = stream.advance().map_or(null_mut(), |record| copy_record(record, buffer));
        put(out, found).unwrap_or_else(|errno| errno.0)
    }

    fn rewinddir(dir: Dir) -> (), next {
        let Some(stream) = ours(dir) else { return next(dir) };
        stream.rewind();
    }

    fn seekdir(dir: Dir, position: c_long) -> (), next {
        let Some(stream) = ours(dir) else { return next(dir, position) };
        stream.position = position as usize;
    }

    fn telldir(dir: Dir) -> c_long, next {
        let Some(stream) = ours(dir) else { return next(dir) };
        stream.position as c_long
    }

    fn dirfd(dir: Dir) -> c_int, next {
        let Some(stream) = ours(dir) else { return next(dir) };
        answer(stream.descriptor())
    }

    fn closedir(dir: Dir) -> c_int, next {
        let Some(stream) = ours(dir) else { return next(dir) };
        // SAFETY: the stream came from `publish`, and the C caller is done with it.
        drop(unsafe { Box::from_raw(stream) });
        0
    }

    fn chdir(path: CPath) -> c_int, next {
        match destination_for(CWD, path, Follow, Intent::Share) {
            Host(path) => after_host_chdir(next(path.as_argument())),
            Bundle(_, found) => answer(found.entry().and_then(enter)),
        }
    }

    fn fchdir(fd: c_int) -> c_int, next {
        match descriptor::identify_directory(fd) {
            Some(directory) => answer(enter(directory)),
            None => after_host_chdir(next(fd)),
        }
    }

    fn getcwd(out: *mut c_char, size: usize) -> *mut c_char, next {
        bundled_directory(out, size).unwrap_or_else(|| next(out, size))
    }

    fn __getcwd_chk(out: *mut c_char, size: usize, room: usize) -> *mut c_char, next {
        bundled_directory(out, size.min(room)).unwrap_or_else(|| next(out, size, room))
    }

    fn getwd(out: *mut c_char) -> *mut c_char, next {
        bundled_directory(out, PATH_MAX).unwrap_or_else(|| next(out))
    }

    fn __getwd_chk(out: *mut c_char, room: usize) -> *mut c_char, next {
        bundled_directory(out, room).unwrap_or_else(|| next(out, room))
    }

    fn get_current_dir_name() -> *mut c_char, next {
        bundled_directory(null_mut(), 0).unwrap_or_else(next)
    }
}

/// A stream that owns `fd`.
fn adopt(fd: c_int, directory: Entry<'static>) -> Result<Dir> {
    let mut stream = Stream::new(directory)?;
    stream.file = Some(Fd(fd));
    Ok(stream.publish())
}

fn enter(directory: Entry) -> Result<c_int> {
    cwd::enter(mounted::current().ok_or(Errno::NOT_FOUND)?, directory)?;
    Ok(0)
}

fn after_host_chdir(result: c_int) -> c_int {
    if result == 0 {
        cwd::leave();
    }
    result
}

/// What `getcwd` returns, if the working directory is in the bundle.
fn bundled_directory(out: *mut c_char, size: usize) -> Option<*mut c_char> {
    let directory = cwd::get()?;
    Some(answer(with_path(directory, |path| {
        give_directory(path, out, size)
    })))
}

/// With no buffer, `getcwd` allocates one of `size` bytes, or as many as it needs if that is zero.
fn give_directory(path: &[u8], out: *mut c_char, size: usize) -> Result<*mut c_char> {
    match (out.is_null(), size) {
        (true, 0) => give_path(path, out, usize::MAX),
        (false, 0) => Err(Errno(libc::EINVAL)),
        (true, _) if path.len() < size => give_path(path, allocate(size)?, size),
        _ => give_path(path, out, size),
    }
}
