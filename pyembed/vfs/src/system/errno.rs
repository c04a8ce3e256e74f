//! Making a system call, and how one fails.

use std::ffi::{c_int, c_long};

use crate::cpu;

/// An error number of the C library.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub c_int);

pub type Result<T> = std::result::Result<T, Errno>;

impl Errno {
    /// There is no such file.
    pub const NOT_FOUND: Self = Self(libc::ENOENT);
    /// A file's contents in the bundle are damaged.
    pub const DAMAGED: Self = Self(libc::EIO);

    pub(crate) fn set(self) {
        // SAFETY: this is the thread's own `errno`.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

impl From<rustix::io::Errno> for Errno {
    fn from(errno: rustix::io::Errno) -> Self {
        Self(errno.raw_os_error())
    }
}

impl From<Errno> for std::io::Error {
    fn from(errno: Errno) -> Self {
        Self::from_raw_os_error(errno.0)
    }
}

/// # Safety
/// The arguments must be valid for the system call.
pub unsafe fn call<const N: usize>(number: c_long, given: [usize; N]) -> Result<usize> {
    let arguments = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: the caller vouches for the arguments.
    let result = unsafe { cpu::syscall(number, arguments) };
    if (-4095..0).contains(&result) {
        Err(Errno(-result as c_int))
    } else {
        Ok(result as usize)
    }
}
