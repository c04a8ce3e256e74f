//! The few system calls that the launcher makes.

use core::ffi::CStr;
use core::fmt;

use crate::cpu;

const PROT_READ: u32 = 1;
pub const PROT_READ_WRITE: u32 = 3;
pub const PROT_READ_EXECUTE: u32 = 5;
const MAP_SHARED: usize = 0x1;
pub const MAP_PRIVATE: usize = 0x2;
pub const MAP_FIXED: usize = 0x10;
pub const MAP_ANONYMOUS: usize = 0x20;
pub const MAP_POPULATE: usize = 0x8000;

pub const RLIMIT_FSIZE: usize = 1;
pub const RLIMIT_NOFILE: usize = 7;

#[derive(Clone, Copy, PartialEq)]
pub struct Errno(pub usize);

impl Errno {
    pub const NOT_PERMITTED: Self = Self(1);
    pub const NOT_FOUND: Self = Self(2);
    pub const NO_MEMORY: Self = Self(12);
    pub const DENIED: Self = Self(13);
    pub const INVALID: Self = Self(22);
    pub const TOO_MANY_FILES: Self = Self(24);
}

/// # Safety
/// The arguments must be valid for the system call.
unsafe fn call<const N: usize>(number: usize, given: [usize; N]) -> Result<usize, Errno> {
    let arguments = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: the caller vouches for the arguments.
    let result = unsafe { cpu::syscall(number, arguments) };
    if (-4095..0).contains(&result) {
        Err(Errno(result.unsigned_abs()))
    } else {
        Ok(result as usize)
    }
}

#[derive(Clone, Copy)]
pub struct File(pub usize);

impl File {
    pub fn open(path: &CStr) -> Result<Self, Errno> {
        const CURRENT_DIRECTORY: isize = -100;
        // SAFETY: the path ends with a zero.
        unsafe {
            call(
                cpu::OPENAT,
                [CURRENT_DIRECTORY as usize, path.as_ptr() as usize],
            )
            .map(Self)
        }
    }

    pub fn in_memory(name: &CStr) -> Result<Self, Errno> {
        const CLOSE_ON_EXEC: usize = 1;
        const NEVER_A_PROGRAM: usize = 8;
        // SAFETY: the name ends with a zero.
        let create =
            |flags| unsafe { call(cpu::MEMFD_CREATE, [name.as_ptr() as usize, flags]).map(Self) };
        match create(CLOSE_ON_EXEC) {
            // Linux 6.3 to 6.5 demand this flag under `vm.memfd_noexec=2`. Code can still be mapped
            // from such a file.
            Err(Errno::DENIED) => {
                create(CLOSE_ON_EXEC | NEVER_A_PROGRAM).map_err(|_| Errno::DENIED)
            }
            created => created,
        }
    }

    /// Leaves closed standard streams closed. In a privileged process, `ld.so` reopens those that
    /// it finds so.
    pub fn above_standard_streams(self) -> Result<Self, Errno> {
        const DUPLICATE_CLOSE_ON_EXEC: usize = 1030;
        const FIRST_FREE: usize = 3;
        if self.0 >= FIRST_FREE {
            return Ok(self);
        }
        // SAFETY: no memory is involved.
        let moved = unsafe { call(cpu::FCNTL, [self.0, DUPLICATE_CLOSE_ON_EXEC, FIRST_FREE])? };
        self.close();
        Ok(Self(moved))
    }

    pub fn set_length(self, length: u64) -> Result<(), Errno> {
        // SAFETY: no memory is involved.
        unsafe { call(cpu::FTRUNCATE, [self.0, length as usize]).map(drop) }
    }

    pub fn length(self) -> Result<u64, Errno> {
        const FROM_END: usize = 2;
        // SAFETY: no memory is involved.
        unsafe { call(cpu::LSEEK, [self.0, 0, FROM_END]).map(|length| length as u64) }
    }

    pub fn read_start(self, buffer: &mut [u8]) -> Result<usize, Errno> {
        // SAFETY: the kernel writes within the buffer.
        unsafe {
            call(
                cpu::PREAD,
                [self.0, buffer.as_mut_ptr() as usize, buffer.len(), 0],
            )
        }
    }

    pub fn write_all(self, mut bytes: &[u8]) -> Result<(), Errno> {
        while !bytes.is_empty() {
            // SAFETY: the kernel reads within the slice.
            let written =
                unsafe { call(cpu::WRITE, [self.0, bytes.as_ptr() as usize, bytes.len()])? };
            bytes = bytes.get(written..).unwrap_or_default();
        }
        Ok(())
    }

    pub fn write_at(self, mut bytes: &[u8], mut offset: u64) -> Result<(), Errno> {
        while !bytes.is_empty() {
            let arguments = [
                self.0,
                bytes.as_ptr() as usize,
                bytes.len(),
                offset as usize,
            ];
            // SAFETY: the kernel reads within the slice.
            let written = unsafe { call(cpu::PWRITE, arguments)? };
            bytes = bytes.get(written..).unwrap_or_default();
            offset += written as u64;
        }
        Ok(())
    }

    pub fn close(self) {
        // SAFETY: no memory is involved. The number is free afterwards, whatever the result.
        let _ = unsafe { call(cpu::CLOSE, [self.0]) };
    }
}

/// Where the link at an absolute path leads, as far as the buffer goes.
pub fn read_link<'a>(path: &CStr, buffer: &'a mut [u8]) -> Result<&'a [u8], Errno> {
    let arguments = [
        0,
        path.as_ptr() as usize,
        buffer.as_mut_ptr() as usize,
        buffer.len(),
    ];
    // SAFETY: the path ends with a zero, and the kernel writes within the buffer.
    let length = unsafe { call(cpu::READLINKAT, arguments)? };
    Ok(buffer.get(..length).unwrap_or_default())
}

/// # Safety
/// With `MAP_FIXED`, nothing else may be using the range.
pub unsafe fn map(
    at: u64,
    length: u64,
    protection: u32,
    flags: usize,
    file: Option<(File, u64)>,
) -> Result<u64, Errno> {
    let (flags, fd, offset) = match file {
        Some((file, offset)) => (flags | MAP_PRIVATE, file.0, offset),
        None => (flags | MAP_PRIVATE | MAP_ANONYMOUS, usize::MAX, 0),
    };
    let arguments = [
        at as usize,
        length as usize,
        protection as usize,
        flags,
        fd,
        offset as usize,
    ];
    // SAFETY: the caller vouches for the range.
    unsafe { call(cpu::MMAP, arguments).map(|address| address as u64) }
}

/// # Safety
/// Nothing may rely on the range's present protection.
pub unsafe fn protect(at: u64, length: u64, protection: u32) -> Result<(), Errno> {
    // SAFETY: the caller vouches for the range.
    unsafe {
        call(
            cpu::MPROTECT,
            [at as usize, length as usize, protection as usize],
        )
        .map(drop)
    }
}

/// Zeroed memory that stays until it is given to [`release`].
pub fn allocate(length: usize) -> Result<&'static mut [u8], Errno> {
    // SAFETY: the kernel chooses a free range, which nothing else refers to.
    unsafe {
        let address = map(0, length as u64, PROT_READ_WRITE, MAP_POPULATE, None)?;
        Ok(core::slice::from_raw_parts_mut(address as *mut u8, length))
    }
}

/// The start of a file of our own, to write to. It stays until it is given to [`release`].
pub fn share(file: File, length: usize) -> Result<&'static mut [u8], Errno> {
    let arguments = [
        0,
        length,
        PROT_READ_WRITE as usize,
        MAP_SHARED | MAP_POPULATE,
        file.0,
        0,
    ];
    // SAFETY: the kernel chooses a free range, which nothing else refers to.
    unsafe {
        Ok(core::slice::from_raw_parts_mut(
            call(cpu::MMAP, arguments)? as *mut u8,
            length,
        ))
    }
}

/// The same, to read.
pub fn view(file: File, length: usize) -> Result<&'static [u8], Errno> {
    // SAFETY: the kernel chooses a free range, which nothing else refers to.
    unsafe {
        Ok(core::slice::from_raw_parts(
            map(0, length as u64, PROT_READ, 0, Some((file, 0)))? as *const u8,
            length,
        ))
    }
}

/// # Safety
/// The memory must come from one of the three functions above, and not be used again.
pub unsafe fn release(memory: &[u8]) {
    // SAFETY: the caller vouches for the range. A failure only leaves it mapped.
    let _ = unsafe { call(cpu::MUNMAP, [memory.as_ptr() as usize, memory.len()]) };
}

/// Whether the page that holds this byte can be read without waiting for the disk.
pub fn is_cached(byte: &u8) -> bool {
    let mut resident = 1u8;
    let page = pyembed_format::elf::page_floor(core::ptr::from_ref(byte) as u64);
    // SAFETY: the kernel writes one byte for one page. If it will not tell, the page counts as
    // cached.
    let _ = unsafe { call(cpu::MINCORE, [page as usize, 1, &raw mut resident as usize]) };
    resident & 1 == 1
}

/// Starts reading a part of a mapped file from the disk, without waiting for it.
pub fn read_ahead(bytes: &[u8]) {
    const WILL_NEED: usize = 3;
    // The kernel cuts each request down to the larger of the device's read-ahead and its best
    // request size.
    for chunk in bytes.chunks(512 << 10) {
        let page = pyembed_format::elf::page_floor(chunk.as_ptr() as u64) as usize;
        // SAFETY: this advice changes no memory, and does no harm if it is refused.
        let _ = unsafe {
            call(
                cpu::MADVISE,
                [page, chunk.as_ptr_range().end as usize - page, WILL_NEED],
            )
        };
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Limit {
    pub soft: u64,
    pub hard: u64,
}

/// A limit that cannot be read counts as unlimited.
pub fn limit(resource: usize) -> Limit {
    let mut limit = Limit {
        soft: u64::MAX,
        hard: u64::MAX,
    };
    // SAFETY: the kernel writes one such structure.
    let _ = unsafe { call(cpu::PRLIMIT, [0, resource, 0, &raw mut limit as usize]) };
    limit
}

/// If a limit cannot be changed, whatever runs into it reports that.
pub fn set_limit(resource: usize, limit: Limit) {
    // SAFETY: the kernel reads one such structure.
    let _ = unsafe { call(cpu::PRLIMIT, [0, resource, &raw const limit as usize, 0]) };
}

pub fn exit(status: usize) -> ! {
    loop {
        // SAFETY: no memory is involved.
        let _ = unsafe { call(cpu::EXIT, [status]) };
    }
}

/// Formats text into a buffer, dropping what does not fit.
pub struct Text<'a> {
    pub buffer: &'a mut [u8],
    pub length: usize,
}

impl fmt::Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for (place, byte) in self.buffer.iter_mut().skip(self.length).zip(text.bytes()) {
            *place = byte;
            self.length += 1;
        }
        Ok(())
    }
}
