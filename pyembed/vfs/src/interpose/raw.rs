//! `syscall`, which libraries use for calls that are newer than the glibc they were built for.

use std::ffi::{c_int, c_long};

use super::calls::Destination::{Bundle, Host};
use super::calls::{CPath, CWD, answer, destination, destination_for, links_of, out_at};
use super::open::{How, open_as_told, open_at};
use super::status;
use crate::cpu::Call;
use crate::resolve::Links;
use crate::system;

trampoline!(syscall => choose_syscall);

extern "C" fn choose_syscall(call: &mut Call) -> usize {
    let [number, first, second, third, fourth, fifth, ..] = call.arguments;
    let arguments = [first, second, third, fourth, fifth];
    // SAFETY: the C caller passes what the system call of this number takes.
    match unsafe { serve(number as c_long, arguments) } {
        Some(result) => call.answer(result as usize),
        None => hidden!(syscall),
    }
}

/// The result of a system call that may concern the bundle. `None` leaves the call to libc.
///
/// # Safety
/// The arguments must be valid for the system call.
unsafe fn serve(number: c_long, arguments: [usize; 5]) -> Option<isize> {
    let [first, second, third, fourth, fifth] = arguments;
    let (directory, path) = (first as c_int, CPath(second as _));
    // SAFETY: for these numbers, the caller passes null or room for the structure.
    let result = unsafe {
        match number {
            libc::SYS_openat => open(directory, path, third, fourth),
            libc::SYS_openat2 => open_as_told(directory, path, third as *const How, fourth),
            libc::SYS_newfstatat => {
                status::stat_at(directory, path, out_at(third as _), fourth as c_int)
            }
            libc::SYS_statx => status::statx_at(
                directory,
                path,
                third as c_int,
                fourth as u32,
                out_at(fifth as _),
            ),
            libc::SYS_fstat => status::stat_descriptor(directory, out_at(second as _)),
            libc::SYS_faccessat => access(directory, path, third, 0)?,
            libc::SYS_faccessat2 => access(directory, path, third, fourth as c_int)?,
            libc::SYS_readlinkat => return read_link(directory, path, third, fourth),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => open(CWD, CPath(first as _), second, third),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_stat => status::stat_at(CWD, CPath(first as _), out_at(second as _), 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lstat => status::stat_at(
                CWD,
                CPath(first as _),
                out_at(second as _),
                libc::AT_SYMLINK_NOFOLLOW,
            ),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_access => access(CWD, CPath(first as _), second, 0)?,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_readlink => return read_link(CWD, CPath(first as _), second, third),
            _ => return None,
        }
    };
    Some(result as isize)
}

fn open(directory: c_int, path: CPath, flags: usize, mode: usize) -> c_int {
    open_at(directory, path, flags as c_int, &|path| {
        // SAFETY: the kernel checks the path.
        let opened = unsafe {
            system::call(
                libc::SYS_openat,
                [directory as usize, path.0 as usize, flags, mode],
            )
        };
        answer(opened.map(|fd| fd as c_int))
    })
}

fn access(directory: c_int, path: CPath, mode: usize, flags: c_int) -> Option<c_int> {
    let intent = status::intent_of_access(mode as c_int);
    match destination_for(directory, path, links_of(flags), intent) {
        Bundle(_, found) => Some(status::check_access(found, mode as c_int)),
        Host(path) if path.is_in_data_directory() => {
            // SAFETY: the path is a C string.
            Some(unsafe { libc::faccessat(CWD, path.as_argument().0, mode as c_int, flags) })
        }
        Host(_) => None,
    }
}

fn read_link(directory: c_int, path: CPath, out: usize, size: usize) -> Option<isize> {
    match destination(directory, path, Links::Keep) {
        Bundle(_, found) => Some(answer(status::read_link(found, out as *mut u8, size))),
        Host(path) if path.is_in_data_directory() => {
            // SAFETY: the path is a C string, and the kernel checks the buffer.
            Some(unsafe { libc::readlink(path.as_argument().0, out as *mut _, size) })
        }
        Host(_) => None,
    }
}
