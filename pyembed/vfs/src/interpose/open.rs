//! `open`, `openat2` and `fopen`.

use std::ffi::c_int;

use libc::{FILE, mode_t};

use super::calls::Destination::{Bundle, Host};
use super::calls::{
    CPath, CWD, Fallible, answer, destination_for, fail, intent_of_open, links_for_open,
};
use crate::paths::intact;
use crate::resolve::{self, Confinement, Lookup};
use crate::system::{self, Directory, Errno, Fd, StackPath};
use crate::writable::{self, Located, Reached, Writable};
use crate::{descriptor, loader, mounted, read_only, route};

const CREATE: c_int = libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC;

interpose! {
    fn open | open64(path: CPath, flags: c_int, mode: mode_t) -> c_int, next {
        open_at(CWD, path, flags, &|path| next(path, flags, mode))
    }
    fn __open_2 | __open64_2(path: CPath, flags: c_int) -> c_int, next {
        open_at(CWD, path, flags, &|path| next(path, flags))
    }
    fn openat | openat64(at: c_int, path: CPath, flags: c_int, mode: mode_t) -> c_int, next {
        open_at(at, path, flags, &|path| next(at, path, flags, mode))
    }
    fn __openat_2 | __openat64_2(at: c_int, path: CPath, flags: c_int) -> c_int, next {
        open_at(at, path, flags, &|path| next(at, path, flags))
    }
    fn creat | creat64(path: CPath, mode: mode_t) -> c_int, next {
        open_at(CWD, path, CREATE, &|path| next(path, mode))
    }
    fn fopen | fopen64(path: CPath, mode: CPath) -> *mut FILE, next {
        open_stream(path, mode, &|path| next(path, mode))
    }
    fn freopen | freopen64(path: CPath, mode: CPath, stream: *mut FILE) -> *mut FILE, next {
        open_stream(path, mode, &|path| next(path, mode, stream))
    }
}

// Few versions of glibc have this one, so it goes straight to the kernel.
replace! {
    fn openat2(at: c_int, path: CPath, how: *const How, size: usize) -> c_int {
        // SAFETY: the C caller passes a structure of that size.
        unsafe { open_as_told(at, path, how, size) }
    }
}

pub fn open_at(
    directory: c_int,
    path: CPath,
    flags: c_int,
    host: &dyn Fn(CPath) -> c_int,
) -> c_int {
    open_either(directory, path, flags, host, Fd::into_raw)
}

/// libc opens the copy by name, so that it alone interprets the rest of `mode`.
fn open_stream(path: CPath, mode: CPath, host: &dyn Fn(CPath) -> *mut FILE) -> *mut FILE {
    let access = match mode.get().unwrap_or_default().to_bytes() {
        [b'r', rest @ ..] if !rest.contains(&b'+') => libc::O_RDONLY,
        [b'r', ..] => libc::O_RDWR,
        _ => CREATE,
    };
    let reopen = |copy: Fd| host(CPath::of(system::descriptor_path(copy.0).as_c_str()));
    open_either(CWD, path, access | libc::O_CLOEXEC, host, reopen)
}

/// Calls `host` with a path of the host's, or `served` with a copy of a file that we serve.
fn open_either<T: Fallible>(
    directory: c_int,
    path: CPath,
    flags: c_int,
    host: &dyn Fn(CPath) -> T,
    served: impl FnOnce(Fd) -> T,
) -> T {
    let (links, intent) = (links_for_open(flags), intent_of_open(flags));
    let opened = match destination_for(directory, path, links, intent) {
        Bundle(mount, lookup) => descriptor::open_lookup(mount, lookup, flags),
        Host(path) => {
            let path = path.as_argument();
            let text = path.get();
            match text.and_then(|text| loader::open_memory_map(text, flags)) {
                Some(copy) => Ok(copy),
                None => return host(path),
            }
        }
    };
    if flags & libc::O_ACCMODE == libc::O_RDWR && matches!(opened, Err(Errno(libc::EROFS))) {
        read_only::note_update();
    }
    opened.map_or_else(fail, served)
}

/// The kernel's `struct open_how`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct How {
    flags: u64,
    mode: u64,
    resolve: u64,
}

/// Does what `openat2` does.
///
/// # Safety
/// `how` must be null, or point at `size` bytes.
pub unsafe fn open_as_told(directory: c_int, path: CPath, how: *const How, size: usize) -> c_int {
    let host_at = |directory: c_int, path: CPath| {
        let arguments = [directory as usize, path.0 as usize, how as usize, size];
        // SAFETY: the kernel checks both pointers.
        answer(unsafe { system::call(libc::SYS_openat2, arguments) }.map(|fd| fd as c_int))
    };
    let host = |path: CPath| host_at(directory, path);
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
    let (Some(mount), Some(text)) = (mounted::current(), path.get()) else {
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
    if !matches!(lookup, Lookup::Failed(libc::EXDEV | libc::ELOOP))
        && let Reached::Writable(path) = writable::search(start, rest, links_for_open(flags))
        && let Located::OnDisk = path.locate(intent_of_open(flags))
    {
        return open_confined_on_disk(path, &host_at);
    }
    answer(descriptor::open_lookup(mount, lookup, flags).map(Fd::into_raw))
}

/// The kernel keeps the part of the walk that is on disk within the caller's limits.
#[inline(never)]
fn open_confined_on_disk(path: Writable, host_at: &dyn Fn(c_int, CPath) -> c_int) -> c_int {
    let rest = StackPath::of(&[b"./", path.rest()]);
    match Directory::open(path.real_start().as_c_str()) {
        Ok(directory) => host_at(directory.descriptor(), CPath::of(rest.as_c_str())),
        Err(errno) => fail(errno),
    }
}
