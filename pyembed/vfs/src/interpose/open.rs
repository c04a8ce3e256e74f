//! `open` and `fopen`.

use std::ffi::c_int;

use libc::{FILE, mode_t};

use super::{CPath, CWD, on_path};
use crate::resolve::Links;
use crate::{descriptor, loader, system};

const CREATE: c_int = libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC;

interpose! {
    open | open64 (path: CPath, flags: c_int, mode: mode_t) -> c_int
        = |next| open_at(CWD, path, flags, &|path| next(path, flags, mode));
    __open_2 | __open64_2 (path: CPath, flags: c_int) -> c_int
        = |next| open_at(CWD, path, flags, &|path| next(path, flags));
    openat | openat64 (directory: c_int, path: CPath, flags: c_int, mode: mode_t) -> c_int
        = |next| open_at(directory, path, flags, &|path| next(directory, path, flags, mode));
    __openat_2 | __openat64_2 (directory: c_int, path: CPath, flags: c_int) -> c_int
        = |next| open_at(directory, path, flags, &|path| next(directory, path, flags));
    creat | creat64 (path: CPath, mode: mode_t) -> c_int
        = |next| open_at(CWD, path, CREATE, &|path| next(path, mode));
    fopen | fopen64 (path: CPath, mode: CPath) -> *mut FILE
        = |next| open_stream(path, mode, &|path| next(path, mode));
    freopen | freopen64 (path: CPath, mode: CPath, stream: *mut FILE) -> *mut FILE
        = |next| open_stream(path, mode, &|path| next(path, mode, stream));
}

pub(super) fn open_at(directory: c_int, path: CPath, flags: c_int, host: &dyn Fn(CPath) -> c_int) -> c_int {
    let links = if flags & libc::O_NOFOLLOW == 0 { Links::Follow } else { Links::Keep };
    on_path(
        directory,
        path,
        links,
        |path| {
            path.get()
                .and_then(|path| loader::open_memory_map(path, flags))
                .map_or_else(|| host(path), system::Fd::into_raw)
        },
        |mount, lookup| descriptor::open_lookup(mount, lookup, flags).map(system::Fd::into_raw),
    )
}

/// libc opens the copy by name, so that it alone interprets the rest of `mode`.
fn open_stream(path: CPath, mode: CPath, host: &dyn Fn(CPath) -> *mut FILE) -> *mut FILE {
    let flags = libc::O_CLOEXEC
        | match mode.get().unwrap_or_default().to_bytes() {
            [b'r', rest @ ..] if !rest.contains(&b'+') => libc::O_RDONLY,
            [b'r', ..] => libc::O_RDWR,
            _ => CREATE,
        };
    let through = |copy: system::Fd| host(CPath::of(system::descriptor_path(copy.0).as_c_str()));
    on_path(
        CWD,
        path,
        Links::Follow,
        |path| path.get().and_then(|path| loader::open_memory_map(path, flags)).map_or_else(|| host(path), through),
        |mount, lookup| descriptor::open_lookup(mount, lookup, flags).map(through),
    )
}
