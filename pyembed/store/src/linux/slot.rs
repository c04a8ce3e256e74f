//! One bundle's part of the store.

use core::ffi::CStr;

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, AtFlags, CWD, FlockOperation, Mode, Stat, Timespec, Timestamps};
use rustix::io::{self, Errno, Result};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::geteuid;

use super::choose::{self, Places};
use super::evict;
use super::files::{self, Lock, create_directory, open_directory, open_or_create};
use super::text::{LONGEST_PATH, Name, Text};
use crate::layout::{CHANGING, LINKED, MARKS, SLOT, USED};
use crate::policy::Policy;

/// A slot that is not evicted while this process, or a fork of it, lives.
pub struct Slot {
    path: Text<LONGEST_PATH>,
    /// That of the file by which this process has claimed it.
    claimed_inode: u64,
}

/// A slot that has just been seen to be in place, and its directory.
pub struct Entered(OwnedFd);

/// The right to change a slot, which one thread of one process has at a time.
pub struct Changing<'a> {
    slot: &'a Entered,
    _lock: Lock,
}

/// A moment by the clock of the store's file system.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Time(i64, i64);

impl Time {
    /// When a file was last changed in any way. Unlike its date, no program can set this.
    pub fn of_change(status: &Stat) -> Self {
        Self(status.st_ctime, status.st_ctime_nsec as i64)
    }

    fn of_date(status: &Stat) -> Self {
        Self(status.st_mtime, status.st_mtime_nsec as i64)
    }
}

impl Slot {
    /// The slot for `key` in the first place that is private and writable, if there is one.
    pub fn claim(places: Places, key: &[u8]) -> Option<Self> {
        choose::try_each(places, |store, store_path| {
            let name = Name::of(&[SLOT, key])?;
            let path = Text::of(&[store_path, b"/", name.as_bytes()])?;
            // Another process may evict it between any two steps, but not twice.
            let claimed_inode = match claim(store, name.as_c_str()) {
                Err(Errno::NOENT) => claim(store, name.as_c_str()),
                claimed => claimed,
            }?;
            Ok(Self {
                path,
                claimed_inode,
            })
        })
    }

    /// An absolute path without links, colons or line ends.
    pub fn path(&self) -> &CStr {
        self.path.as_c_str()
    }

    /// `None` if the slot has to be claimed again: a cleaner has deleted it, after which another
    /// user may have made one like it, or this process has changed its user.
    pub fn enter(&self) -> Option<Entered> {
        let directory = open_directory(CWD, self.path()).ok()?;
        let used = fs::statat(&directory, USED, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let is_ours = used.st_ino == self.claimed_inode && used.st_uid == geteuid().as_raw();
        is_ours.then_some(Entered(directory))
    }
}

fn claim(store: &OwnedFd, name: &CStr) -> Result<u64> {
    create_directory(store, name, Mode::RWXU)?;
    let used_path = Name::of(&[name.to_bytes(), b"/", USED.to_bytes()])?;
    let used = open_or_create(store, used_path.as_c_str())?;
    io::retry_on_intr(|| fs::flock(&used, FlockOperation::LockShared))?;
    let inode = fs::fstat(&used)?.st_ino;
    if fs::statat(store, used_path.as_c_str(), AtFlags::empty())?.st_ino != inode {
        return Err(Errno::NOENT);
    }
    touch(&used)?;
    match keep_open(&used) {
        // qemu-user cannot map an empty file if its guest has larger pages than its host.
        Err(Errno::INVAL) => fs::ftruncate(&used, 1).and_then(|()| keep_open(&used))?,
        kept => kept?,
    }
    Ok(inode)
}

/// A mapping keeps the file's lock with no descriptor for the program to see or close. One that a
/// child of `vfork` makes stays with the parent.
fn keep_open(file: &OwnedFd) -> Result<()> {
    let anywhere = core::ptr::null_mut();
    // SAFETY: the kernel chooses a free range, which is never used.
    unsafe { mm::mmap(anywhere, 1, ProtFlags::empty(), MapFlags::PRIVATE, file, 0) }.map(drop)
}

/// Returns the file's new date.
fn touch(file: &OwnedFd) -> Result<Time> {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: fs::UTIME_NOW,
    };
    let times = Timestamps {
        last_access: now,
        last_modification: now,
    };
    fs::futimens(file, &times)?;
    Ok(Time::of_date(&fs::fstat(file)?))
}

fn mark_path(part: &[u8]) -> Result<Name> {
    Name::of(&[MARKS.to_bytes(), b"/", part])
}

impl AsFd for Entered {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Entered {
    /// The slot for `key`, if there is one. It is not claimed, so it may be evicted at any time.
    /// This writes nothing, and so works in a read-only store.
    pub fn find(places: Places, key: &[u8]) -> Option<Self> {
        choose::search_each(places, |store| {
            open_directory(store, Name::of(&[SLOT, key])?.as_c_str()).map(Self)
        })
    }

    /// Puts the slot's eviction off, as claiming it does.
    pub fn note_use(&self) -> Result<()> {
        touch(&open_or_create(self, USED)?).map(drop)
    }

    /// When a part was finished, if it is. All its files were last changed before that.
    pub fn marked_at(&self, part: &[u8]) -> Option<Time> {
        let mark = fs::statat(self, mark_path(part).ok()?.as_c_str(), AtFlags::empty()).ok()?;
        Some(Time::of_date(&mark))
    }

    /// Waits for whoever else is changing the slot.
    pub fn change(&self) -> Result<Changing<'_>> {
        self.lock(FlockOperation::LockExclusive)
    }

    /// Fails if someone else is changing the slot.
    pub fn try_change(&self) -> Result<Changing<'_>> {
        self.lock(FlockOperation::NonBlockingLockExclusive)
    }

    fn lock(&self, operation: FlockOperation) -> Result<Changing<'_>> {
        Ok(Changing {
            slot: self,
            _lock: Lock::take(self, CHANGING, operation)?,
        })
    }

    /// Another slot in which this part is finished.
    pub fn other_with(&self, part: &[u8]) -> Result<Option<Self>> {
        let store = open_directory(self, c"..")?;
        files::find(&store, |name| {
            if !name.to_bytes().starts_with(SLOT) {
                return Ok(None);
            }
            // It may have been evicted since it was listed.
            let other = open_directory(&store, name).ok().map(Self);
            Ok(other.filter(|other| other.marked_at(part).is_some()))
        })
    }

    /// Notes that a link outside the store leads here. Its use cannot be seen, so the slot does
    /// not expire, and is the last to make room.
    pub fn note_link(&self) -> Result<()> {
        open_or_create(self, LINKED).map(drop)
    }

    /// Deletes the other slots that `policy` gives up.
    pub fn evict_others(&self, policy: Policy) -> Result<()> {
        let Time(now, _) = touch(&open_or_create(self, USED)?)?;
        evict::run(&open_directory(self, c"..")?, policy, now)
    }
}

impl Changing<'_> {
    /// Notes that a part is not finished.
    pub fn unmark(&self, part: &[u8]) -> Result<()> {
        files::remove(self.slot, mark_path(part)?.as_c_str())
    }

    /// Waits for the file system's clock to tick, so that a mark is later than every change before
    /// it, and no later than any after it. Where ticks are slow, the part is merely checked again.
    pub fn await_tick(&self) -> Result<()> {
        const MOST_MILLISECONDS: u32 = 20;
        let millisecond = Timespec {
            tv_sec: 0,
            tv_nsec: 1_000_000,
        };
        let clock = open_or_create(self.slot, CHANGING)?;
        let start = touch(&clock)?;
        for _ in 0..MOST_MILLISECONDS {
            if touch(&clock)? > start {
                break;
            }
            // A signal only makes the pause shorter.
            let _ = rustix::thread::nanosleep(&millisecond);
        }
        Ok(())
    }

    /// Notes that a part of this many bytes is finished, and safely on disk.
    pub fn mark(&self, part: &[u8], size: u64) -> Result<()> {
        create_directory(self.slot, MARKS, Mode::RWXU)?;
        let mark = open_or_create(self.slot, mark_path(part)?.as_c_str())?;
        io::write(&mark, &size.to_le_bytes()).map(drop)
    }
}
