//! Remembers, for each entry that was copied to the data directory, what the bundle last held.
//!
//! That tells a file that the user has changed or removed from one that a release has changed or
//! added. Every later release must be able to read these records.

use std::cell::Cell;
use std::ffi::CStr;

use pyembed_format::Entry;
use rustix::fs::{FlockOperation, OFlags, flock};
use rustix::io::retry_on_intr;
use xxhash_rust::xxh64::Xxh64;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::area::Area;
use crate::system::{self, Directory, Errno, Fd, Pages, Result, StackPath, StackString};

/// In the data directory.
const DIRECTORY: &CStr = c".shipped";
const LOCK: &CStr = c"lock";
const PARTIAL: &CStr = c"partial";

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Record {
    /// The id of the bundle with which the entry, and all in it, was last brought up to date.
    pub release: [u8; 16],
    /// A file's hash in the bundle.
    pub hash: [u8; 32],
    /// The [`checksum`] of the same contents. BLAKE3 would add much to the runtime's size.
    pub checksum: U64,
}

/// The records, locked against other processes and threads.
pub struct Records<'a> {
    area: &'a Area,
    directory: Directory,
    lock: Fd,
}

thread_local! {
    static IS_LOCKING: Cell<bool> = const { Cell::new(false) };
}

impl<'a> Records<'a> {
    pub fn lock(area: &'a Area, data_directory: &Directory) -> Result<Self> {
        let directory = data_directory.ensure(DIRECTORY, 0o777)?;
        let lock = directory.open_file(LOCK, OFlags::RDWR | OFlags::CREATE, 0o666)?;
        // A signal handler must not wait for the thread that it has interrupted.
        if IS_LOCKING.replace(true) {
            return Err(Errno(libc::EDEADLK));
        }
        let records = Self {
            area,
            directory,
            lock,
        };
        retry_on_intr(|| flock(&records.lock, FlockOperation::LockExclusive))?;
        Ok(records)
    }

    pub fn get(&self, entry: Entry) -> Result<Option<Record>> {
        let name = name_of(self.area, entry);
        read(self.directory.open_file(name.as_c_str(), OFlags::RDONLY, 0))
    }

    pub fn set(&self, entry: Entry, record: Record) -> Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC;
        let partial = self.directory.open_file(PARTIAL, flags, 0o666)?;
        partial.write_at(record.as_bytes(), 0)?;
        let name = name_of(self.area, entry);
        self.directory.rename(PARTIAL, name.as_c_str())
    }
}

impl Drop for Records<'_> {
    fn drop(&mut self) {
        // Closing would not do if another thread has forked meanwhile, but is all that is left if
        // this fails.
        let _ = flock(&self.lock, FlockOperation::Unlock);
        IS_LOCKING.set(false);
    }
}

/// An entry's record, read without the lock.
#[inline(never)]
pub fn peek(area: &Area, entry: Entry) -> Result<Option<Record>> {
    let Ok(directory) = &area.directory else {
        return Ok(None);
    };
    let name = name_of(area, entry);
    let name = name.as_c_str().to_bytes();
    let path = StackPath::of(&[directory, b"/", DIRECTORY.to_bytes(), b"/", name]);
    read(Fd::open(path.as_c_str(), libc::O_CLOEXEC))
}

/// Records that cannot be read are in a directory that is not this user's.
pub fn exists(area: &Area, entry: Entry) -> bool {
    matches!(peek(area, entry), Ok(Some(_)))
}

/// One that a power cut has left empty counts as none, with which the user's file is kept.
fn read(opened: Result<Fd>) -> Result<Option<Record>> {
    let file = match opened {
        Err(Errno::NOT_FOUND) => return Ok(None),
        opened => opened?,
    };
    let mut record = Record::new_zeroed();
    let length = file.read_at(record.as_mut_bytes(), 0)?.len();
    Ok((length == size_of::<Record>()).then_some(record))
}

/// A digest of the path, so that a file of one release can be a directory in the next.
fn name_of(area: &Area, entry: Entry) -> StackString<17> {
    let mut digest = Xxh64::new(0);
    area.with_kept_path(entry, |[first, second]| {
        digest.update(first);
        digest.update(second);
    });
    system::hexadecimal(digest.digest())
}

pub fn checksum(file: &Fd) -> Result<U64> {
    let mut pages = Pages::map(64 << 10)?;
    let buffer = pages.zeroed();
    let (mut digest, mut offset) = (Xxh64::new(0), 0);
    loop {
        let part = file.read_at(buffer, offset)?;
        if part.is_empty() {
            return Ok(digest.digest().into());
        }
        digest.update(part);
        offset += part.len() as u64;
    }
}
