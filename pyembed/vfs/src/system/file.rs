//! Descriptors, and in-memory files.

use std::ffi::{CStr, c_int};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fd::{AsFd, BorrowedFd};

use super::calls::{control, fstat};
use super::errno::{Errno, Result, call};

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
        // Kernels before 6.3 do not know these two flags. `vm.memfd_noexec=2` refuses the first,
        // and up to 6.5 it demands the second.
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

    pub fn set_times(&self, time: libc::timespec) -> Result<()> {
        let times = [time; 2];
        let arguments = [self.0 as usize, 0, times.as_ptr() as usize];
        // SAFETY: the kernel reads two times.
        unsafe { call(libc::SYS_utimensat, arguments).map(drop) }
    }

    /// Whether any process has the same file open for writing, as far as the file system can tell.
    /// This descriptor must be for reading only.
    pub fn is_open_for_writing(&self) -> bool {
        const F_SETSIG: c_int = 10;
        // The kernel refuses a lease on such a file. It signals the holder of one if the file is
        // opened meanwhile, so that signal must be a harmless one.
        let leased = control(self.0, F_SETSIG, libc::SIGURG)
            .and_then(|_| control(self.0, libc::F_SETLEASE, libc::F_RDLCK))
            .and_then(|_| control(self.0, libc::F_SETLEASE, libc::F_UNLCK));
        leased == Err(Errno(libc::EAGAIN))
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
                    bytes = bytes.get(count..).unwrap_or_default();
                    offset += count as u64;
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

impl AsFd for Fd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the descriptor stays open for as long as `self` lives.
        unsafe { BorrowedFd::borrow_raw(self.0) }
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        // SAFETY: no memory is involved. The number is free afterwards, whatever the result.
        let _ = unsafe { call(libc::SYS_close, [self.0 as usize]) };
    }
}

static IN_MEMORY_DEVICE: AtomicU64 = AtomicU64::new(0);

/// The device that all in-memory files are on. Their link count would not tell them apart: under
/// gVisor it is 1.
pub fn in_memory_device() -> Option<u64> {
    if IN_MEMORY_DEVICE.load(Relaxed) == 0 {
        // A process that can make no such file is not looking at a copy of its own.
        Fd::in_memory(false).ok()?;
    }
    Some(IN_MEMORY_DEVICE.load(Relaxed))
}

/// What `test` first gives for one of the process's open descriptors. `None` also if they cannot be
/// listed.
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
