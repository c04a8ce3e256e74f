//! System calls that bypass the interposed functions, and buffers that need no allocator.

use std::ffi::{CStr, c_int, c_long};
use std::mem::MaybeUninit;

use crate::cpu;

/// An error number of the C library.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub c_int);

pub type Result<T> = std::result::Result<T, Errno>;

impl Errno {
    pub(crate) fn set(self) {
        // SAFETY: this is the thread's own `errno`.
        unsafe { *libc::__errno_location() = self.0 };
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
    if (-4095..0).contains(&result) { Err(Errno(-result as c_int)) } else { Ok(result as usize) }
}

/// A descriptor that is closed when dropped.
pub struct Fd(pub c_int);

impl Fd {
    pub fn open(path: &CStr, flags: c_int) -> Result<Self> {
        // SAFETY: the path ends with a zero.
        let opened =
            unsafe { call(libc::SYS_openat, [libc::AT_FDCWD as usize, path.as_ptr() as usize, flags as usize]) };
        opened.map(|fd| Self(fd as c_int))
    }

    /// An empty in-memory file that can be sealed and, if `executable`, run.
    pub fn in_memory(executable: bool) -> Result<Self> {
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        // SAFETY: the name ends with a zero.
        let create =
            |flags: u32| unsafe { call(libc::SYS_memfd_create, [c"pyembed".as_ptr() as usize, flags as usize]) };
        // Kernels before 6.3 do not know the flag, and some later ones are set to refuse it.
        let created =
            if executable { create(flags | libc::MFD_EXEC).or_else(|_| create(flags)) } else { create(flags) };
        created.map(|fd| Self(fd as c_int))
    }

    pub fn into_raw(self) -> c_int {
        std::mem::ManuallyDrop::new(self).0
    }

    pub fn set_length(&self, length: u64) -> Result<()> {
        // SAFETY: no memory is involved.
        unsafe { call(libc::SYS_ftruncate, [self.0 as usize, length as usize]).map(drop) }
    }

    /// Frees the memory behind a part of an in-memory file, which then reads as zeros.
    pub fn discard(&self, range: std::ops::Range<u64>) {
        let mode = (libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE) as usize;
        let length = range.end.saturating_sub(range.start) as usize;
        // SAFETY: no memory is involved. A failure only leaves the memory in use.
        let _ = unsafe { call(libc::SYS_fallocate, [self.0 as usize, mode, range.start as usize, length]) };
    }

    pub fn write_at(&self, mut bytes: &[u8], mut offset: u64) -> Result<()> {
        while !bytes.is_empty() {
            let arguments = [self.0 as usize, bytes.as_ptr() as usize, bytes.len(), offset as usize];
            // SAFETY: the kernel reads within the slice.
            match unsafe { call(libc::SYS_pwrite64, arguments) } {
                Ok(count) => (bytes, offset) = (bytes.get(count..).unwrap_or_default(), offset + count as u64),
                Err(Errno(libc::EINTR)) => {}
                Err(errno) => return Err(errno),
            }
        }
        Ok(())
    }

    pub fn read_at<'a>(&self, buffer: &'a mut [u8], offset: u64) -> Result<&'a [u8]> {
        let arguments = [self.0 as usize, buffer.as_mut_ptr() as usize, buffer.len(), offset as usize];
        // SAFETY: the kernel writes within the buffer.
        let count = unsafe { call(libc::SYS_pread64, arguments)? };
        Ok(buffer.get(..count).unwrap_or_default())
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        // SAFETY: no memory is involved.
        let _ = unsafe { call(libc::SYS_close, [self.0 as usize]) };
    }
}

/// `fcntl` with a command whose argument is a number.
pub fn control(fd: c_int, command: c_int, argument: c_int) -> Result<c_int> {
    // SAFETY: no memory is involved.
    unsafe { call(libc::SYS_fcntl, [fd as usize, command as usize, argument as usize]).map(|result| result as c_int) }
}

pub fn stat_at(directory: c_int, path: &CStr, flags: c_int) -> Result<libc::stat> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    let arguments = [directory as usize, path.as_ptr() as usize, status.as_mut_ptr() as usize, flags as usize];
    // SAFETY: the path ends with a zero, and on success the kernel has filled the structure.
    unsafe { call(libc::SYS_newfstatat, arguments).map(|_| status.assume_init()) }
}

pub fn stat(path: &CStr) -> Result<libc::stat> {
    stat_at(libc::AT_FDCWD, path, 0)
}

pub fn fstat(fd: c_int) -> Result<libc::stat> {
    stat_at(fd, c"", libc::AT_EMPTY_PATH)
}

pub fn is_same_file(left: Result<libc::stat>, right: Result<libc::stat>) -> bool {
    matches!((left, right), (Ok(left), Ok(right)) if (left.st_dev, left.st_ino) == (right.st_dev, right.st_ino))
}

pub fn pid() -> u32 {
    // SAFETY: no memory is involved. glibc before 2.25 would answer from a cache that `vfork` leaves stale.
    unsafe { call(libc::SYS_getpid, []).unwrap_or(0) as u32 }
}

/// Lifts a soft limit to the hard one for as long as it lives.
pub struct RaisedLimit(u32, [u64; 2]);

impl RaisedLimit {
    /// Does nothing if the limit already allows `needed`.
    pub fn to_allow(resource: u32, needed: u64) -> Option<Self> {
        let mut limits = [u64::MAX; 2];
        // SAFETY: the kernel writes two words.
        let _ = unsafe { call(libc::SYS_prlimit64, [0, resource as usize, 0, &raw mut limits as usize]) };
        (limits[0] < needed).then(|| {
            set_limit(resource, [limits[1]; 2]);
            Self(resource, limits)
        })
    }
}

impl Drop for RaisedLimit {
    fn drop(&mut self) {
        set_limit(self.0, self.1);
    }
}

fn set_limit(resource: u32, limits: [u64; 2]) {
    // SAFETY: the kernel reads two words.
    let _ = unsafe { call(libc::SYS_prlimit64, [0, resource as usize, &raw const limits as usize, 0]) };
}

/// Writable pages that are unmapped when dropped: scratch memory, or the contents of a file.
pub struct Pages(*mut MaybeUninit<u8>, usize);

impl Pages {
    pub fn map(length: usize, file: Option<&Fd>) -> Result<Self> {
        let private = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1);
        let (flags, fd) = file.map_or(private, |file| (libc::MAP_SHARED | libc::MAP_POPULATE, file.0));
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses a free range.
        let address = unsafe { call(libc::SYS_mmap, [0, length, protection as usize, flags as usize, fd as usize])? };
        Ok(Self(address as *mut _, length))
    }

    pub fn bytes(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the range is mapped for as long as `self` lives.
        unsafe { std::slice::from_raw_parts_mut(self.0, self.1) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: no borrow of the range outlives `self`.
        let _ = unsafe { call(libc::SYS_munmap, [self.0 as usize, self.1]) };
    }
}

/// A C string on the stack. What does not fit is dropped, which leaves a path too long for the kernel.
pub struct StackString<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

pub type StackPath = StackString<{ libc::PATH_MAX as usize + 2 }>;

impl<const N: usize> StackString<N> {
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut text = Self { bytes: [0; N], length: 0 };
        parts.iter().for_each(|part| text.push(part));
        text
    }

    pub fn push(&mut self, part: &[u8]) {
        for (place, byte) in self.bytes.iter_mut().take(N - 1).skip(self.length).zip(part) {
            *place = *byte;
            self.length += 1;
        }
    }

    pub fn push_number(&mut self, number: u32) {
        for power in (0..=number.checked_ilog10().unwrap_or(0)).rev() {
            self.push(&[b'0' + (number / 10u32.pow(power) % 10) as u8]);
        }
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

/// The path that names an open descriptor.
pub fn descriptor_path(fd: c_int) -> StackString<32> {
    let mut path = StackString::of(&[b"/proc/self/fd/"]);
    path.push_number(fd as u32);
    path
}

/// The position of `needle` in `haystack`.
pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    // SAFETY: both ranges are slices, and `memmem` only reads them.
    let found = unsafe { libc::memmem(haystack.as_ptr().cast(), haystack.len(), needle.as_ptr().cast(), needle.len()) };
    (!found.is_null()).then(|| found as usize - haystack.as_ptr() as usize)
}

/// Prints one line and ends the process at once, as a program that cannot be run.
pub fn die(line: &str) -> ! {
    // SAFETY: the kernel reads within the string.
    unsafe {
        let _ = call(libc::SYS_write, [2, line.as_ptr() as usize, line.len()]);
        libc::_exit(126)
    }
}
