//! The functions that ask about a path.

use std::ffi::{c_char, c_int, c_long, c_uint, c_void};

use libc::stat as Stat;
use pyembed_format::{Kind, ROOT};

use super::calls::Destination::{Bundle, Host};
use super::calls::{
    CPath, CWD, Fallible, Out, PATH_MAX, answer, destination, destination_for, fail, give_path,
    links_of, put,
};
use crate::descriptor::{self, Stamp};
use crate::paths::with_path;
use crate::process::MARKER;
use crate::resolve::Links::{Follow, Keep};
use crate::resolve::Lookup;
use crate::system::{self, Errno, Result};
use crate::writable::Intent;
use crate::{metadata, mounted, place};

const NO_FOLLOW: c_int = libc::AT_SYMLINK_NOFOLLOW;

// The `stat` family goes straight to the kernel: each glibc has only half of these names.
replace! {
    fn stat | stat64(path: CPath, out: Out<Stat>) -> c_int {
        stat_at(CWD, path, out, 0)
    }
    fn lstat | lstat64(path: CPath, out: Out<Stat>) -> c_int {
        stat_at(CWD, path, out, NO_FOLLOW)
    }
    fn fstat | fstat64(fd: c_int, out: Out<Stat>) -> c_int {
        stat_descriptor(fd, out)
    }
    fn fstatat | fstatat64(at: c_int, path: CPath, out: Out<Stat>, flags: c_int) -> c_int {
        stat_at(at, path, out, flags)
    }
    fn __xstat | __xstat64(_version: c_int, path: CPath, out: Out<Stat>) -> c_int {
        stat_at(CWD, path, out, 0)
    }
    fn __lxstat | __lxstat64(_version: c_int, path: CPath, out: Out<Stat>) -> c_int {
        stat_at(CWD, path, out, NO_FOLLOW)
    }
    fn __fxstat | __fxstat64(_version: c_int, fd: c_int, out: Out<Stat>) -> c_int {
        stat_descriptor(fd, out)
    }
    fn __fxstatat | __fxstatat64(
        _version: c_int, at: c_int, path: CPath, out: Out<Stat>, flags: c_int,
    ) -> c_int {
        stat_at(at, path, out, flags)
    }
    fn statx(at: c_int, path: CPath, flags: c_int, mask: c_uint, out: Out<libc::statx>) -> c_int {
        statx_at(at, path, flags, mask, out)
    }

    fn canonicalize_file_name(path: CPath) -> *mut c_char {
        realpath(path, std::ptr::null_mut())
    }
}

interpose! {
    fn access | eaccess | euidaccess(path: CPath, mode: c_int) -> c_int, next {
        match destination_for(CWD, path, Follow, intent_of_access(mode)) {
            Host(path) => next(path.as_argument(), mode),
            Bundle(_, found) => check_access(found, mode),
        }
    }
    fn faccessat(at: c_int, path: CPath, mode: c_int, flags: c_int) -> c_int, next {
        match destination_for(at, path, links_of(flags), intent_of_access(mode)) {
            Host(path) => next(at, path.as_argument(), mode, flags),
            Bundle(_, found) => check_access(found, mode),
        }
    }

    fn readlink(path: CPath, out: *mut u8, size: usize) -> isize, next {
        read_link_at(CWD, path, out, size, &|path| next(path, out, size))
    }
    fn readlinkat(at: c_int, path: CPath, out: *mut u8, size: usize) -> isize, next {
        read_link_at(at, path, out, size, &|path| next(at, path, out, size))
    }
    fn __readlink_chk(path: CPath, out: *mut u8, size: usize, room: usize) -> isize, next {
        read_link_at(CWD, path, out, size.min(room), &|path| next(path, out, size, room))
    }
    fn __readlinkat_chk(
        at: c_int, path: CPath, out: *mut u8, size: usize, room: usize,
    ) -> isize, next {
        read_link_at(at, path, out, size.min(room), &|path| next(at, path, out, size, room))
    }

    fn realpath(path: CPath, out: *mut c_char) -> *mut c_char, next {
        real_path(path, out, &|path| next(path, out))
    }
    fn __realpath_chk(path: CPath, out: *mut c_char, size: usize) -> *mut c_char, next {
        real_path(path, out, &|path| next(path, out, size))
    }

    fn statfs | statfs64(path: CPath, out: Out<libc::statfs64>) -> c_int, next {
        match destination(CWD, path, Follow) {
            Host(path) => next(path.as_argument(), out),
            Bundle(mount, found) => if_found(found, || put(out, metadata::statfs(mount))),
        }
    }
    fn statvfs | statvfs64(path: CPath, out: Out<libc::statvfs>) -> c_int, next {
        match destination(CWD, path, Follow) {
            Host(path) => next(path.as_argument(), out),
            Bundle(mount, found) => if_found(found, || put(out, metadata::statvfs(mount))),
        }
    }
    fn pathconf(path: CPath, name: c_int) -> c_long, next {
        match destination(CWD, path, Follow) {
            Host(path) => next(path.as_argument(), name),
            Bundle(_, found) => if_found(found, || Ok(next(CPath::of(c"/"), name))),
        }
    }

    fn listxattr | llistxattr(path: CPath, out: *mut c_void, size: usize) -> isize, next {
        match destination(CWD, path, Follow) {
            Host(path) => next(path.as_argument(), out, size),
            Bundle(_, found) => if_found(found, || Ok(0)),
        }
    }
    fn getxattr | lgetxattr(
        path: CPath, name: CPath, out: *mut c_void, size: usize,
    ) -> isize, next {
        match destination(CWD, path, Follow) {
            Host(path) => next(path.as_argument(), name, out, size),
            Bundle(_, found) => if_found(found, || Err(Errno(libc::ENODATA))),
        }
    }
}

/// For a function whose result is the same for every entry.
fn if_found<T: Fallible>(found: Lookup, result: impl FnOnce() -> Result<T>) -> T {
    match found.entry() {
        Ok(_) => answer(result()),
        Err(errno) => fail(errno),
    }
}

pub fn intent_of_access(mode: c_int) -> Intent {
    if mode & libc::W_OK == 0 {
        Intent::Look
    } else {
        Intent::Write
    }
}

pub fn check_access(found: Lookup, mode: c_int) -> c_int {
    answer(
        found
            .entry()
            .and_then(|entry| metadata::access(entry, mode)),
    )
}

pub fn stat_descriptor(fd: c_int, out: Out<Stat>) -> c_int {
    answer(system::fstat(fd).and_then(|status| put(out, corrected(status))))
}

pub fn stat_at(directory: c_int, path: CPath, out: Out<Stat>, flags: c_int) -> c_int {
    let status = match destination(directory, path, links_of(flags)) {
        Bundle(_, found) => found.entry().map(metadata::stat),
        Host(path) => host_stat(directory, path.as_argument(), flags),
    };
    answer(status.and_then(|status| put(out, status)))
}

fn host_stat(directory: c_int, path: CPath, flags: c_int) -> Result<Stat> {
    let name = match path.get() {
        Some(name) => name,
        None if flags & libc::AT_EMPTY_PATH != 0 => c"",
        None => return Err(Errno(libc::EFAULT)),
    };
    system::stat_at(directory, name, host_flags(path, flags)).map(corrected)
}

/// Replaces the status of a copy with that of its entry.
fn corrected(status: Stat) -> Stat {
    match descriptor::recognise(Stamp::of(&status)) {
        Some((_, entry)) => metadata::stat(entry),
        None => status,
    }
}

pub fn statx_at(
    directory: c_int,
    path: CPath,
    flags: c_int,
    mask: c_uint,
    out: Out<libc::statx>,
) -> c_int {
    let status = match destination(directory, path, links_of(flags)) {
        Bundle(_, found) => found.entry().map(metadata::statx),
        Host(path) => host_statx(directory, path.as_argument(), flags, mask),
    };
    answer(status.and_then(|status| put(out, status)))
}

fn host_statx(directory: c_int, path: CPath, flags: c_int, mask: c_uint) -> Result<libc::statx> {
    let status = system::statx(directory, path.get(), host_flags(path, flags), mask)?;
    let stamp = Stamp {
        device: libc::makedev(status.stx_dev_major, status.stx_dev_minor),
        seconds: status.stx_mtime.tv_sec,
        nanoseconds: status.stx_mtime.tv_nsec.into(),
    };
    Ok(match descriptor::recognise(stamp) {
        Some((_, entry)) => metadata::statx(entry),
        None => status,
    })
}

/// The two links at the start of `sys.executable` pass for directories, so that `os.path.realpath`
/// keeps them.
fn host_flags(path: CPath, flags: c_int) -> c_int {
    if flags & NO_FOLLOW == 0 || mounted::current().is_none() {
        return flags;
    }
    let path = path.get().unwrap_or_default().to_bytes();
    let is_marker = path == MARKER || Some(path) == MARKER.strip_suffix(b"/root");
    if is_marker { flags & !NO_FOLLOW } else { flags }
}

fn read_link_at(
    directory: c_int,
    path: CPath,
    out: *mut u8,
    size: usize,
    host: &dyn Fn(CPath) -> isize,
) -> isize {
    match destination(directory, path, Keep) {
        Host(path) => match host(path.as_argument()) {
            // A text that fills the buffer may have been cut off.
            length @ 1.. if (length as usize) < size => {
                // SAFETY: libc has filled that many bytes of the C caller's buffer.
                let text = unsafe { std::slice::from_raw_parts_mut(out, length as usize) };
                restore_target(text).map_or(length, |length| length as isize)
            }
            other => other,
        },
        Bundle(_, found) => answer(read_link(found, out, size)),
    }
}

/// Makes a link to a placed file read as it was made, which programs check before they make it
/// again. Returns the new length.
fn restore_target(text: &mut [u8]) -> Option<usize> {
    let below = place::below_placed_root(mounted::current()?, text)?.len();
    // The slot's name alone is longer than the root.
    text.get_mut(..ROOT.len())?.copy_from_slice(ROOT.as_bytes());
    text.copy_within(text.len() - below.., ROOT.len());
    Some(ROOT.len() + below)
}

pub fn read_link(found: Lookup, out: *mut u8, size: usize) -> Result<isize> {
    let link = found.entry()?;
    if link.kind() != Kind::Link {
        return Err(Errno(libc::EINVAL));
    }
    let count = link.link_text().len().min(size);
    // SAFETY: the C caller passes room for `size` bytes.
    unsafe { out.copy_from_nonoverlapping(link.link_text().as_ptr(), count) };
    Ok(count as isize)
}

fn real_path(path: CPath, out: *mut c_char, host: &dyn Fn(CPath) -> *mut c_char) -> *mut c_char {
    let give = |path: &[u8]| give_path(path, out, PATH_MAX);
    match destination(CWD, path, Follow) {
        Bundle(_, found) => answer(found.entry().and_then(|entry| with_path(entry, give))),
        Host(path) => {
            let path = path.as_argument();
            // Resolved, `sys.executable` would start the app.
            let interpreter =
                mounted::current().and_then(|mount| mount.options.interpreter.as_deref());
            match interpreter {
                Some(interpreter) if path.get() == Some(interpreter) => {
                    answer(give(interpreter.to_bytes()))
                }
                _ => host(path),
            }
        }
    }
}
