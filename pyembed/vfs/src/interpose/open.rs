//! `open`, `openat2` and `fopen`.

use std::ffi::c_int;

use libc::{FILE, mode_t};

use super::{CPath, CWD, fail, on_path};
use crate::mount::{self, intact};
use crate::resolve::{self, Confinement, Links};
use crate::{descriptor, loader, route, system};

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

pub(super) fn links_for_open(flags: c_int) -> Links {
    if flags & libc::O_NOFOLLOW == 0 {
        Links::Follow
    } else {
        Links::Keep
    }
}

pub(super) fn open_at(
    directory: c_int,
    path: CPath,
    flags: c_int,
    host: &dyn Fn(CPath) -> c_int,
) -> c_int {
    on_path(
        directory,
        path,
        links_for_open(flags),
        |path| {
            path.get()
                .and_then(|path| loader::open_memory_map(path, flags))
                .map_or_else(|| host(path), system::Fd::into_raw)
        },
        |mount, lookup| descriptor::open_lookup(mount, lookup, flags).map(system::Fd::into_raw),
    )
}

/// The kernel's `struct open_how`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct How {
    flags: u64,
    mode: u64,
    resolve: u64,
}

/// This goes straight to the kernel, since few versions of glibc have the function.
#[unsafe(no_mangle)]
extern "C" fn openat2(directory: c_int, path: CPath, how: *const How, size: usize) -> c_int {
    // SAFETY: the C caller passes a structure of that size.
    unsafe { open_as_told(directory, path, how, size) }
}

/// # Safety
/// `how` must be null, or point at `size` bytes.
pub(super) unsafe fn open_as_told(
    directory: c_int,
    path: CPath,
    how: *const How,
    size: usize,
) -> c_int {
    let host = |path: CPath| {
        // SAFETY: the kernel checks both pointers.
        let opened = unsafe {
            system::call(
                libc::SYS_openat2,
                [directory as usize, path.0 as usize, how as usize, size],
            )
        };
        opened.map_or_else(fail, |fd| fd as c_int)
    };
    if how.is_null() || size < size_of::<How>() {
        return host(path);
    }
    // SAFETY: the caller vouches for that many bytes.
    let How { flags, resolve, .. } = unsafe { how.read_unaligned() };
    let flags = flags as c_int;
    let confinement = Confinement {
        beneath: resolve & libc::RESOLVE_BENEATH != 0,
        in_root: resolve & libc::RESOLVE_IN_ROOT != 0,
        no_links: resolve & libc::RESOLVE_NO_SYMLINKS != 0,
    };
    if confinement == Confinement::default() {
        return open_at(directory, path, flags, &host);
    }
    let (Some(mount), Some(text)) = (mount::current(), path.get()) else {
        return host(path);
    };
    let Some((start, rest)) = route::confined_start(mount, directory, text.to_bytes(), confinement)
    else {
        return host(path);
    };
    let lookup = intact(resolve::walk_confined(
        start,
        rest,
        links_for_open(flags),
        confinement,
    ));
    descriptor::open_lookup(mount, lookup, flags).map_or_else(fail, system::Fd::into_raw)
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
        |path| {
            path.get()
                .and_then(|path| loader::open_memory_map(path, flags))
                .map_or_else(|| host(path), through)
        },
        |mount, lookup| descriptor::open_lookup(mount, lookup, flags).map(through),
    )
}
