//! Keeps all of the bundle but its bytecode in the store.
//!
//! Every placed file and folder gets the slot's date. Deleting a file changes its folder's date, so
//! one call tells whether a folder is whole.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use pyembed_format::{Bundle, Entry};
use pyembed_store::{Changing, Policy, Slot};
use pyembed_windows::intact;

use crate::fill::{self, Failure, Item};

/// The name of the root in the slot, and of its mark. Every letter counts against `MAX_PATH`.
const PART: &str = "tree";
/// How many folders each start checks. All are checked once an hour, and when the app fails.
const FOLDERS_CHECKED_AT_START: usize = 64;
/// With a longer root, the standard library's paths pass `MAX_PATH`, and CPython cannot start.
const LONGEST_ROOT: usize = 180;

pub struct Placed {
    bundle: &'static Bundle<'static>,
    slot: Slot,
    root: PathBuf,
}

/// What the mark notes.
struct Note {
    date: SystemTime,
    /// The ids of the folders that each start checks.
    folders: Vec<u32>,
}

impl Placed {
    /// The error is a sentence for the user.
    pub fn prepare(bundle: &'static Bundle<'static>) -> Result<Self, String> {
        let store = pyembed_store::directory().map_err(Failure::Store)?;
        let path = Slot::path_in(&store, &key_of(bundle));
        let root = path.join(PART);
        if pyembed_store::wide(&root).len() > LONGEST_ROOT || root.to_string_lossy().contains(';') {
            return Err(format!(
                "CPython cannot run from a path that is this long or has a `;`: `{}`; \
                 set `XDG_CACHE_HOME` to another folder",
                root.display()
            ));
        }
        let slot = Slot::claim(&path).map_err(Failure::at(&path))?;
        let placed = Self { bundle, slot, root };
        let is_due = placed.slot.note_use().map_err(Failure::at(&path))?;
        if is_due || !placed.seems_whole() {
            placed.restore()?;
        }
        Ok(placed)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn slot(&self) -> &Path {
        self.slot.path()
    }

    fn note(&self) -> Option<Note> {
        Note::parse(&self.slot.mark_of(PART)?)
    }

    fn seems_whole(&self) -> bool {
        let Some(Note { date, folders }) = self.note() else {
            return false;
        };
        let is_whole = |id| match self.bundle.entry(id) {
            Ok(folder) => fill::has_date(&self.path_of(folder), date),
            Err(_) => false,
        };
        folders.into_iter().all(is_whole)
    }

    fn path_of(&self, entry: Entry) -> PathBuf {
        match intact(entry.parent()) {
            Some(parent) => fill::below(&self.path_of(parent), entry),
            None => self.root.clone(),
        }
    }

    /// Places what is missing, and leaves what a program has changed. Returns whether anything was.
    pub fn restore(&self) -> Result<bool, String> {
        let changing = self.slot.change().map_err(Failure::at(self.slot()))?;
        let all = fill::items(self.bundle, &self.root)?;
        // Another process may have done the work while this one waited.
        let Some(note) = self.note() else {
            self.write(&changing, &all, &all)?;
            return Ok(true);
        };
        let mut wanted = Vec::new();
        for folder in all.iter().filter(|item| item.entry.is_directory()) {
            if !fill::has_date(&folder.path, note.date) {
                wanted.push(folder.clone());
                wanted.extend(folder.missing_files());
            }
        }
        let has_missing = wanted.iter().any(|item| !item.path.exists());
        if has_missing {
            self.write(&changing, &all, &wanted)?;
        } else {
            fill::date_folders(&wanted, note.date)?;
        }
        Ok(has_missing)
    }

    /// Compares every file with the bundle's, and writes those that differ.
    pub fn rewrite(&self) -> Result<(), String> {
        let changing = self.slot.change().map_err(Failure::at(self.slot()))?;
        let all = fill::items(self.bundle, &self.root)?;
        Ok(self.write(&changing, &all, &all)?)
    }

    /// There is no mark meanwhile, so the next start makes good a kill or a power cut.
    fn write(&self, changing: &Changing, all: &[Item], wanted: &[Item]) -> Result<(), Failure> {
        let in_slot = || Failure::at(self.slot());
        let date = changing.date().map_err(in_slot())?;
        changing.unmark(PART).map_err(in_slot())?;
        // An eviction that fails only leaves the store larger than it should be.
        match fill::write(wanted, date) {
            Err(failure) if failure.is_for_lack_of_room() => {
                let _ = self.slot.evict_others(Policy::ALL_UNUSED);
                fill::write(wanted, date)?;
            }
            written => written?,
        }
        let files = all.iter().filter(|item| item.entry.is_file());
        let size = files.map(|item| item.entry.size()).sum();
        let folders = self.most_telling_folders(all);
        let note = Note { date, folders }.to_bytes();
        changing.mark(PART, size, &note).map_err(in_slot())?;
        let _ = self.slot.evict_others(Policy::USUAL);
        Ok(())
    }

    /// Those with native code, which scanners remove; then the app's and its packages', whose
    /// files are read from disk; then the rest. Among equals, the one nearer the root comes first.
    fn most_telling_folders(&self, all: &[Item]) -> Vec<u32> {
        let settings = self.bundle.settings();
        let mut own = vec![settings.packages, settings.scripts];
        own.push(pyembed_format::BundlePath::new("app"));
        own.extend(settings.sources.iter());
        let own = Vec::from_iter(own.iter().map(|path| self.root.join(path.to_string())));

        let mut folders = Vec::from_iter(all.iter().filter(|item| item.entry.is_directory()));
        folders.sort_by_cached_key(|folder| {
            let has_code = folder.entry.children().map(intact).any(is_native);
            let is_own = own.iter().any(|top| folder.path.starts_with(top));
            (!has_code, !is_own, folder.entry.id())
        });
        folders.truncate(FOLDERS_CHECKED_AT_START);
        folders.iter().map(|folder| folder.entry.id()).collect()
    }
}

/// Half of the bundle's id is enough among one user's bundles, and keeps paths short.
pub fn key_of(bundle: &Bundle) -> String {
    format!("{:016x}", u128::from_be_bytes(*bundle.id()) >> 64)
}

fn is_native(entry: Entry) -> bool {
    let name = entry.name().to_ascii_lowercase();
    [b".dll", b".pyd", b".exe"]
        .iter()
        .any(|it| name.ends_with(*it))
}

impl Note {
    /// The date in seconds, the number of folders, and their ids.
    fn to_bytes(&self) -> Vec<u8> {
        let age = self.date.duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut bytes = age.as_secs().to_le_bytes().to_vec();
        bytes.push(self.folders.len() as u8);
        bytes.extend(self.folders.iter().flat_map(|id| id.to_le_bytes()));
        bytes
    }

    /// `None` for a mark that a power cut has left short or full of zeros.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (seconds, rest) = bytes.split_first_chunk()?;
        let (&count, ids) = rest.split_first()?;
        let (ids, _) = ids.as_chunks();
        if count == 0 || ids.len() != usize::from(count) {
            return None;
        }
        Some(Self {
            date: UNIX_EPOCH.checked_add(Duration::from_secs(u64::from_le_bytes(*seconds)))?,
            folders: ids.iter().copied().map(u32::from_le_bytes).collect(),
        })
    }
}
