//! Writes or repairs units.
//!
//! A file gets its name only when it is whole and synced, and a unit its mark only when all its
//! names are. So a kill or a power cut at any moment leaves nothing that passes for finished.

use std::ffi::CStr;

use pyembed_format::units::Unit;
use pyembed_format::{Entry, Kind, PAGE_SIZE};
use pyembed_store::files::{create_directory, open_directory, remove};
use pyembed_store::{Entered, Time};
use rustix::fd::{AsFd, IntoRawFd, OwnedFd};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat, Timespec, Timestamps};

use super::form;
use super::selection::Selection;
use super::tree::{Tree, with_place};
use crate::limits::RaisedLimit;
use crate::paths::intact;
use crate::system::{self, Errno, Fd, Pages, Result, StackPath, StackString};
use crate::{contents, date, metadata};

/// The directory of the slot in which files are written, each under its entry's id.
const STAGE: &CStr = c"stage";
/// With more new files than this, it is faster to sync the whole file system.
const MOST_SYNCED_SINGLY: usize = 32;
const COMPARED_AT_ONCE: usize = 256 << 10;
const DIFFERENT: Errno = Errno(libc::EINVAL);

struct Filler<'a> {
    tree: &'a Tree<'a>,
    stage: OwnedFd,
    /// How many entries are on the stage.
    staged: usize,
}

pub fn run(tree: &Tree, selection: &Selection) -> Result<()> {
    let changing = tree.slot.change()?;
    remove(tree.slot, STAGE)?;
    create_directory(tree.slot, STAGE, Mode::RWXU)?;
    let mut filler = Filler {
        tree,
        stage: open_directory(tree.slot, STAGE)?,
        staged: 0,
    };

    // Another process may have done the work while this one waited.
    let is_suspect = !selection.named().all(|file| tree.seems_untouched(file));
    for unit in selection.units() {
        if is_suspect || !tree.holds(unit) {
            let finished = tree.slot.marked_at(unit.key);
            changing.unmark(unit.key)?;
            filler.stage_unit(unit, finished)?;
        }
    }
    let unfinished = || {
        let units = selection.units();
        units.filter(|unit| tree.slot.marked_at(unit.key).is_none())
    };
    filler.finish(&|| unfinished().flat_map(|unit| tree.entries(unit)))?;

    changing.await_tick()?;
    for unit in unfinished() {
        let sizes = tree.entries(unit).map(Entry::size);
        changing.mark(
            unit.key,
            sizes.map(|size| size.next_multiple_of(PAGE_SIZE)).sum(),
        )?;
    }
    Ok(remove(tree.slot, STAGE)?)
}

fn staged_name(entry: Entry) -> StackString<12> {
    let mut name = StackString::of(&[]);
    name.push_number(entry.id());
    name
}

fn is_of_type(status: &Stat, wanted: FileType) -> bool {
    FileType::from_raw_mode(status.st_mode) == wanted
}

impl Filler<'_> {
    /// `finished` is when the unit was last known to be whole.
    fn stage_unit(&mut self, unit: Unit<'static>, finished: Option<Time>) -> Result<()> {
        let other_slot = self.tree.slot.other_with(unit.key)?;
        for top in self.tree.tops(unit) {
            self.make_directories_above(top)?;
        }
        for entry in self.tree.entries(unit) {
            if entry.is_directory() {
                self.make_directory(entry)?;
            } else if !self.is_in_place(entry, finished) {
                self.stage(entry, other_slot.as_ref())?;
                self.staged += 1;
            }
        }
        Ok(())
    }

    fn make_directories_above(&self, entry: Entry) -> Result<()> {
        let above = || std::iter::successors(Some(entry), |it| intact(it.parent())).skip(1);
        for distance in (0..above().count()).rev() {
            if let Some(directory) = above().nth(distance) {
                self.make_directory(directory)?;
            }
        }
        Ok(())
    }

    /// Modes are the ordinary ones, because copies inherit them. The slot is what is private.
    fn make_directory(&self, directory: Entry) -> Result<()> {
        let status = self.tree.status(directory);
        if status.is_some_and(|status| is_of_type(&status, FileType::Directory)) {
            return Ok(());
        }
        with_place(directory, |path| {
            remove(self.tree.slot, path)?;
            Ok(create_directory(self.tree.slot, path, mode_of(directory))?)
        })
    }

    fn is_in_place(&self, entry: Entry, finished: Option<Time>) -> bool {
        let Some(status) = self.tree.status(entry) else {
            return false;
        };
        if finished.is_some_and(|finished| Time::of_change(&status) < finished) {
            return true;
        }
        // A link is cheaper to make anew than to compare.
        self.link_text(entry).is_none()
            && status.st_mtime_nsec == 0
            && with_place(entry, |path| open_to_read(self.tree.slot, path))
                .and_then(|file| self.compare(entry, &file))
                .is_ok()
    }

    /// What the entry leads to, if it is placed as a link.
    fn link_text<'e>(&'e self, entry: Entry<'e>) -> Option<&'e [u8]> {
        let mount = self.tree.mount;
        if entry.kind() == Kind::Link {
            Some(entry.link_text())
        } else if mount.is_python(entry) {
            // The `python` executable by itself would find neither the runtime nor its library.
            let interpreter = mount.options.interpreter.as_deref();
            Some(interpreter.unwrap_or(c"/dev/null").to_bytes())
        } else {
            None
        }
    }

    /// Succeeds if `file` is what the entry would be placed as.
    fn compare(&self, entry: Entry, file: &Fd) -> Result<()> {
        let status = system::fstat(file.0)?;
        if status.st_mode != metadata::mode(entry) {
            return Err(DIFFERENT);
        }
        let mut pages = Pages::map(COMPARED_AT_ONCE.min(entry.size() as usize + 1))?;
        let buffer = pages.zeroed();
        let mut offset = 0;
        form::for_each_part(self.tree, entry, &mut |part| {
            for expected in part.chunks(buffer.len()) {
                let room = buffer.get_mut(..expected.len()).ok_or(DIFFERENT)?;
                if file.read_at(room, offset)? != expected {
                    return Err(DIFFERENT);
                }
                offset += expected.len() as u64;
            }
            Ok(())
        })?;
        if offset == status.st_size as u64 {
            Ok(())
        } else {
            Err(DIFFERENT)
        }
    }

    fn stage(&self, entry: Entry, other_slot: Option<&Entered>) -> Result<()> {
        let name = staged_name(entry);
        let name = name.as_c_str();
        // Units can overlap, so it may be there already.
        remove(&self.stage, name)?;
        if let Some(text) = self.link_text(entry) {
            self.stage_link(text, name)?;
        } else if other_slot.is_none_or(|slot| self.share(entry, slot, name).is_err()) {
            remove(&self.stage, name)?;
            self.write(entry, name)?;
        }
        self.set_date(&self.stage, name)
    }

    #[inline(never)]
    fn stage_link(&self, text: &[u8], name: &CStr) -> Result<()> {
        let text = StackPath::of(&[text]);
        Ok(fs::symlinkat(text.as_c_str(), &self.stage, name)?)
    }

    /// Takes the file that another release or copy has placed, so that it is on disk only once.
    fn share(&self, entry: Entry, other_slot: &Entered, name: &CStr) -> Result<()> {
        with_place(entry, |path| {
            fs::linkat(other_slot, path, &self.stage, name, AtFlags::empty())
        })?;
        self.compare(entry, &open_to_read(&self.stage, name)?)
    }

    fn write(&self, entry: Entry, name: &CStr) -> Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = fs::openat(&self.stage, name, flags, Mode::empty())?;
        fs::fchmod(&file, mode_of(entry))?;
        let file = Fd(file.into_raw_fd());
        let _limit = RaisedLimit::file_size(entry.size() + PAGE_SIZE);
        form::for_each_part(self.tree, entry, &mut contents::writer_to(&file))
    }

    fn set_date(&self, directory: impl AsFd, path: &CStr) -> Result<()> {
        let date = Timespec {
            tv_sec: date::of_program().tv_sec,
            tv_nsec: 0,
        };
        let times = Timestamps {
            last_access: date,
            last_modification: date,
        };
        Ok(fs::utimensat(
            directory,
            path,
            &times,
            AtFlags::SYMLINK_NOFOLLOW,
        )?)
    }

    /// Gives the staged files their names.
    fn finish<'e, E: Iterator<Item = Entry<'e>>>(&self, entries: &dyn Fn() -> E) -> Result<()> {
        let is_staged = |entry: &Entry| {
            let name = staged_name(*entry);
            fs::statat(&self.stage, name.as_c_str(), AtFlags::SYMLINK_NOFOLLOW).is_ok()
        };
        let is_written = |entry: &Entry| self.link_text(*entry).is_none() && is_staged(entry);
        self.sync(entries().filter(is_written), |file| {
            let name = staged_name(file);
            fs::openat(&self.stage, name.as_c_str(), OFlags::CLOEXEC, Mode::empty())
        })?;
        for entry in entries().filter(is_staged) {
            self.name(entry)?;
        }

        for directory in entries().filter(|entry| entry.is_directory()) {
            // Setting it needlessly would make a unit that overlaps this one look changed.
            if self
                .tree
                .status(directory)
                .is_some_and(|it| it.st_mtime_nsec != 0)
            {
                with_place(directory, |path| self.set_date(self.tree.slot, path))?;
            }
        }
        let mut last = None;
        let parents = entries().filter_map(|entry| intact(entry.parent()));
        let parents = parents.filter(|parent| last.replace(parent.id()) != Some(parent.id()));
        self.sync(parents, |directory| {
            with_place(directory, |path| open_directory(self.tree.slot, path))
        })
    }

    fn sync<'e>(
        &self,
        entries: impl Iterator<Item = Entry<'e>>,
        open: impl Fn(Entry) -> rustix::io::Result<OwnedFd>,
    ) -> Result<()> {
        if self.staged > MOST_SYNCED_SINGLY {
            fs::syncfs(&self.stage)?;
        } else if self.staged > 0 {
            for entry in entries {
                fs::fsync(open(entry)?)?;
            }
        }
        Ok(())
    }

    fn name(&self, entry: Entry) -> Result<()> {
        let name = staged_name(entry);
        with_place(entry, |path| {
            let rename = || fs::renameat(&self.stage, name.as_c_str(), self.tree.slot, path);
            match rename() {
                Err(rustix::io::Errno::ISDIR) => {
                    remove(self.tree.slot, path)?;
                    Ok(rename()?)
                }
                renamed => Ok(renamed?),
            }
        })
    }
}

fn mode_of(entry: Entry) -> Mode {
    Mode::from_raw_mode(metadata::mode(entry))
}

fn open_to_read(directory: impl AsFd, path: &CStr) -> Result<Fd> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(Fd(
        fs::openat(directory, path, flags, Mode::empty())?.into_raw_fd()
    ))
}
