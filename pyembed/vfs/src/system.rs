//! System calls that bypass the interposed functions, and buffers that need no allocator.

use std::ffi::{CStr, c_int, c_long};
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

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
    if (-4095..0).contains(&result) {
        Err(Errno(-result as c_int))
    } else {
        Ok(result as usize)
    }
}

/// A descriptor that is closed when dropped.
pub struct Fd(pub c_int);

impl Fd {
    pub fn open(path: &CStr, flags: c_int) -> Result<Self> {
        // SAFETY: the path ends with a zero.
        let opened = unsafe {
            call(
                libc::SYS_openat,
                [
                    libc::AT_FDCWD as usize,
                    path.as_ptr() as usize,
                    flags as usize,
                ],
            )
        };
        opened.map(|fd| Self(fd as c_int))
    }

    /// An empty in-memory file that can be sealed and, if `executable` and the host allows it, run.
    pub fn in_memory(executable: bool) -> Result<Self> {
        let create = |flags: u32| {
            let flags = flags | libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
            // SAFETY: the name ends with a zero.
            let fd = unsafe {
                call(
                    libc::SYS_memfd_create,
                    [c"pyembed".as_ptr() as usize, flags as usize],
                )?
            };
            Ok(Self(fd as c_int))
        };
        // Kernels before 6.3 do not know these two flags. `vm.memfd_noexec=2` refuses the first, and up to 6.5 it
        // demands the second.
        if executable && let Ok(file) = create(libc::MFD_EXEC) {
            return Ok(file);
        }
        let file = match create(0) {
            Err(Errno(libc::EACCES)) => {
                create(libc::MFD_NOEXEC_SEAL).map_err(|_| Errno(libc::EACCES))
            }
            created => created,
        }?;
        if IN_MEMORY_DEVICE.load(Relaxed) == 0 {
            IN_MEMORY_DEVICE.store(fstat(file.0)?.st_dev, Relaxed);
        }
        Ok(file)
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
        let _ = unsafe {
            call(
                libc::SYS_fallocate,
                [self.0 as usize, mode, range.start as usize, length],
            )
        };
    }

    pub fn write_at(&self, mut bytes: &[u8], mut offset: u64) -> Result<()> {
        while !bytes.is_empty() {
            let arguments = [
                self.0 as usize,
                bytes.as_ptr() as usize,
                bytes.len(),
                offset as usize,
            ];
            // SAFETY: the kernel reads within the slice.
            match unsafe { call(libc::SYS_pwrite64, arguments) } {
                Ok(count) => {
                    (bytes, offset) = (
                        bytes.get(count..).unwrap_or_default(),
                        offset + count as u64,
                    )
                }
                Err(Errno(libc::EINTR)) => {}
                Err(errno) => return Err(errno),
            }
        }
        Ok(())
    }

    pub fn read_at<'a>(&self, buffer: &'a mut [u8], offset: u64) -> Result<&'a [u8]> {
        let arguments = [
            self.0 as usize,
            buffer.as_mut_ptr() as usize,
            buffer.len(),
            offset as usize,
        ];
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

static IN_MEMORY_DEVICE: AtomicU64 = AtomicU64::new(0);

/// The device that all in-memory files are on. Their link count would not tell them apart: under gVisor it is 1.
pub fn in_memory_device() -> Option<u64> {
    if IN_MEMORY_DEVICE.load(Relaxed) == 0 {
        // A process that can make no such file is not looking at a copy of its own.
        Fd::in_memory(false).ok()?;
    }
    Some(IN_MEMORY_DEVICE.load(Relaxed))
}

/// What `test` first gives for one of the process's open descriptors. `None` also if they cannot be listed.
#[inline(never)]
pub fn find_descriptor<T>(mut test: impl FnMut(c_int) -> Option<T>) -> Option<T> {
    const LENGTH_OFFSET: usize = std::mem::offset_of!(libc::dirent64, d_reclen);
    const NAME_OFFSET: usize = std::mem::offset_of!(libc::dirent64, d_name);
    // The lowest free number is left for whatever `test` opens.
    let opened = Fd::open(c"/proc/self/fd", libc::O_DIRECTORY | libc::O_CLOEXEC).ok()?;
    let listing = Fd(control(opened.0, libc::F_DUPFD_CLOEXEC, opened.0 + 1).ok()?);
    drop(opened);
    let mut buffer = [0u8; 1024];
    loop {
        let arguments = [
            listing.0 as usize,
            buffer.as_mut_ptr() as usize,
            buffer.len(),
        ];
        // SAFETY: the kernel writes within the buffer.
        let filled = unsafe { call(libc::SYS_getdents64, arguments) }.ok()?;
        if filled == 0 {
            return None;
        }
        let mut records = buffer.get(..filled)?;
        while !records.is_empty() {
            let name = CStr::from_bytes_until_nul(records.get(NAME_OFFSET..)?).ok()?;
            // `.` and `..` are no numbers.
            if let Ok(fd) = name.to_str().ok()?.parse()
                && let Some(found) = test(fd)
            {
                return Some(found);
            }
            let length = u16::from_ne_bytes(*records.get(LENGTH_OFFSET..)?.first_chunk()?);
            records = records.get(length.into()..)?;
        }
    }
}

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
    stat_at(fd, c"", libc::AT_EMPTY_PATH)
}

pub fn is_same_file(left: Result<libc::stat>, right: Result<libc::stat>) -> bool {
    matches!((left, right), (Ok(left), Ok(right)) if (left.st_dev, left.st_ino) == (right.st_dev, right.st_ino))
}

pub fn pid() -> u32 {
    // SAFETY: no memory is involved. glibc before 2.25 would answer from a cache that `vfork` leaves stale.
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

/// Whether the process's limits leave it this many bytes.
pub fn has_memory(length: usize) -> bool {
    Pages::map(length).is_ok()
}

/// Scratch memory that is unmapped when dropped.
pub struct Pages(*mut MaybeUninit<u8>, usize);

impl Pages {
    pub fn map(length: usize) -> Result<Self> {
        let (protection, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        // SAFETY: the kernel chooses a free range.
        let address = unsafe {
            call(
                libc::SYS_mmap,
                [0, length, protection as usize, flags as usize, usize::MAX],
            )?
        };
        Ok(Self(address as *mut _, length))
    }

    /// The address and length of the pages, which stay mapped.
    pub fn into_raw(self) -> (usize, usize) {
        let pages = std::mem::ManuallyDrop::new(self);
        (pages.0 as usize, pages.1)
    }

    /// # Safety
    /// The range must come from [`Self::into_raw`], and have no other owner.
    pub unsafe fn from_raw((address, length): (usize, usize)) -> Self {
        Self(address as *mut _, length)
    }

    pub fn zeroed(&mut self) -> &mut [u8] {
        self.bytes().fill(MaybeUninit::new(0));
        // SAFETY: the range is mapped for as long as `self` lives, and every byte has just been written.
        unsafe { std::slice::from_raw_parts_mut(self.0.cast(), self.1) }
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
        let mut text = Self {
            bytes: [0; N],
            length: 0,
        };
        parts.iter().for_each(|part| text.push(part));
        text
    }

    pub fn push(&mut self, part: &[u8]) {
        for (place, byte) in self
            .bytes
            .iter_mut()
            .take(N - 1)
            .skip(self.length)
            .zip(part)
        {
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
    let found = unsafe {
        libc::memmem(
            haystack.as_ptr().cast(),
            haystack.len(),
            needle.as_ptr().cast(),
            needle.len(),
        )
    };
    (!found.is_null()).then(|| found as usize - haystack.as_ptr() as usize)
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
