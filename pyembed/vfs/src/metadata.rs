//! What `stat` and its relatives say about an entry.

use std::ffi::c_int;

use pyembed_format::{Entry, Flags, Kind, PAGE_SIZE};

use crate::mounted::Mount;
use crate::system::{Errno, Result};
use crate::{date, writable};

/// Major number 0 is for file systems without a device, and the kernel counts their minor numbers
/// up from 1.
const DEVICE: libc::dev_t = libc::makedev(0, 0xf_b0d1);

pub fn inode(entry: Entry) -> u64 {
    u64::from(entry.id()) + 1
}

/// Ordinary modes, because copies inherit them.
pub fn mode(entry: Entry) -> libc::mode_t {
    match entry.kind() {
        Kind::Directory => libc::S_IFDIR | 0o755,
        Kind::Link => libc::S_IFLNK | 0o777,
        Kind::File(_) if entry.has(Flags::EXECUTABLE) => libc::S_IFREG | 0o755,
        Kind::File(_) => libc::S_IFREG | 0o644,
    }
}

/// Python's importer lists a directory again only when this changes.
fn modified(entry: Entry) -> libc::timespec {
    let date = date::of_program();
    if entry.is_directory()
        && let Some(changed) = writable::last_change(entry)
        && (changed.tv_sec, changed.tv_nsec) > (date.tv_sec, date.tv_nsec)
    {
        return changed;
    }
    date
}

pub fn stat(entry: Entry) -> libc::stat {
    // SAFETY: the structure holds only integers.
    let mut status: libc::stat = unsafe { std::mem::zeroed() };
    let size = if entry.is_directory() {
        PAGE_SIZE
    } else {
        entry.size()
    };
    status.st_dev = DEVICE;
    status.st_ino = inode(entry);
    status.st_mode = mode(entry);
    // On a directory, 1 tells tools that the count of subdirectories is not kept.
    status.st_nlink = 1;
    status.st_size = size as _;
    status.st_blksize = PAGE_SIZE as _;
    status.st_blocks = size.div_ceil(512) as _;
    let libc::timespec { tv_sec, tv_nsec } = modified(entry);
    (status.st_atime, status.st_atime_nsec) = (tv_sec, tv_nsec);
    (status.st_mtime, status.st_mtime_nsec) = (tv_sec, tv_nsec);
    (status.st_ctime, status.st_ctime_nsec) = (tv_sec, tv_nsec);
    status
}

pub fn statx(entry: Entry) -> libc::statx {
    let plain = stat(entry);
    // SAFETY: the structure holds only integers.
    let mut status: libc::statx = unsafe { std::mem::zeroed() };
    status.stx_mask = libc::STATX_BASIC_STATS | libc::STATX_BTIME;
    status.stx_dev_minor = libc::minor(DEVICE);
    status.stx_ino = plain.st_ino;
    status.stx_mode = plain.st_mode as _;
    status.stx_nlink = plain.st_nlink as _;
    status.stx_size = plain.st_size as _;
    status.stx_blksize = plain.st_blksize as _;
    status.stx_blocks = plain.st_blocks as _;
    for time in [
        &mut status.stx_atime,
        &mut status.stx_btime,
        &mut status.stx_ctime,
        &mut status.stx_mtime,
    ] {
        time.tv_sec = plain.st_mtime;
        time.tv_nsec = plain.st_mtime_nsec as _;
    }
    status
}

pub fn statvfs(mount: &Mount) -> libc::statvfs {
    // SAFETY: the structure holds only integers.
    let mut status: libc::statvfs = unsafe { std::mem::zeroed() };
    status.f_bsize = PAGE_SIZE;
    status.f_frsize = PAGE_SIZE;
    status.f_blocks = (mount.bundle.bytes().len() as u64).div_ceil(PAGE_SIZE);
    status.f_files = mount.bundle.entry_count().into();
    status.f_flag = libc::ST_RDONLY;
    status.f_namemax = 255;
    status
}

pub fn statfs(mount: &Mount) -> libc::statfs64 {
    // Programs that ask know this for a local, read-only file system.
    const SQUASHFS_MAGIC: i64 = 0x7371_7368;
    let portable = statvfs(mount);
    // SAFETY: the structure holds only integers.
    let mut status: libc::statfs64 = unsafe { std::mem::zeroed() };
    status.f_type = SQUASHFS_MAGIC;
    status.f_bsize = portable.f_bsize as _;
    status.f_frsize = portable.f_frsize as _;
    status.f_blocks = portable.f_blocks;
    status.f_files = portable.f_files;
    status.f_flags = portable.f_flag as _;
    status.f_namelen = portable.f_namemax as _;
    status
}

pub fn access(entry: Entry, wanted: c_int) -> Result<c_int> {
    if wanted & libc::W_OK != 0 {
        Err(Errno(libc::EROFS))
    } else if wanted & libc::X_OK != 0 && mode(entry) & 0o111 == 0 {
        Err(Errno(libc::EACCES))
    } else {
        Ok(0)
    }
}
