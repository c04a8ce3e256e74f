//! System calls by number, for those that are passed on as they came or that rustix lacks.

use core::ops::Range;

use linux_raw_sys::general as abi;
use rustix::fd::{AsFd, BorrowedFd, RawFd};
use rustix::io::{Errno, Result};
use rustix::mm::{self, MapFlags, ProtFlags};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::cpu;

/// The result as the kernel gives it.
///
/// # Safety
/// The arguments must be valid for the system call.
pub unsafe fn raw<const N: usize>(number: u32, given: [usize; N]) -> isize {
    let arguments = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: the caller vouches for the arguments.
    unsafe { cpu::syscall(number, arguments) }
}

/// # Safety
/// The arguments must be valid for the system call.
pub unsafe fn call<const N: usize>(number: u32, given: [usize; N]) -> Result<usize> {
    // SAFETY: the caller vouches for the arguments.
    match unsafe { raw(number, given) } {
        error @ -4095..0 => Err(Errno::from_raw_os_error(-error as i32)),
        result => Ok(result as usize),
    }
}

/// An error as a system call's result.
pub fn failure(errno: Errno) -> isize {
    -(errno.raw_os_error() as isize)
}

pub fn address_of<T: ?Sized>(place: &T) -> usize {
    core::ptr::from_ref(place).cast::<u8>().expose_provenance()
}

pub fn address_for<T: ?Sized>(place: &mut T) -> usize {
    core::ptr::from_mut(place).cast::<u8>().expose_provenance()
}

/// For a descriptor that belongs to the program.
pub fn borrow(number: usize) -> BorrowedFd<'static> {
    // SAFETY: each use fails cleanly if the number is not open, and none closes it.
    unsafe { BorrowedFd::borrow_raw((number as RawFd).max(0)) }
}

pub fn exit(status: u8) -> ! {
    loop {
        // SAFETY: no memory is involved.
        unsafe { raw(abi::__NR_exit_group, [status.into()]) };
    }
}

/// Seconds and nanoseconds since 1970.
pub fn now() -> [i64; 2] {
    let mut time = [0; 2];
    let arguments = [abi::CLOCK_REALTIME as usize, address_for(&mut time)];
    // SAFETY: the kernel writes one time, and cannot fail for this clock.
    unsafe { raw(abi::__NR_clock_gettime, arguments) };
    time
}

/// Zeroed memory that stays for good, and costs nothing until it is used.
pub fn allocate(length: usize, sharing: MapFlags) -> Result<&'static mut [u8]> {
    let (access, flags) = (READ_WRITE, sharing | MapFlags::NORESERVE);
    // SAFETY: the kernel chooses a free range, which nothing else refers to.
    unsafe {
        let start = mm::mmap_anonymous(core::ptr::null_mut(), length, access, flags)?;
        Ok(core::slice::from_raw_parts_mut(start.cast(), length))
    }
}

pub const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// Maps privately at these very addresses, if they are free.
pub fn map_at(
    range: Range<usize>,
    access: ProtFlags,
    flags: MapFlags,
    file: Option<(BorrowedFd, u64)>,
) -> Result<()> {
    let flags = flags | MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE;
    let start = range.start as *mut _;
    // SAFETY: nothing is replaced.
    let mapped = unsafe {
        match file {
            Some((file, offset)) => mm::mmap(start, range.len(), access, flags, file, offset)?,
            None => mm::mmap_anonymous(start, range.len(), access, flags)?,
        }
    };
    if mapped == start {
        return Ok(());
    }
    // A kernel that does not know the flag has taken the address for a hint.
    // SAFETY: the range has just been mapped.
    unsafe { unmap(mapped as usize..mapped as usize + range.len()) };
    Err(Errno::EXIST)
}

/// # Safety
/// Nothing may use the range again.
pub unsafe fn unmap(range: Range<usize>) {
    // SAFETY: the caller vouches for the range. A failure only leaves it mapped.
    let _ = unsafe { mm::munmap(range.start as *mut _, range.len()) };
}

/// Fills the buffer from an offset, or fails.
pub fn read_at(file: impl AsFd, mut buffer: &mut [u8], mut offset: u64) -> Result<()> {
    while !buffer.is_empty() {
        let length = rustix::io::pread(&file, &mut *buffer, offset)?;
        if length == 0 {
            return Err(Errno::IO);
        }
        buffer = &mut buffer[length..];
        offset += length as u64;
    }
    Ok(())
}

pub fn write_at(file: impl AsFd, mut bytes: &[u8], mut offset: u64) -> Result<()> {
    while !bytes.is_empty() {
        let length = rustix::io::pwrite(&file, bytes, offset)?;
        bytes = &bytes[length..];
        offset += length as u64;
    }
    Ok(())
}

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    pub flags: usize,
    pub restorer: usize,
    pub mask: u64,
}

impl Action {
    /// That of a signal that does not exist is the default.
    pub fn of(signal: usize) -> Self {
        let mut action = Self::default();
        let arguments = [signal, 0, address_for(&mut action), size_of::<u64>()];
        // SAFETY: the kernel writes one action.
        unsafe { raw(abi::__NR_rt_sigaction, arguments) };
        action
    }

    /// # Safety
    /// The handler must be fit to be called.
    pub unsafe fn install(&self, signal: usize) -> Result<()> {
        let arguments = [signal, address_of(self), 0, size_of::<u64>()];
        // SAFETY: the kernel reads one action, for which the caller vouches.
        unsafe { call(abi::__NR_rt_sigaction, arguments).map(drop) }
    }
}

/// Sets the mask of blocked signals, if one is given. Returns what it was.
pub fn swap_signal_mask(new: Option<&u64>) -> u64 {
    let mut old = 0;
    let arguments = [
        abi::SIG_SETMASK as usize,
        new.map_or(0, address_of),
        address_for(&mut old),
        size_of::<u64>(),
    ];
    // SAFETY: the kernel reads and writes one mask, and cannot fail.
    unsafe { raw(abi::__NR_rt_sigprocmask, arguments) };
    old
}

/// Like `fork`, but the child's end sends no signal. Returns its id, or `None` in the child.
pub fn fork() -> Result<Option<usize>> {
    // SAFETY: there is one thread, and no libc whose state the child would have to renew.
    let child = unsafe { call(abi::__NR_clone, [0])? };
    Ok((child != 0).then_some(child))
}

/// Waits for a child of [`fork`].
pub fn wait(child: usize) -> Result<()> {
    // SAFETY: no memory is involved.
    let wait = || unsafe { call(abi::__NR_wait4, [child, 0, abi::__WALL as usize]) };
    rustix::io::retry_on_intr(wait).map(drop)
}
