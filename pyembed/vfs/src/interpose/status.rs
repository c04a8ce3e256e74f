//! The functions that ask about a path.

use std::ffi::{c_char, c_int, c_long, c_uint, c_void};

use pyembed_format::Kind;

use super::{CPath, CWD, Destination, Out, destination, fail, links_of, on_path, put};
use crate::descriptor::Stamp;
use crate::process::MARKER;
use crate::resolve::Links::{Follow, Keep};
use crate::resolve::Lookup;
use crate::system::{self, Errno, Result};
use crate::{descriptor, metadata, mount};

const NO_FOLLOW: c_int = libc::AT_SYMLINK_NOFOLLOW;

/// The `stat` family goes straight to the kernel: each glibc has only half of these names.
macro_rules! status_functions {
    ($($($name:ident)|+ ($($signature:tt)*) = $body:expr;)*) => { $(status_functions!(@each [$($name)+] ($($signature)*) $body);)* };
    (@each [$($name:ident)+] $signature:tt $body:expr) => { $(status_functions!(@one $name $signature $body);)+ };
    (@one $name:ident($($argument:ident: $type:ty),*) $body:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> c_int { $body }
    };
}

status_functions! {
    stat | stat64 (path: CPath, out: Out<libc::stat>) = stat_at(CWD, path, out, 0);
    lstat | lstat64 (path: CPath, out: Out<libc::stat>) = stat_at(CWD, path, out, NO_FOLLOW);
    fstat | fstat64 (fd: c_int, out: Out<libc::stat>) = stat_descriptor(fd, out);
    fstatat | fstatat64 (directory: c_int, path: CPath, out: Out<libc::stat>, flags: c_int)
        = stat_at(directory, path, out, flags);
    __xstat | __xstat64 (_version: c_int, path: CPath, out: Out<libc::stat>) = stat_at(CWD, path, out, 0);
    __lxstat | __lxstat64 (_version: c_int, path: CPath, out: Out<libc::stat>) = stat_at(CWD, path, out, NO_FOLLOW);
    __fxstat | __fxstat64 (_version: c_int, fd: c_int, out: Out<libc::stat>) = stat_descriptor(fd, out);
    __fxstatat | __fxstatat64 (_version: c_int, directory: c_int, path: CPath, out: Out<libc::stat>, flags: c_int)
        = stat_at(directory, path, out, flags);
    statx (directory: c_int, path: CPath, flags: c_int, mask: c_uint, out: Out<libc::statx>)
        = statx_at(directory, path, flags, mask, out);
}

interpose! {
    access | eaccess | euidaccess (path: CPath, mode: c_int) -> c_int = |next|
        on_path(CWD, path, Follow, |path| next(path, mode), |_, found| check_access(found, mode));
    faccessat (directory: c_int, path: CPath, mode: c_int, flags: c_int) -> c_int = |next|
        on_path(directory, path, links_of(flags), |path| next(directory, path, mode, flags), |_, found| check_access(found, mode));
    readlink (path: CPath, out: *mut u8, size: usize) -> isize = |next|
        on_path(CWD, path, Keep, |path| next(path, out, size), |_, found| read_link(found, out, size));
    readlinkat (directory: c_int, path: CPath, out: *mut u8, size: usize) -> isize = |next|
        on_path(directory, path, Keep, |path| next(directory, path, out, size), |_, found| read_link(found, out, size));
    __readlink_chk (path: CPath, out: *mut u8, size: usize, room: usize) -> isize = |next|
        on_path(CWD, path, Keep, |path| next(path, out, size, room), |_, found| read_link(found, out, size.min(room)));
    __readlinkat_chk (directory: c_int, path: CPath, out: *mut u8, size: usize, room: usize) -> isize = |next|
        on_path(directory, path, Keep, |path| next(directory, path, out, size, room), |_, found| {
            read_link(found, out, size.min(room))
        });
    realpath (path: CPath, out: *mut c_char) -> *mut c_char = |next| real_path(path, out, &next);
    __realpath_chk (path: CPath, out: *mut c_char, size: usize) -> *mut c_char = |next|
        real_path(path, out, &|path, out| next(path, out, size));
    canonicalize_file_name (path: CPath) -> *mut c_char = |_next| realpath(path, std::ptr::null_mut());
    statfs | statfs64 (path: CPath, out: *mut libc::statfs64) -> c_int = |next|
        on_path(CWD, path, Follow, |path| next(path, out), |mount, found| write(found, out, metadata::statfs(mount)));
    statvfs | statvfs64 (path: CPath, out: *mut libc::statvfs) -> c_int = |next|
        on_path(CWD, path, Follow, |path| next(path, out), |mount, found| write(found, out, metadata::statvfs(mount)));
    pathconf (path: CPath, name: c_int) -> c_long = |next|
        on_path(CWD, path, Follow, |path| next(path, name), |_, found| found.entry().map(|_| next(CPath::of(c"/"), name)));
    listxattr | llistxattr (path: CPath, out: *mut c_void, size: usize) -> isize = |next|
        on_path(CWD, path, Follow, |path| next(path, out, size), |_, found| found.entry().map(|_| 0));
    getxattr | lgetxattr (path: CPath, name: CPath, out: *mut c_void, size: usize) -> isize = |next|
        on_path(CWD, path, Follow, |path| next(path, name, out, size), |_, found| found.entry().and(Err(Errno(libc::ENODATA))));
}

pub(super) fn check_access(found: Lookup, mode: c_int) -> Result<c_int> {
    metadata::access(found.entry()?, mode)
}

fn write<T>(found: Lookup, out: *mut T, value: T) -> Result<c_int> {
    found.entry()?;
    // SAFETY: the C caller passes null or room for the structure.
    put(
        unsafe { out.cast::<std::mem::MaybeUninit<T>>().as_mut() },
        value,
    )
}

/// Replaces the status of a copy with that of its entry.
fn corrected(status: libc::stat) -> libc::stat {
    let copied = descriptor::recognise(Stamp::of(&status));
    copied.map_or(status, |(mount, entry)| metadata::stat(mount, entry))
}

pub(super) fn stat_descriptor(fd: c_int, out: Out<libc::stat>) -> c_int {
    let mut status = std::mem::MaybeUninit::<libc::stat>::uninit();
    // SAFETY: on success the kernel has filled the structure.
    let status = unsafe {
        system::call(libc::SYS_fstat, [fd as usize, status.as_mut_ptr() as usize])
            .map(|_| status.assume_init())
    };
    status
        .and_then(|status| put(out, corrected(status)))
        .unwrap_or_else(fail)
}

/// The two links at the start of `sys.executable` pass for directories, so that `os.path.realpath` keeps them.
fn host_flags(path: CPath, flags: c_int) -> c_int {
    let is_marker = |path: &[u8]| path == MARKER || Some(path) == MARKER.strip_suffix(b"/root");
    let hides_link = flags & NO_FOLLOW != 0
        && mount::current().is_some()
        && path.get().is_some_and(|path| is_marker(path.to_bytes()));
    if hides_link {
        flags & !NO_FOLLOW
    } else {
        flags
    }
}

pub(super) fn stat_at(directory: c_int, path: CPath, out: Out<libc::stat>, flags: c_int) -> c_int {
    let status = match destination(directory, path, links_of(flags)) {
        Destination::Bundle(mount, found) => {
            found.entry().map(|entry| metadata::stat(mount, entry))
        }
        Destination::Host(path) => {
            let name = path
                .get()
                .or((flags & libc::AT_EMPTY_PATH != 0).then_some(c""))
                .ok_or(Errno(libc::EFAULT));
            name.and_then(|name| system::stat_at(directory, name, host_flags(path, flags)))
                .map(corrected)
        }
    };
    status
        .and_then(|status| put(out, status))
        .unwrap_or_else(fail)
}

pub(super) fn statx_at(
    directory: c_int,
    path: CPath,
    flags: c_int,
    mask: c_uint,
    out: Out<libc::statx>,
) -> c_int {
    let status = match destination(directory, path, links_of(flags)) {
        Destination::Bundle(mount, found) => {
            found.entry().map(|entry| metadata::statx(mount, entry))
        }
        Destination::Host(path) => {
            let mut status = std::mem::MaybeUninit::<libc::statx>::uninit();
            let flags = host_flags(path, flags) as usize;
            let arguments = [
                directory as usize,
                path.0 as usize,
                flags,
                mask as usize,
                status.as_mut_ptr() as usize,
            ];
            // SAFETY: the kernel checks the path, and on success has filled the structure.
            unsafe { system::call(libc::SYS_statx, arguments).map(|_| status.assume_init()) }.map(
                |status| {
                    let copied = descriptor::recognise(Stamp {
                        device: libc::makedev(status.stx_dev_major, status.stx_dev_minor),
                        seconds: status.stx_mtime.tv_sec,
                        nanoseconds: status.stx_mtime.tv_nsec.into(),
                    });
                    copied.map_or(status, |(mount, entry)| metadata::statx(mount, entry))
                },
            )
        }
    };
    status
        .and_then(|status| put(out, status))
        .unwrap_or_else(fail)
}

pub(super) fn read_link(found: Lookup, out: *mut u8, size: usize) -> Result<isize> {
    let link = Some(found.entry()?)
        .filter(|entry| entry.kind() == Kind::Link)
        .ok_or(Errno(libc::EINVAL))?;
    let count = link.link_text().len().min(size);
    // SAFETY: the C caller passes room for `size` bytes.
    unsafe { out.copy_from_nonoverlapping(link.link_text().as_ptr(), count) };
    Ok(count as isize)
}

fn real_path(
    path: CPath,
    out: *mut c_char,
    host: &dyn Fn(CPath, *mut c_char) -> *mut c_char,
) -> *mut c_char {
    let on_host = |path: CPath| {
        let interpreter = mount::current().and_then(|mount| mount.options.interpreter.as_deref());
        match path.get().filter(|path| Some(*path) == interpreter) {
            Some(path) => {
                give_path(path.to_bytes(), out, libc::PATH_MAX as usize).unwrap_or_else(fail)
            }
            None => host(path, out),
        }
    };
    on_path(CWD, path, Follow, on_host, |_, found| {
        mount::with_path(found.entry()?, |path| {
            give_path(path, out, libc::PATH_MAX as usize)
        })
    })
}

/// Copies a path to the caller's buffer, or to a new one from `malloc` if there is none.
pub(super) fn give_path(path: &[u8], out: *mut c_char, size: usize) -> Result<*mut c_char> {
    if path.len() >= size {
        return Err(Errno(libc::ERANGE));
    }
    // SAFETY: the C caller passes null or room for `size` bytes, which the string fits in.
    unsafe {
        let out = if out.is_null() {
            libc::malloc(path.len() + 1).cast()
        } else {
            out
        };
        if out.is_null() {
            return Err(Errno(libc::ENOMEM));
        }
        out.copy_from_nonoverlapping(path.as_ptr().cast(), path.len());
        out.add(path.len()).write(0);
        Ok(out)
    }
}
