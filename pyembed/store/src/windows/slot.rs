//! One bundle's part of the store.

use std::fs::{self, File};
use std::io::{self, Write as _};
use std::os::windows::fs::OpenOptionsExt as _;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_READ, FILE_SHARE_WRITE};

use super::{evict, named};
use crate::layout::{CHANGING, DATE, MARKS, SLOT, USED};
use crate::policy::Policy;

/// A claim fails while an eviction is removing the slot's last names.
const ATTEMPTS_TO_CLAIM: u32 = 20;
const PAUSE: Duration = Duration::from_millis(10);

/// A slot that is not evicted while this value lives.
pub struct Slot {
    path: PathBuf,
    used: File,
}

/// The right to change a slot, which one process has at a time.
pub struct Changing<'a> {
    slot: &'a Slot,
    _lock: File,
}

impl Slot {
    /// Where the slot for `key` is.
    pub fn path_in(store: &Path, key: &str) -> PathBuf {
        store.join(format!("{}{key}", SLOT.escape_ascii()))
    }

    /// Makes the slot if need be.
    pub fn claim(path: &Path) -> io::Result<Self> {
        let mut attempts = 0;
        let used = loop {
            attempts += 1;
            match open_lock(&named(path, USED)) {
                Ok(used) => break used,
                Err(error) if attempts == ATTEMPTS_TO_CLAIM => return Err(error),
                Err(error) if error.kind() == io::ErrorKind::NotFound => fs::create_dir_all(path)?,
                Err(_) => thread::sleep(PAUSE),
            }
        };
        used.lock_shared()?;
        let path = path.to_owned();
        Ok(Self { path, used })
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts the slot's eviction off, unless that has been done lately. Returns whether it did.
    pub fn note_use(&self) -> io::Result<bool> {
        let idle = self.used.metadata()?.modified()?.elapsed();
        // A date in the future is from a clock that was wrong.
        if idle.is_ok_and(|idle| (idle.as_secs() as i64) < Policy::USUAL.grace) {
            return Ok(false);
        }
        self.used.set_modified(SystemTime::now())?;
        Ok(true)
    }

    /// What was noted with a part, if that is finished.
    pub fn mark_of(&self, part: &str) -> Option<Vec<u8>> {
        // Whatever keeps a mark from being read, finishing the part again is the remedy.
        let mut mark = fs::read(named(&self.path, MARKS).join(part)).ok()?;
        (mark.len() >= size_of::<u64>()).then(|| mark.split_off(size_of::<u64>()))
    }

    /// Waits for whoever else is changing the slot.
    pub fn change(&self) -> io::Result<Changing<'_>> {
        let lock = open_lock(&named(&self.path, CHANGING))?;
        lock.lock()?;
        Ok(Changing {
            slot: self,
            _lock: lock,
        })
    }

    /// Deletes the other slots that `policy` gives up.
    pub fn evict_others(&self, policy: Policy) -> io::Result<()> {
        evict::run(self.path.parent().unwrap_or(&self.path), policy)
    }
}

impl Changing<'_> {
    /// The date that the owner must give to each file and folder that it writes. Eviction spares
    /// a file with another, which some program has made or changed since.
    pub fn date(&self) -> io::Result<SystemTime> {
        if let Some(date) = date_of(&self.slot.path) {
            return Ok(date);
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        // It lies before any later change, and FAT keeps only even seconds.
        let seconds = now.map_err(io::Error::other)?.as_secs().saturating_sub(2) & !1;
        write_safely(&named(&self.slot.path, DATE), &seconds.to_le_bytes())?;
        Ok(UNIX_EPOCH + Duration::from_secs(seconds))
    }

    /// Notes that a part is not finished.
    pub fn unmark(&self, part: &str) -> io::Result<()> {
        self.write_mark(part, &[])
    }

    /// Notes that a part of this many bytes is finished, and safely on disk.
    pub fn mark(&self, part: &str, size: u64, note: &[u8]) -> io::Result<()> {
        self.write_mark(part, &[&size.to_le_bytes(), note].concat())
    }

    fn write_mark(&self, part: &str, contents: &[u8]) -> io::Result<()> {
        let marks = named(&self.slot.path, MARKS);
        fs::create_dir_all(&marks)?;
        write_safely(&marks.join(part), contents)
    }
}

fn write_safely(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(contents)?;
    file.sync_all()
}

/// `None` for a slot in which nothing has been written.
pub(super) fn date_of(slot: &Path) -> Option<SystemTime> {
    let seconds = fs::read(named(slot, DATE)).ok()?.try_into().ok()?;
    UNIX_EPOCH.checked_add(Duration::from_secs(u64::from_le_bytes(seconds)))
}

/// Nobody can delete the file while it is open, so all who lock it lock the same one.
pub(super) fn open_lock(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false);
    options.share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE);
    options.open(path)
}
