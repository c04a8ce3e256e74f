//! A program's images in the store.

use core::ffi::CStr;

use pyembed_store::{Changing, Entered, Places, Policy, Slot};
use rustix::fd::OwnedFd;
use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, Stat};
use rustix::io::{Errno, Result};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::geteuid;
use zerocopy::{FromZeros, IntoBytes};

use super::layout::{self, Front};
use super::ledger::{Entry, Ledger, MOST_IMAGES};
use super::question::identity;
use super::system::{self, address_of};
use crate::process::Process;

const NAMES: [&CStr; MOST_IMAGES] = [c"0", c"1", c"2", c"3", c"4", c"5", c"6", c"7"];
const LEDGER: &CStr = c"ledger";
const UNFINISHED: &CStr = c"unfinished";
/// After this many seconds, the program gets new addresses and hash seeds.
const LIFETIME: i64 = 7 * 24 * 60 * 60;
/// The images of one program may take half of the store.
const MOST_BYTES: u64 = Policy::USUAL.size_limit / 2;

/// Names a program's slot. Each copy has its own, because an image holds the program's path.
pub struct Key([u8; 30]);

impl Key {
    pub fn of(bundle_id: [u8; 16]) -> Result<Self> {
        let mut path = [0; 4096];
        let length = fs::readlinkat_raw(CWD, c"/proc/self/exe", &mut path)?;
        let number = u128::from_be_bytes(bundle_id) ^ u128::from(layout::checksum(&path[..length]));
        let mut key = *b"image-000000000000000000000000";
        for (place, digit) in key[6..].iter_mut().enumerate() {
            *digit = b"0123456789abcdef"[(number >> (4 * place)) as usize & 15];
        }
        Ok(Self(key))
    }
}

fn places(process: Process) -> Places<'static> {
    Places {
        cache: process.variable(b"XDG_CACHE_HOME"),
        home: process.variable(b"HOME"),
        temporary: process.variable(b"TMPDIR"),
    }
}

/// Why a file is not used.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Absent,
    Untrusted,
    Damaged,
    Expired,
}

/// An image whose file is mapped.
pub struct Image {
    pub file: OwnedFd,
    status: Stat,
    bytes: &'static [u8],
}

impl Image {
    pub fn front(&self, bundle_id: [u8; 16], now: i64) -> core::result::Result<Front<'_>, Fault> {
        let front = Front::of(self.bytes).ok_or(Fault::Damaged)?;
        if front.header.bundle_id != bundle_id {
            return Err(Fault::Untrusted);
        }
        if !(0..LIFETIME).contains(&(now - front.header.created)) {
            return Err(Fault::Expired);
        }
        Ok(front)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let start = address_of(self.bytes);
        // SAFETY: all that borrows the bytes has borrowed this too.
        unsafe { system::unmap(start..start + self.bytes.len()) };
    }
}

pub struct Shelf {
    slot: Entered,
    pub ledger: Ledger,
}

impl Shelf {
    /// This writes nothing, so it finds images in a read-only store too.
    pub fn find(process: Process, key: &Key) -> Option<Self> {
        Entered::find(places(process), &key.0).map(Self::within)
    }

    pub fn create(process: Process, key: &Key) -> Option<Self> {
        let slot = Slot::claim(places(process), &key.0)?;
        slot.enter().map(Self::within)
    }

    fn within(slot: Entered) -> Self {
        let ledger = read_ledger(&slot);
        Self { slot, ledger }
    }

    pub fn open(&self, place: usize) -> core::result::Result<Image, Fault> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = match fs::openat(&self.slot, NAMES[place], flags, Mode::empty()) {
            Err(Errno::NOENT) => return Err(Fault::Absent),
            opened => opened.map_err(|_| Fault::Untrusted)?,
        };
        let status = fs::fstat(&file).map_err(|_| Fault::Damaged)?;
        let is_trusted = FileType::from_raw_mode(status.st_mode) == FileType::RegularFile
            && [0, geteuid().as_raw()].contains(&status.st_uid)
            && status.st_mode & 0o077 == 0;
        if !is_trusted {
            return Err(Fault::Untrusted);
        }
        let length = status.st_size as usize;
        // SAFETY: the kernel chooses a free range. Images are replaced, and never changed in place.
        let bytes = unsafe {
            let anywhere = core::ptr::null_mut();
            let start = mm::mmap(
                anywhere,
                length,
                ProtFlags::READ,
                MapFlags::PRIVATE,
                &file,
                0,
            );
            core::slice::from_raw_parts(start.map_err(|_| Fault::Damaged)?.cast(), length)
        };
        Ok(Image {
            file,
            status,
            bytes,
        })
    }

    /// Reading all the pages would take as long as a normal start. So that is done only if the file
    /// has been touched, which changes a time that no program can set.
    pub fn has_intact_pages(&mut self, place: usize, image: &Image, front: &Front) -> bool {
        let seal = identity(&image.status);
        if self.ledger.entries[place].seal == seal {
            return true;
        }
        let pages = &image.bytes[front.header.pages_offset as usize..];
        let is_intact = layout::checksum(pages) == front.header.pages_checksum;
        if is_intact {
            self.ledger.entries[place].seal = seal;
            self.write_ledger();
        }
        is_intact
    }

    pub fn note_use(&mut self, place: usize, now: i64) {
        if self.ledger.note_use(place, now) {
            self.write_ledger();
            // In a read-only store, nothing is evicted either.
            let _ = self.slot.note_use();
        }
    }

    pub fn discard(&mut self, place: usize) {
        // What cannot be removed is refused again next time.
        let _ = pyembed_store::files::remove(&self.slot, NAMES[place]);
        self.ledger.entries[place] = Entry::new_zeroed();
        self.write_ledger();
    }

    fn write_ledger(&self) {
        // Without it, images are checked whole, and a read-only store cannot be recorded into.
        let _ = write_ledger(&self.slot, &self.ledger);
    }

    /// The right to record. Unless `waits`, it fails if another process has that.
    pub fn workbench(&self, waits: bool) -> Result<Workbench<'_>> {
        let changing = match waits {
            true => self.slot.change()?,
            false => self.slot.try_change()?,
        };
        Ok(Workbench {
            slot: &self.slot,
            changing,
        })
    }
}

fn read_ledger(slot: &Entered) -> Ledger {
    let mut ledger = Ledger::new_zeroed();
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let read = fs::openat(slot, LEDGER, flags, Mode::empty())
        .and_then(|file| system::read_at(file, ledger.as_mut_bytes(), 0));
    match read {
        Ok(()) => ledger,
        Err(_) => Ledger::new_zeroed(),
    }
}

fn write_ledger(slot: &Entered, ledger: &Ledger) -> Result<()> {
    // Going past a limit on the size of files would raise a signal.
    let limit = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
    if limit.is_some_and(|limit| limit < size_of::<Ledger>() as u64) {
        return Err(Errno::FBIG);
    }
    let file = pyembed_store::files::open_or_create(slot, LEDGER)?;
    system::write_at(file, ledger.as_bytes(), 0)
}

pub struct Workbench<'a> {
    slot: &'a Entered,
    changing: Changing<'a>,
}

impl Workbench<'_> {
    pub fn ledger(&self) -> Ledger {
        read_ledger(self.slot)
    }

    pub fn note_attempt(&self) -> Result<()> {
        let mut ledger = self.ledger();
        ledger.note_attempt(system::now()[0]);
        write_ledger(self.slot, &ledger)
    }

    /// An empty file for the next image. It takes the place of any that a killed recorder left.
    pub fn new_file(&self) -> Result<OwnedFd> {
        self.drop_file()?;
        let file = pyembed_store::files::open_or_create(self.slot, UNFINISHED)?;
        fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;
        Ok(file)
    }

    pub fn drop_file(&self) -> Result<()> {
        pyembed_store::files::remove(self.slot, UNFINISHED)
    }

    /// Puts the new file in the place of the image that was used longest ago.
    pub fn shelve(&self, file: &OwnedFd) -> Result<()> {
        fs::fsync(file)?;
        let size = fs::fstat(file)?.st_size as u64;
        let mut ledger = self.ledger();
        let [kept @ .., place] = ledger.by_last_use();
        let mut total = size;
        for other in kept {
            let status = fs::statat(self.slot, NAMES[other], AtFlags::SYMLINK_NOFOLLOW);
            total += status.map_or(0, |status| status.st_size as u64);
            if status.is_err() || total > MOST_BYTES {
                pyembed_store::files::remove(self.slot, NAMES[other])?;
                self.changing.unmark(NAMES[other].to_bytes())?;
                ledger.entries[other] = Entry::new_zeroed();
            }
        }
        self.changing.mark(NAMES[place].to_bytes(), size)?;
        fs::renameat(self.slot, UNFINISHED, self.slot, NAMES[place])?;
        ledger.entries[place] = Entry {
            seal: identity(&fs::fstat(file)?),
            last_use: system::now()[0],
            has_been_used: 0,
        };
        // From now on, any change to the file has a later time than the seal's.
        self.changing.await_tick()?;
        write_ledger(self.slot, &ledger)?;
        // Eviction is housekeeping. What keeps it from working takes nothing from this image.
        let _ = self.slot.evict_others(Policy::USUAL);
        Ok(())
    }
}
