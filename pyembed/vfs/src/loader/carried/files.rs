//! Shows the carried glibc its locale, time zones, conversions and `localhost`.
//!
//! glibc opens such files with a function of its own, which it calls directly. So that function is
//! made to jump here. It also runs inside `posix_spawn`, so this does not allocate.

use std::ffi::{CStr, c_char, c_int};

use pyembed_format::Entry;
use pyembed_format::elf::{page_ceiling, page_floor};
use pyembed_format::glibc::{CONVERSIONS, HOSTS, LOCALE, TIME_ZONES};

use crate::mounted::{self, Mount};
use crate::paths::intact;
use crate::resolve::{Links, Lookup, Walk, strip_directory, walk};
use crate::system::{self, Errno, Fd, Result};
use crate::{cpu, descriptor, hidden};

/// Maps a changed copy over the code, since a policy may forbid writing to code that is to run.
pub fn redirect() -> Result<()> {
    let function = hidden::next_symbol(c"__open64_nocancel") as u64;
    if function == 0 {
        return Err(Errno(libc::ENOSYS));
    }
    let jump = cpu::jump_to(open_for_glibc as *const () as usize);
    let start = page_floor(function);
    let length = (page_ceiling(function + jump.len() as u64) - start) as usize;
    // SAFETY: these pages are libc's code, which can be read.
    let code = unsafe { std::slice::from_raw_parts(start as *const u8, length) };
    let copy = Fd::in_memory(false)?;
    copy.write_at(code, 0)?;
    copy.write_at(&jump, function - start)?;
    let protection = (libc::PROT_READ | libc::PROT_EXEC) as usize;
    let flags = (libc::MAP_PRIVATE | libc::MAP_FIXED) as usize;
    let arguments = [
        start as usize,
        length,
        protection,
        flags,
        copy.0 as usize,
        0,
    ];
    // SAFETY: all stays as it was but the start of one function, which is longer than the jump and
    // is not running.
    unsafe { system::call(libc::SYS_mmap, arguments) }.map(drop)
}

/// # Safety
/// `path` must be null or a C string.
unsafe extern "C" fn open_for_glibc(path: *const c_char, flags: c_int, mode: u32) -> c_int {
    let on_host = || {
        let arguments = [
            libc::AT_FDCWD as usize,
            path as usize,
            flags as usize,
            mode as usize,
        ];
        // SAFETY: the kernel checks the path.
        unsafe { system::call(libc::SYS_openat, arguments) }.map(|fd| Fd(fd as c_int))
    };
    let opened = match mounted::current() {
        Some(mount) if !path.is_null() => {
            // SAFETY: the caller vouches for the path.
            let path = unsafe { CStr::from_ptr(path) };
            open(mount, path, flags, on_host)
        }
        _ => on_host(),
    };
    match opened {
        Ok(file) => file.into_raw(),
        Err(errno) => {
            errno.set();
            -1
        }
    }
}

fn open(mount: &Mount, path: &CStr, flags: c_int, on_host: impl Fn() -> Result<Fd>) -> Result<Fd> {
    let path = path.to_bytes();
    if let Some(lookup) = in_place_of_hosts(mount, path) {
        return descriptor::open_lookup(mount, lookup, flags);
    }
    let opened = on_host();
    if matches!(opened, Err(Errno::NOT_FOUND))
        && let Some(lookup @ Lookup::Found(_)) = where_host_has_none(mount, path)
    {
        return descriptor::open_lookup(mount, lookup, flags);
    }
    opened
}

/// The host's copies of these were made for another release of glibc.
fn in_place_of_hosts(mount: &Mount, path: &[u8]) -> Option<Lookup<'static>> {
    if path.ends_with(b"/gconv/gconv-modules") {
        return below(mount, CONVERSIONS, b"").or(Some(Lookup::Absent));
    }
    if path.ends_with(b"/gconv/gconv-modules.cache") || path.ends_with(b"/gconv/gconv-modules.d") {
        return Some(Lookup::Absent);
    }
    let rest = strip_directory(path, b"/usr/lib/locale/C.utf8")
        .or_else(|| strip_directory(path, b"/usr/lib/locale/C.UTF-8"))?;
    below(mount, LOCALE, rest)
}

fn where_host_has_none(mount: &Mount, path: &[u8]) -> Option<Lookup<'static>> {
    if path == b"/etc/hosts" {
        return below(mount, HOSTS, b"");
    }
    let rest = strip_directory(path, b"/usr/share/zoneinfo")?;
    below(mount, TIME_ZONES, rest)
}

/// `None` if the bundle lacks `start`, or if `rest` leads out of the bundle.
fn below(mount: &Mount, start: &str, rest: &[u8]) -> Option<Lookup<'static>> {
    let start: Entry = intact(mount.bundle.get(start))?;
    match intact(walk(start, rest, Links::Follow)) {
        Walk::Inside(lookup) => Some(lookup),
        Walk::Outside(_) => None,
    }
}
