//! The functions that would change the bundle. Unless the path is writable, they fail as on a
//! read-only mount, with the same order of errors.

use std::ffi::{c_int, c_uint, c_void};

use libc::{dev_t, gid_t, mode_t, off_t, uid_t};

use super::calls::Destination::{Bundle, Host};
use super::calls::{CPath, CWD, destination_for, fail};
use crate::resolve::Links::Keep;
use crate::resolve::Lookup;
use crate::system::Errno;
use crate::writable::Intent::Write;

type Opaque = *const c_void;

interpose! {
    fn mkdir | mkfifo(path: CPath, mode: mode_t) -> c_int, next {
        create(CWD, path, &|path| next(path, mode))
    }
    fn mkdirat | mkfifoat(at: c_int, path: CPath, mode: mode_t) -> c_int, next {
        create(at, path, &|path| next(at, path, mode))
    }
    fn mknod(path: CPath, mode: mode_t, device: dev_t) -> c_int, next {
        create(CWD, path, &|path| next(path, mode, device))
    }
    fn mknodat(at: c_int, path: CPath, mode: mode_t, device: dev_t) -> c_int, next {
        create(at, path, &|path| next(at, path, mode, device))
    }

    fn unlink | rmdir | remove(path: CPath) -> c_int, next {
        change(CWD, path, &next)
    }
    fn unlinkat(at: c_int, path: CPath, flags: c_int) -> c_int, next {
        change(at, path, &|path| next(at, path, flags))
    }
    fn chmod | lchmod(path: CPath, mode: mode_t) -> c_int, next {
        change(CWD, path, &|path| next(path, mode))
    }
    fn fchmodat(at: c_int, path: CPath, mode: mode_t, flags: c_int) -> c_int, next {
        change(at, path, &|path| next(at, path, mode, flags))
    }
    fn chown | lchown(path: CPath, user: uid_t, group: gid_t) -> c_int, next {
        change(CWD, path, &|path| next(path, user, group))
    }
    fn fchownat(at: c_int, path: CPath, user: uid_t, group: gid_t, flags: c_int) -> c_int, next {
        change(at, path, &|path| next(at, path, user, group, flags))
    }
    fn truncate | truncate64(path: CPath, length: off_t) -> c_int, next {
        change(CWD, path, &|path| next(path, length))
    }
    fn utime | utimes | lutimes(path: CPath, times: Opaque) -> c_int, next {
        change(CWD, path, &|path| next(path, times))
    }
    fn utimensat(at: c_int, path: CPath, times: Opaque, flags: c_int) -> c_int, next {
        change(at, path, &|path| next(at, path, times, flags))
    }
    fn removexattr | lremovexattr(path: CPath, name: CPath) -> c_int, next {
        change(CWD, path, &|path| next(path, name))
    }
    fn setxattr | lsetxattr(
        path: CPath, name: CPath, value: Opaque, size: usize, flags: c_int,
    ) -> c_int, next {
        change(CWD, path, &|path| next(path, name, value, size, flags))
    }

    fn rename | link(from: CPath, to: CPath) -> c_int, next {
        transfer(CWD, from, CWD, to, &next)
    }
    fn renameat(from_at: c_int, from: CPath, to_at: c_int, to: CPath) -> c_int, next {
        transfer(from_at, from, to_at, to, &|from, to| next(from_at, from, to_at, to))
    }
    fn linkat | renameat2(
        from_at: c_int, from: CPath, to_at: c_int, to: CPath, flags: c_uint,
    ) -> c_int, next {
        transfer(from_at, from, to_at, to, &|from, to| next(from_at, from, to_at, to, flags))
    }
}

pub(super) fn create(directory: c_int, path: CPath, host: &dyn Fn(CPath) -> c_int) -> c_int {
    let refusal = match destination_for(directory, path, Keep, Write) {
        Host(path) => return host(path.as_argument()),
        Bundle(_, Lookup::Found(_)) => libc::EEXIST,
        Bundle(_, Lookup::Absent) => libc::EROFS,
        Bundle(_, Lookup::Failed(code)) => code,
    };
    fail(Errno(refusal))
}

fn change(directory: c_int, path: CPath, host: &dyn Fn(CPath) -> c_int) -> c_int {
    let refusal = match destination_for(directory, path, Keep, Write) {
        Host(path) => return host(path.as_argument()),
        Bundle(_, Lookup::Found(_)) => libc::EROFS,
        Bundle(_, Lookup::Absent) => libc::ENOENT,
        Bundle(_, Lookup::Failed(code)) => code,
    };
    fail(Errno(refusal))
}

fn transfer(
    from_at: c_int,
    from: CPath,
    to_at: c_int,
    to: CPath,
    host: &dyn Fn(CPath, CPath) -> c_int,
) -> c_int {
    let refusal = match (
        destination_for(from_at, from, Keep, Write),
        destination_for(to_at, to, Keep, Write),
    ) {
        (Host(from), Host(to)) => return host(from.as_argument(), to.as_argument()),
        (Bundle(_, Lookup::Absent), _) => libc::ENOENT,
        (Bundle(_, Lookup::Failed(code)), _) | (_, Bundle(_, Lookup::Failed(code))) => code,
        (Bundle(..), Bundle(..)) => libc::EROFS,
        (Host(from), _) if from.is_in_data_directory() => libc::EROFS,
        // This makes callers such as `shutil.move` fall back to copying.
        _ => libc::EXDEV,
    };
    fail(Errno(refusal))
}
