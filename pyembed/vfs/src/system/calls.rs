//! Safe wrappers of the system calls that need no type of their own.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;

use super::errno::{Result, call};

/// `fcntl` with a command whose argument is a number.
pub fn control(fd: c_int, command: c_int, argument: c_int) -> Result<c_int> {
    // SAFETY: no memory is involved.
    unsafe {
        call(
            libc::SYS_fcntl,
            [fd as usize, command as usize, argument as usize],
        )
        .map(|result| result as c_int)
    }
}

pub fn stat_at(directory: c_int, path: &CStr, flags: c_int) -> Result<libc::stat> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    let arguments = [
        directory as usize,
        path.as_ptr() as usize,
        status.as_mut_ptr() as usize,
        flags as usize,
    ];
    // SAFETY: the path ends with a zero, and on success the kernel has filled the structure.
    unsafe { call(libc::SYS_newfstatat, arguments).map(|_| status.assume_init()) }
}

pub fn stat(path: &CStr) -> Result<libc::stat> {
    stat_at(libc::AT_FDCWD, path, 0)
}

pub fn fstat(fd: c_int) -> Result<libc::stat> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: on success the kernel has filled the structure.
    unsafe {
        call(libc::SYS_fstat, [fd as usize, status.as_mut_ptr() as usize])?;
        Ok(status.assume_init())
    }
}

pub fn statx(
    directory: c_int,
    path: Option<&CStr>,
    flags: c_int,
    mask: u32,
) -> Result<libc::statx> {
    let mut status = MaybeUninit::<libc::statx>::uninit();
    let path = path.map_or(std::ptr::null(), CStr::as_ptr);
    let arguments = [
        directory as usize,
        path as usize,
        flags as usize,
        mask as usize,
        status.as_mut_ptr() as usize,
    ];
    // SAFETY: the path is null or ends with a zero, and on success the kernel has filled the rest.
    unsafe {
        call(libc::SYS_statx, arguments)?;
        Ok(status.assume_init())
    }
}

pub fn modified(status: &libc::stat) -> libc::timespec {
    libc::timespec {
        tv_sec: status.st_mtime,
        tv_nsec: status.st_mtime_nsec,
    }
}

/// A file that could not be examined is the same as no other.
pub fn is_same_file(left: Result<libc::stat>, right: Result<libc::stat>) -> bool {
    match (left, right) {
        (Ok(left), Ok(right)) => left.st_dev == right.st_dev && left.st_ino == right.st_ino,
        _ => false,
    }
}

pub fn change_directory(path: &CStr) -> Result<()> {
    // SAFETY: the path ends with a zero.
    unsafe { call(libc::SYS_chdir, [path.as_ptr() as usize]).map(drop) }
}

pub fn pid() -> u32 {
    // SAFETY: no memory is involved. glibc before 2.25 would answer from a cache that `vfork`
    // leaves stale.
    unsafe { call(libc::SYS_getpid, []).unwrap_or(0) as u32 }
}

pub fn thread_id() -> u32 {
    // SAFETY: no memory is involved, and the call cannot fail.
    unsafe { call(libc::SYS_gettid, []).unwrap_or(0) as u32 }
}

pub fn is_thread_of_this_process(thread: u32) -> bool {
    // SAFETY: no memory is involved, and signal 0 is not delivered.
    unsafe { call(libc::SYS_tgkill, [pid() as usize, thread as usize, 0]).is_ok() }
}

pub fn sleep(time: &libc::timespec) {
    // SAFETY: the kernel reads one time. A signal only makes the pause shorter.
    let _ = unsafe { call(libc::SYS_nanosleep, [std::ptr::from_ref(time) as usize, 0]) };
}

/// Whether the kernel would let this process run the file.
pub fn can_execute(path: &CStr) -> bool {
    // SAFETY: the path ends with a zero.
    unsafe {
        call(
            libc::SYS_faccessat,
            [
                libc::AT_FDCWD as usize,
                path.as_ptr() as usize,
                libc::X_OK as usize,
            ],
        )
        .is_ok()
    }
}

/// A resource's limits. One that cannot be read counts as unlimited.
pub fn limit(resource: u32) -> libc::rlimit {
    let mut limit = libc::rlimit {
        rlim_cur: u64::MAX,
        rlim_max: u64::MAX,
    };
    // SAFETY: the kernel writes one such structure.
    let _ = unsafe {
        call(
            libc::SYS_prlimit64,
            [0, resource as usize, 0, &raw mut limit as usize],
        )
    };
    limit
}

/// If a limit cannot be changed, whatever runs into it reports that.
pub fn set_limit(resource: u32, limit: libc::rlimit) {
    // SAFETY: the kernel reads one such structure.
    let _ = unsafe {
        call(
            libc::SYS_prlimit64,
            [0, resource as usize, &raw const limit as usize, 0],
        )
    };
}

/// Writes to standard error. If that fails, there is nobody to tell.
pub fn complain(line: &str) {
    // SAFETY: the kernel reads within the string.
    let _ = unsafe { call(libc::SYS_write, [2, line.as_ptr() as usize, line.len()]) };
}

/// Prints one line and ends the process at once, as a program that cannot be run.
pub fn die(line: &str) -> ! {
    complain(line);
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(126) }
}
