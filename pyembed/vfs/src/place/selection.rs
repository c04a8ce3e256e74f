//! The units that a call needs on disk.

use pyembed_format::units::{self, Unit};
use pyembed_format::{BundlePath, Entry};

use crate::mounted::Mount;
use crate::paths::{below_root, intact, with_path};

pub struct Selection {
    table: &'static [u8],
    /// A bit for each unit.
    chosen: [u64; units::MOST / 64],
    /// The first files that the program named, which are looked at on every use.
    named: [Option<Entry<'static>>; 4],
    is_empty: bool,
}

impl Selection {
    pub fn new(mount: &Mount) -> Self {
        // A bundle that never places files has no table.
        let table = intact(mount.bundle.get(units::PATH)).and_then(Entry::raw);
        Self {
            table: table.unwrap_or_default(),
            chosen: [0; units::MOST / 64],
            named: [None; 4],
            is_empty: true,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Adds the owner of an entry, or the owners of all that is in a shared directory.
    pub fn add(&mut self, entry: Entry<'static>) {
        self.add_at(entry, |path, top| {
            path.starts_with(top) || top.starts_with(path)
        });
        if entry.is_file()
            && let Some(free) = self.named.iter_mut().find(|place| place.is_none())
        {
            *free = Some(entry);
        }
    }

    /// Adds the owner of an entry that a path only leads through, if it has one.
    pub fn add_passed(&mut self, entry: Entry) {
        self.add_at(entry, |path, top| path.starts_with(top));
    }

    fn add_at(&mut self, entry: Entry, is_wanted: fn(&BundlePath, &BundlePath) -> bool) {
        with_path(entry, |path| {
            let path = below_root(path);
            let path = BundlePath::new(path.strip_prefix(b"/").unwrap_or(path));
            self.add_where(|unit| !unit.is_extract && unit.tops().any(|top| is_wanted(path, top)));
        });
    }

    pub(super) fn add_where(&mut self, is_wanted: impl Fn(Unit) -> bool) {
        self.is_empty = false;
        for unit in units::all(self.table).filter(|&unit| is_wanted(unit)) {
            for number in unit.needs().chain([unit.number]) {
                if let Some(bits) = self.chosen.get_mut(number / 64) {
                    *bits |= 1 << (number % 64);
                }
            }
        }
    }

    pub(super) fn units(&self) -> impl Iterator<Item = Unit<'static>> {
        units::all(self.table).filter(|unit| {
            let bits = self.chosen.get(unit.number / 64);
            bits.is_some_and(|bits| bits >> (unit.number % 64) & 1 == 1)
        })
    }

    pub(super) fn named(&self) -> impl Iterator<Item = Entry<'static>> {
        self.named.iter().flatten().copied()
    }
}
