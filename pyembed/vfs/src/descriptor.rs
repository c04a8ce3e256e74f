//! Entries as descriptors: sealed in-memory files, so that `read`, `mmap`, `sendfile` and children need no help.
//!
//! Such a file carries the id of its entry in the nanoseconds of its modification time. `fstat` returns that
//! anyway, so recognising one costs real files nothing, and it survives `dup`, `fork` and `exec`.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use pyembed_format::{Entry, Flags, Kind};

use crate::contents;
use crate::mount::{self, Mount};
use crate::resolve::Lookup;
use crate::system::{self, Errno, Fd, Result};

/// Files of these sizes are copied only twice however often they are opened. Larger ones would pin too much memory.
const KEPT_SIZES: std::ops::Range<u64> = 256 << 10..256 << 20;
/// Out of the way of the program's own numbers, but within the kernel's first table, which is slow to grow.
const FIRST_KEPT_NUMBER: c_int = 56;

/// In each slot, the id of the last such file opened, and above it the descriptor of its copy, or zero.
static KEPT: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];
static ANY_DIRECTORY_OPENED: AtomicBool = AtomicBool::new(false);

/// Does what `open` does on a read-only file system.
pub(crate) fn open_lookup(mount: &Mount, lookup: Lookup, flags: c_int) -> Result<Fd> {
    let has = |bits| flags & bits == bits;
    if matches!(lookup, Lookup::Absent) && has(libc::O_CREAT) {
        return Err(Errno(libc::EROFS));
    }
    let entry = lookup.entry()?;
    let writes = !has(libc::O_PATH) && (flags & libc::O_ACCMODE != libc::O_RDONLY || has(libc::O_TRUNC));
    let refusal = match entry.kind() {
        _ if has(libc::O_CREAT | libc::O_EXCL) => libc::EEXIST,
        Kind::Link if !has(libc::O_PATH) => libc::ELOOP,
        Kind::Link | Kind::File(_) if has(libc::O_DIRECTORY) => libc::ENOTDIR,
        Kind::Directory if (writes || has(libc::O_CREAT)) && !has(libc::O_TMPFILE) => libc::EISDIR,
        _ if writes => libc::EROFS,
        _ => return open_entry(mount, entry, flags),
    };
    Err(Errno(refusal))
}

/// Opens an entry of the mounted bundle for reading. The descriptor is closed on `exec`.
pub fn open(entry: Entry) -> Result<c_int> {
    open_entry(mount::current().ok_or(Errno(libc::ENOENT))?, entry, libc::O_CLOEXEC).map(Fd::into_raw)
}

pub(crate) fn open_entry(mount: &Mount, entry: Entry, flags: c_int) -> Result<Fd> {
    let flags = flags & (libc::O_CLOEXEC | libc::O_NONBLOCK | libc::O_PATH);
    let has_contents = entry.is_file() && flags & libc::O_PATH == 0;
    let slot =
        KEPT.get(entry.id() as usize % KEPT.len()).filter(|_| has_contents && KEPT_SIZES.contains(&entry.size()));
    if let Some(reopened) = slot.and_then(|slot| reopen_kept(slot, entry, flags)) {
        return Ok(reopened);
    }

    let copy = Fd::in_memory(entry.has(Flags::EXECUTABLE))?;
    if has_contents {
        contents::copy_to(entry, &copy)?;
    } else {
        ANY_DIRECTORY_OPENED.store(true, Relaxed);
    }
    system::control(copy.0, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK | libc::F_SEAL_GROW | libc::F_SEAL_WRITE)?;
    let times = [libc::timespec { tv_sec: mount.date, tv_nsec: i64::from(entry.id()) + 1 }; 2];
    // SAFETY: the kernel reads two times.
    unsafe { system::call(libc::SYS_utimensat, [copy.0 as usize, 0, times.as_ptr() as usize])? };
    if let Some(slot) = slot {
        keep(slot, entry, &copy);
    }
    make_read_only(copy, flags)
}

/// A new in-memory file is open for writing too. Reopens it under the same number, the lowest that was free.
pub(crate) fn make_read_only(file: Fd, flags: c_int) -> Result<Fd> {
    let close_on_exec = flags & libc::O_CLOEXEC;
    match Fd::open(system::descriptor_path(file.0).as_c_str(), flags | libc::O_CLOEXEC) {
        // SAFETY: no memory is involved.
        Ok(reopened) => unsafe {
            system::call(libc::SYS_dup3, [reopened.0 as usize, file.0 as usize, close_on_exec as usize])?;
        },
        // With no second number to spare, or no `/proc` after a `chroot`, the seals still refuse every write.
        Err(_) => drop(system::control(file.0, libc::F_SETFD, (close_on_exec != 0).into())?),
    }
    Ok(file)
}

fn unpack(slot: u64) -> (u32, c_int) {
    (slot as u32, (slot >> 32) as c_int)
}

/// The program may have closed any descriptor and reused its number, so none is trusted unchecked.
fn holds(fd: c_int, id: u32) -> bool {
    fd != 0 && identify(fd).is_some_and(|entry| entry.id() == id)
}

fn reopen_kept(slot: &AtomicU64, entry: Entry, flags: c_int) -> Option<Fd> {
    let (id, kept) = unpack(slot.load(Relaxed));
    if id != entry.id() || !holds(kept, id) {
        return None;
    }
    Fd::open(system::descriptor_path(kept).as_c_str(), flags).ok().filter(|reopened| holds(reopened.0, id))
}

/// Keeps the copy if the file has been opened before, so that one that is read once holds no memory afterwards.
fn keep(slot: &AtomicU64, entry: Entry, copy: &Fd) {
    let seen_before = unpack(slot.load(Relaxed)).0 == entry.id();
    let kept = seen_before.then(|| system::control(copy.0, libc::F_DUPFD_CLOEXEC, FIRST_KEPT_NUMBER).ok()).flatten();
    let (old_id, old) = unpack(slot.swap(u64::from(entry.id()) | (kept.unwrap_or(0) as u64) << 32, Relaxed));
    // Only our own copies are open for writing.
    if Some(old) != kept
        && holds(old, old_id)
        && system::control(old, libc::F_GETFL, 0).is_ok_and(|flags| flags & libc::O_ACCMODE == libc::O_RDWR)
    {
        drop(Fd(old));
    }
}

/// The entry that a file with this link count and modification time is a copy of.
pub(crate) fn recognise(links: u64, seconds: i64, nanoseconds: i64) -> Option<(&'static Mount, Entry<'static>)> {
    let mount = mount::current().filter(|mount| links == 0 && seconds == mount.date)?;
    Some((mount, mount.bundle.entry(u32::try_from(nanoseconds - 1).ok()?).ok()?))
}

/// The entry of the mounted bundle that `fd` is open on.
pub fn identify(fd: c_int) -> Option<Entry<'static>> {
    let status = system::fstat(fd).ok()?;
    recognise(status.st_nlink, status.st_mtime, status.st_mtime_nsec).map(|(_, entry)| entry)
}

/// Like [`identify`], but free until the program opens one of the bundle's directories.
pub(crate) fn identify_directory(fd: c_int) -> Option<Entry<'static>> {
    if ANY_DIRECTORY_OPENED.load(Relaxed) { identify(fd) } else { None }
}
