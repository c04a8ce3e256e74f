//! The functions that would change the bundle. They fail as on a read-only mount, with the same order of errors.

use std::ffi::{c_int, c_uint, c_void};

use libc::{dev_t, gid_t, mode_t, off_t, uid_t};

use super::{CPath, CWD, Destination, destination, fail, on_path};
use crate::resolve::Links::Keep;
use crate::resolve::Lookup;
use crate::system::Errno;

type Times = *const c_void;

interpose! {
    mkdir | mkfifo (path: CPath, mode: mode_t) -> c_int = |next| create(CWD, path, &|path| next(path, mode));
    mkdirat | mkfifoat (at: c_int, path: CPath, mode: mode_t) -> c_int = |next| create(at, path, &|path| next(at, path, mode));
    mknod (path: CPath, mode: mode_t, device: dev_t) -> c_int = |next| create(CWD, path, &|path| next(path, mode, device));
    mknodat (at: c_int, path: CPath, mode: mode_t, device: dev_t) -> c_int
        = |next| create(at, path, &|path| next(at, path, mode, device));
    symlink (text: CPath, path: CPath) -> c_int = |next| create(CWD, path, &|path| next(text, path));
    symlinkat (text: CPath, at: c_int, path: CPath) -> c_int = |next| create(at, path, &|path| next(text, at, path));

    unlink | rmdir | remove (path: CPath) -> c_int = |next| change(CWD, path, &next);
    unlinkat (at: c_int, path: CPath, flags: c_int) -> c_int = |next| change(at, path, &|path| next(at, path, flags));
    chmod | lchmod (path: CPath, mode: mode_t) -> c_int = |next| change(CWD, path, &|path| next(path, mode));
    fchmodat (at: c_int, path: CPath, mode: mode_t, flags: c_int) -> c_int
        = |next| change(at, path, &|path| next(at, path, mode, flags));
    chown | lchown (path: CPath, user: uid_t, group: gid_t) -> c_int = |next| change(CWD, path, &|path| next(path, user, group));
    fchownat (at: c_int, path: CPath, user: uid_t, group: gid_t, flags: c_int) -> c_int
        = |next| change(at, path, &|path| next(at, path, user, group, flags));
    truncate | truncate64 (path: CPath, length: off_t) -> c_int = |next| change(CWD, path, &|path| next(path, length));
    utime | utimes | lutimes (path: CPath, times: Times) -> c_int = |next| change(CWD, path, &|path| next(path, times));
    utimensat (at: c_int, path: CPath, times: Times, flags: c_int) -> c_int
        = |next| change(at, path, &|path| next(at, path, times, flags));
    removexattr | lremovexattr (path: CPath, name: CPath) -> c_int = |next| change(CWD, path, &|path| next(path, name));
    setxattr | lsetxattr (path: CPath, name: CPath, value: *const c_void, size: usize, flags: c_int) -> c_int
        = |next| change(CWD, path, &|path| next(path, name, value, size, flags));

    rename | link (from: CPath, to: CPath) -> c_int = |next| transfer((CWD, from), (CWD, to), &next);
    renameat (from_at: c_int, from: CPath, to_at: c_int, to: CPath) -> c_int
        = |next| transfer((from_at, from), (to_at, to), &|from, to| next(from_at, from, to_at, to));
    linkat | renameat2 (from_at: c_int, from: CPath, to_at: c_int, to: CPath, flags: c_uint) -> c_int
        = |next| transfer((from_at, from), (to_at, to), &|from, to| next(from_at, from, to_at, to, flags));
}

fn create(directory: c_int, path: CPath, host: &dyn Fn(CPath) -> c_int) -> c_int {
    on_path(directory, path, Keep, host, |_, lookup| match lookup {
        Lookup::Found(_) => Err(Errno(libc::EEXIST)),
        Lookup::Absent => Err(Errno(libc::EROFS)),
        Lookup::Failed(code) => Err(Errno(code)),
    })
}

fn change(directory: c_int, path: CPath, host: &dyn Fn(CPath) -> c_int) -> c_int {
    on_path(directory, path, Keep, host, |_, lookup| {
        lookup.entry().and(Err(Errno(libc::EROFS)))
    })
}

fn transfer(
    from: (c_int, CPath),
    to: (c_int, CPath),
    host: &dyn Fn(CPath, CPath) -> c_int,
) -> c_int {
    let refusal = match (
        destination(from.0, from.1, Keep),
        destination(to.0, to.1, Keep),
    ) {
        (Destination::Host(from), Destination::Host(to)) => return host(from, to),
        (Destination::Bundle(_, Lookup::Absent), _) => libc::ENOENT,
        (Destination::Bundle(_, Lookup::Failed(code)), _)
        | (_, Destination::Bundle(_, Lookup::Failed(code))) => code,
        (Destination::Bundle(..), Destination::Bundle(..)) => libc::EROFS,
        // This makes callers such as `shutil.move` fall back to copying.
        _ => libc::EXDEV,
    };
    fail(Errno(refusal))
}
