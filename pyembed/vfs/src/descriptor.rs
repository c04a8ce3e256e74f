//! Entries as descriptors: sealed in-memory files, so that `read`, `mmap`, `sendfile` and children
//! need no help.
//!
//! Such a file carries the id of its entry in the nanoseconds of its modification time. `fstat`
//! returns that anyway, so recognising one costs real files nothing, and it survives `dup`, `fork`
//! and `exec`.

use std::ffi::{CStr, CString, c_int};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use pyembed_format::{Entry, Flags, Kind};

use crate::contents;
use crate::lock::Lock;
use crate::mounted::{self, Mount};
use crate::paths::path_of;
use crate::resolve::Lookup;
use crate::system::{self, Errno, Fd, Result};

/// A file of this size or more is kept in memory from its second copy on, so that there is no
/// third.
const SMALLEST_KEPT: u64 = 256 << 10;
/// From this size on, looking through all descriptors for a copy is cheaper than making another.
const SMALLEST_SHARED: u64 = 4 << 20;
/// Only one file of this size or more is kept. The program needs that much memory whenever it opens
/// the file anyway.
const HUGE: u64 = 256 << 20;
/// Out of the way of the program's own numbers, but within the kernel's first table, which is slow
/// to grow.
const FIRST_KEPT_NUMBER: c_int = 56;

static KEPT: [Slot; 4] = [const { Slot::new() }; 4];
static KEPT_HUGE: Slot = Slot::new();
/// Makes threads that open the same large file at once wait for the first one's copy.
static COPYING: Lock = Lock::new();
static ANY_DIRECTORY_OPENED: AtomicBool = AtomicBool::new(false);

/// Does what `open` does on a read-only file system.
pub(crate) fn open_lookup(mount: &Mount, lookup: Lookup, flags: c_int) -> Result<Fd> {
    let has = |bits| flags & bits == bits;
    if matches!(lookup, Lookup::Absent) && has(libc::O_CREAT) {
        return Err(Errno(libc::EROFS));
    }
    let entry = lookup.entry()?;
    let writes =
        !has(libc::O_PATH) && (flags & libc::O_ACCMODE != libc::O_RDONLY || has(libc::O_TRUNC));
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
pub(crate) fn open(entry: Entry) -> Result<Fd> {
    let mount = mounted::current().ok_or(Errno::NOT_FOUND)?;
    open_entry(mount, entry, libc::O_CLOEXEC)
}

pub(crate) fn open_entry(mount: &Mount, entry: Entry, flags: c_int) -> Result<Fd> {
    let flags = flags & (libc::O_CLOEXEC | libc::O_NONBLOCK | libc::O_PATH);
    if !entry.is_file() || flags & libc::O_PATH != 0 {
        // Writing each time would take the cache line from every other thread.
        if !ANY_DIRECTORY_OPENED.load(Relaxed) {
            ANY_DIRECTORY_OPENED.store(true, Relaxed);
        }
        let empty = Fd::in_memory(entry.has(Flags::EXECUTABLE))?;
        seal(mount, entry, &empty)?;
        return make_read_only(empty, flags);
    }
    let Some(slot) = Slot::of(entry) else {
        return make_read_only(new_copy(mount, entry)?, flags);
    };
    if let Some(reopened) = slot.reopen(entry, flags) {
        return Ok(reopened);
    }
    let is_shared = entry.size() >= SMALLEST_SHARED;
    let _held = is_shared.then(|| COPYING.take());
    if is_shared && let Some(reopened) = system::find_descriptor(|fd| reopen(fd, entry, flags)) {
        return Ok(reopened);
    }
    let copy = new_copy(mount, entry)?;
    slot.note(entry, &copy);
    make_read_only(copy, flags)
}

fn new_copy(mount: &Mount, entry: Entry) -> Result<Fd> {
    let copy = Fd::in_memory(entry.has(Flags::EXECUTABLE))?;
    contents::copy_to(entry, &copy)?;
    seal(mount, entry, &copy)?;
    Ok(copy)
}

/// Forbids changes to an in-memory file, and marks it as the entry's.
fn seal(mount: &Mount, entry: Entry, file: &Fd) -> Result<()> {
    system::control(
        file.0,
        libc::F_ADD_SEALS,
        libc::F_SEAL_SHRINK | libc::F_SEAL_GROW | libc::F_SEAL_WRITE,
    )?;
    file.set_times(libc::timespec {
        tv_sec: mount.stamp,
        tv_nsec: i64::from(entry.id()) + 1,
    })
}

/// A new in-memory file is open for writing too. Reopens it under the same number, the lowest that
/// was free.
pub(crate) fn make_read_only(file: Fd, flags: c_int) -> Result<Fd> {
    let close_on_exec = flags & libc::O_CLOEXEC;
    match Fd::open(
        system::descriptor_path(file.0).as_c_str(),
        flags | libc::O_CLOEXEC,
    ) {
        // SAFETY: no memory is involved.
        Ok(reopened) => unsafe {
            system::call(
                libc::SYS_dup3,
                [reopened.0 as usize, file.0 as usize, close_on_exec as usize],
            )?;
        },
        // With no second number to spare, or no `/proc` after a `chroot`, the seals still refuse
        // every write.
        Err(_) => {
            system::control(file.0, libc::F_SETFD, (close_on_exec != 0).into())?;
        }
    }
    Ok(file)
}

/// Whether `fd` is a copy of the entry with this id, and not the empty file that stands for it
/// under `O_PATH`.
fn holds_contents(fd: c_int, id: u32) -> bool {
    let Ok(status) = system::fstat(fd) else {
        return false;
    };
    recognise(Stamp::of(&status))
        .is_some_and(|(_, entry)| entry.id() == id && entry.size() == status.st_size as u64)
}

/// A descriptor with its own position in the same copy. The program may close `fd` and reuse its
/// number at any time.
fn reopen(fd: c_int, entry: Entry, flags: c_int) -> Option<Fd> {
    if !holds_contents(fd, entry.id()) {
        return None;
    }
    // If this fails, the caller makes a new copy.
    let reopened = Fd::open(system::descriptor_path(fd).as_c_str(), flags).ok()?;
    holds_contents(reopened.0, entry.id()).then_some(reopened)
}

/// The id of the file that was copied last, and in the upper half the descriptor that keeps its
/// copy, or zero.
struct Slot(AtomicU64);

impl Slot {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    fn of(entry: Entry) -> Option<&'static Self> {
        // A descriptor that stays open would keep an image from being cut.
        if crate::image::Recording::find().is_some() {
            return None;
        }
        match entry.size() {
            ..SMALLEST_KEPT => None,
            SMALLEST_KEPT..HUGE => KEPT.get(entry.id() as usize % KEPT.len()),
            HUGE.. => Some(&KEPT_HUGE),
        }
    }

    fn unpack(value: u64) -> (u32, Option<c_int>) {
        let kept = (value >> 32) as c_int;
        (value as u32, (kept != 0).then_some(kept))
    }

    fn reopen(&self, entry: Entry, flags: c_int) -> Option<Fd> {
        let (_, kept) = Self::unpack(self.0.load(Relaxed));
        reopen(kept?, entry, flags)
    }

    /// Keeps the copy if the file has been copied before, so that one that is read once holds no
    /// memory afterwards.
    fn note(&self, entry: Entry, copy: &Fd) {
        let (last_id, _) = Self::unpack(self.0.load(Relaxed));
        let mut kept = 0;
        if last_id == entry.id() {
            // With no number to spare, the copy is simply not kept.
            kept = system::control(copy.0, libc::F_DUPFD_CLOEXEC, FIRST_KEPT_NUMBER).unwrap_or(0);
        }
        let (old_id, old) = Self::unpack(
            self.0
                .swap(u64::from(entry.id()) | (kept as u64) << 32, Relaxed),
        );
        if let Some(old) = old
            && old != kept
            && holds_contents(old, old_id)
            && is_ours(old)
        {
            drop(Fd(old));
        }
    }
}

/// The copies that the program is given are not open for writing.
fn is_ours(copy: c_int) -> bool {
    system::control(copy, libc::F_GETFL, 0)
        .is_ok_and(|flags| flags & libc::O_ACCMODE == libc::O_RDWR)
}

/// The parts of a file's status by which a copy is known.
pub(crate) struct Stamp {
    pub device: u64,
    pub seconds: i64,
    pub nanoseconds: i64,
}

impl Stamp {
    pub fn of(status: &libc::stat) -> Self {
        Self {
            device: status.st_dev,
            seconds: status.st_mtime,
            nanoseconds: status.st_mtime_nsec,
        }
    }
}

/// The entry that a file is a copy of.
pub(crate) fn recognise(stamp: Stamp) -> Option<(&'static Mount, Entry<'static>)> {
    let mount = mounted::current()?;
    if stamp.seconds != mount.stamp {
        return None;
    }
    let id = u32::try_from(stamp.nanoseconds - 1).ok()?;
    // A child such as `cp -p` passes the time on to a real file.
    if Some(stamp.device) != system::in_memory_device() {
        return None;
    }
    Some((mount, mount.bundle.entry(id).ok()?))
}

/// The entry of the mounted bundle that `fd` is open on.
pub fn identify(fd: c_int) -> Option<Entry<'static>> {
    let status = system::fstat(fd).ok()?;
    recognise(Stamp::of(&status)).map(|(_, entry)| entry)
}

/// Like [`identify`], but free until the program opens one of the bundle's directories.
pub(crate) fn identify_directory(fd: c_int) -> Option<Entry<'static>> {
    if ANY_DIRECTORY_OPENED.load(Relaxed) {
        identify(fd)
    } else {
        None
    }
}

/// A duplicate above the numbers that `posix_spawn`'s file actions and shell scripts use.
pub(crate) fn out_of_the_way(file: &Fd, inherited: bool) -> Result<Fd> {
    const FIRST_NUMBER: c_int = 20;
    let command = if inherited {
        libc::F_DUPFD
    } else {
        libc::F_DUPFD_CLOEXEC
    };
    system::control(file.0, command, FIRST_NUMBER).map(Fd)
}

/// The bundled path that an argument stands for. One that reached this process through a shell
/// was turned into a descriptor on the way.
pub fn restore_bundled_path(argument: &CStr) -> Option<CString> {
    let number = argument.to_str().ok()?.strip_prefix("/proc/self/fd/")?;
    let entry = identify(number.parse().ok()?)?;
    CString::new(path_of(entry)).ok()
}
