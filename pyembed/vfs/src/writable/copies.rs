//! Makes the user's copy of what the bundle ships, and brings it up to date with a new release.
//!
//! The rule is dpkg's for configuration files: a file is replaced only if the user has neither
//! changed nor removed it, and nothing is ever removed. Each file appears whole, and its record
//! follows it, so whoever comes after a kill just goes through the same steps again.

use std::ffi::CStr;

use pyembed_format::pattern::JOURNAL_SUFFIXES;
use pyembed_format::{Entry, Flags, Kind};
use rustix::fs::{self, Mode, OFlags};
use zerocopy::FromZeros;

use super::area::{Area, ancestors};
use super::records::{self, Record, Records};
use crate::paths::intact;
use crate::system::{Directory, Errno, Result, StackPath, StackString};
use crate::{contents, date};

/// Beside the file that it will become, which a link may have put on another disk.
const PARTIAL: &CStr = c".pyembed-partial";

/// A name that is cut off here is too long for the kernel.
type Name = StackString<272>;

/// Opens the directory on disk that stands for one of the bundle, which is made if need be.
#[inline(never)]
pub fn make_directory(area: &Area, entry: Entry) -> Result<Directory> {
    let path = area.real_path(entry, b"");
    match Directory::open(path.as_c_str()) {
        Err(Errno::NOT_FOUND) => {}
        opened => return opened,
    }
    let mut directory = Directory::open(c"/")?;
    for name in path.as_c_str().to_bytes().split(|&byte| byte == b'/') {
        if !name.is_empty() {
            directory = directory.ensure(Name::of(&[name]).as_c_str(), 0o700)?;
        }
    }
    Ok(directory)
}

/// Brings the copy of a root up to date. A process does so only once, before it opens any of it:
/// closing a file later would drop the locks that SQLite holds on it.
#[inline(never)]
pub fn settle(area: &Area, parent: Entry, root: Entry<'static>) -> Result<()> {
    let is_current = |record: Record| record.release == *area.bundle.id();
    if records::peek(area, root)?.is_some_and(is_current) {
        area.set_settled(root);
        return Ok(());
    }
    let top = make_directory(area, intact(area.bundle.root()))?;
    let records = Records::lock(area, &top)?;
    if !area.is_settled(root) && !records.get(root)?.is_some_and(is_current) {
        let update = Update {
            area,
            records: &records,
            root,
        };
        update.entry(&make_directory(area, parent)?, root)?;
    }
    area.set_settled(root);
    Ok(())
}

struct Update<'a> {
    area: &'a Area,
    records: &'a Records<'a>,
    root: Entry<'static>,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Done,
    /// A file is in use, so the next process must try again.
    Postponed,
}

impl Update<'_> {
    /// `directory` is the one on disk that should hold the entry.
    fn entry(&self, directory: &Directory, entry: Entry<'static>) -> Result<Progress> {
        let name = Name::of(&[entry.name()]);
        let name = name.as_c_str();
        let old = self.records.get(entry)?;
        let exists = directory.status_of(name)?.is_some();
        if old.is_some() && !exists && entry.id() != self.root.id() {
            // The user has removed it.
            return Ok(Progress::Done);
        }
        let source = self.source_of(entry);
        let mut record = old.unwrap_or_else(Record::new_zeroed);
        let progress = match source.kind() {
            _ if old.is_some() && !exists => Progress::Done,
            Kind::Directory => self.directory(directory, name, source)?,
            Kind::Link if exists => Progress::Done,
            Kind::Link => copy_link(directory, name, source)?,
            Kind::File(_) if record.hash != *source.hash() => {
                update_file(directory, name, source, &mut record)?
            }
            // Only the root's record need name the release.
            Kind::File(_) if entry.id() != self.root.id() => return Ok(Progress::Done),
            Kind::File(_) => Progress::Done,
        };
        if progress == Progress::Done {
            // Without its file, a record would say that the user has removed that.
            directory.sync()?;
            record.release = *self.area.bundle.id();
            self.records.set(entry, record)?;
        }
        Ok(progress)
    }

    fn directory(&self, outer: &Directory, name: &CStr, entry: Entry<'static>) -> Result<Progress> {
        let directory = match outer.ensure(name, 0o777) {
            // The user has put something else there.
            Err(Errno(libc::ENOTDIR | libc::ENOENT)) => return Ok(Progress::Done),
            directory => directory?,
        };
        let mut progress = Progress::Done;
        for child in entry.children().map(intact) {
            // The bundle's bytecode is never checked against its source, so it must stay behind.
            let is_bytecode = child.has(Flags::UNLISTED) || entry.has(Flags::UNLISTED);
            if !is_bytecode && self.entry(&directory, child)? == Progress::Postponed {
                progress = Progress::Postponed;
            }
        }
        Ok(progress)
    }

    /// A link to a file outside the root would lead nowhere on disk, so it becomes a copy.
    fn source_of(&self, entry: Entry<'static>) -> Entry<'static> {
        let target = intact(entry.follow());
        let is_inside = ancestors(target).any(|outer| outer.id() == self.root.id());
        if target.is_file() && !is_inside {
            target
        } else {
            entry
        }
    }
}

#[inline(never)]
fn copy_link(directory: &Directory, name: &CStr, link: Entry) -> Result<Progress> {
    fs::symlinkat(
        StackPath::of(&[link.link_text()]).as_c_str(),
        directory,
        name,
    )?;
    Ok(Progress::Done)
}

/// For a file whose shipped contents are not those of `record`, which is changed to describe them.
#[inline(never)]
fn update_file(
    directory: &Directory,
    name: &CStr,
    entry: Entry,
    record: &mut Record,
) -> Result<Progress> {
    directory.remove_if_present(PARTIAL)?;
    let updated = write_and_rename(directory, name, entry, record);
    directory.remove_if_present(PARTIAL)?;
    updated
}

fn write_and_rename(
    directory: &Directory,
    name: &CStr,
    entry: Entry,
    record: &mut Record,
) -> Result<Progress> {
    let is_executable = entry.has(Flags::EXECUTABLE);
    let mode = if is_executable { 0o755 } else { 0o644 };
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL;
    let partial = directory.open_file(PARTIAL, flags, mode)?;
    contents::copy_to(entry, &partial)?;
    partial.set_times(date::of_program())?;
    fs::fsync(&partial)?;
    let old = *record;
    record.hash = *entry.hash();
    record.checksum = records::checksum(&partial)?;

    if let Some(status) = directory.status_of(name)? {
        if status.st_mode & libc::S_IFMT != libc::S_IFREG {
            return Ok(Progress::Done);
        }
        let file = directory.open_file(name, OFlags::RDONLY, 0)?;
        if records::checksum(&file)? != old.checksum {
            return Ok(Progress::Done);
        }
        if file.is_open_for_writing() || has_journal(directory, name)? {
            return Ok(Progress::Postponed);
        }
        // The user may have made it private.
        fs::fchmod(&partial, Mode::from_raw_mode(status.st_mode & 0o777))?;
    }
    // A program cannot be run while it is open for writing.
    drop(partial);
    directory.rename(PARTIAL, name)?;
    Ok(Progress::Done)
}

/// A database can look unchanged while all that the user has added is in its write-ahead log.
fn has_journal(directory: &Directory, database: &CStr) -> Result<bool> {
    for suffix in JOURNAL_SUFFIXES {
        let name = Name::of(&[database.to_bytes(), suffix.as_bytes()]);
        match directory.status_of(name.as_c_str()) {
            Ok(Some(status)) if status.st_size > 0 => return Ok(true),
            Ok(_) | Err(Errno(libc::ENAMETOOLONG)) => {}
            Err(errno) => return Err(errno),
        }
    }
    Ok(false)
}
