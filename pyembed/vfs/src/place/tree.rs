//! The tree in a slot, and whether a unit is whole there.

use std::ffi::CStr;

use pyembed_format::units::Unit;
use pyembed_format::{Entry, Flags};
use pyembed_store::{Entered, Time};
use rustix::fs::{self, AtFlags, Stat};

use crate::mounted::Mount;
use crate::paths::intact;

/// The name of the tree in its slot.
pub const TREE: &CStr = c"root";
/// Past this many files, a check looks only at directories. Those show what has been deleted.
const MOST_FILES_CHECKED: usize = 32;

pub struct Tree<'a> {
    pub mount: &'a Mount,
    pub slot: &'a Entered,
    /// The tree's absolute path.
    pub root: &'a [u8],
}

/// Calls `work` with the entry's path from a slot.
#[inline(never)]
pub fn with_place<T>(entry: Entry, work: impl FnOnce(&CStr) -> T) -> T {
    const END: usize = libc::PATH_MAX as usize;
    let mut buffer = [0; END + 1];
    let length = intact(entry.path_in(TREE.to_bytes(), &mut buffer[..END])).len();
    let path = buffer.get(END - length..).unwrap_or_default();
    work(CStr::from_bytes_until_nul(path).unwrap_or_default())
}

impl Tree<'_> {
    /// `None` if nothing is there.
    pub fn status(&self, entry: Entry) -> Option<Stat> {
        with_place(entry, |path| {
            fs::statat(self.slot, path, AtFlags::SYMLINK_NOFOLLOW).ok()
        })
    }

    /// Placed files have dates in whole seconds, which a write is all but sure to change.
    pub fn seems_untouched(&self, file: Entry) -> bool {
        self.mount.is_python(file) || self.status(file).is_some_and(|it| it.st_mtime_nsec == 0)
    }

    /// Whether the unit has been finished, and nothing has happened to it since.
    pub fn holds(&self, unit: Unit<'static>) -> bool {
        let Some(finished) = self.slot.marked_at(unit.key) else {
            return false;
        };
        let mut files = 0;
        for top in self.tops(unit) {
            for entry in Below::new(top) {
                if !entry.is_directory() && entry.id() != top.id() {
                    files += 1;
                    if files > MOST_FILES_CHECKED {
                        continue;
                    }
                }
                if !self
                    .status(entry)
                    .is_some_and(|it| Time::of_change(&it) < finished)
                {
                    return false;
                }
            }
        }
        true
    }

    pub fn tops(&self, unit: Unit<'static>) -> impl Iterator<Item = Entry<'static>> {
        unit.tops().filter_map(|top| {
            // A link at the end is not followed.
            let directory = intact(self.mount.bundle.get(top.parent()?))?;
            intact(directory.child(top.name()))
        })
    }

    /// A directory comes before what is in it.
    pub fn entries(&self, unit: Unit<'static>) -> impl Iterator<Item = Entry<'static>> {
        self.tops(unit).flat_map(Below::new)
    }
}

/// An entry, and all that is listed below it. It keeps no stack, since a tree may be deep.
struct Below<'a> {
    top: u32,
    next: Option<Entry<'a>>,
}

impl<'a> Below<'a> {
    fn new(top: Entry<'a>) -> Self {
        Self {
            top: top.id(),
            next: Some(top),
        }
    }

    /// The entry that follows all that is below this one.
    fn after(&self, mut entry: Entry<'a>) -> Option<Entry<'a>> {
        while entry.id() != self.top {
            let parent = intact(entry.parent())?;
            let first = intact(parent.children().next()?);
            let position = entry.id().checked_sub(first.id())? as usize;
            if let Some(sibling) = parent.children().nth(position + 1) {
                return Some(intact(sibling));
            }
            entry = parent;
        }
        None
    }
}

impl<'a> Iterator for Below<'a> {
    type Item = Entry<'a>;

    fn next(&mut self) -> Option<Entry<'a>> {
        let mut entry = self.next?;
        while entry.has(Flags::UNLISTED) {
            entry = self.after(entry)?;
        }
        self.next = match entry.children().next() {
            Some(child) => Some(intact(child)),
            None => self.after(entry),
        };
        Some(entry)
    }
}

#[cfg(test)]
mod tests {
    use pyembed_format::write::{Builder, sample};
    use pyembed_format::{Bundle, BundlePath};

    use super::*;

    #[test]
    fn a_walk_stays_below_its_top_and_skips_what_is_unlisted() {
        let mut builder = Builder::default();
        builder
            .add_directory(BundlePath::new("a/b/hidden"), Flags::UNLISTED)
            .unwrap();
        let files = ["a/b/c", "a/b/hidden/d", "a/e", "f"].map(|it| (it.as_bytes(), &b""[..]));
        let bytes = sample(builder, &files).unwrap();
        let bundle = Bundle::open(&bytes).unwrap();
        let names = |top| {
            let below = Below::new(bundle.get(top).unwrap().unwrap());
            below.map(Entry::name).collect::<Vec<_>>().concat()
        };
        assert_eq!(names("a"), b"abce");
        assert_eq!(names("a/e"), b"e");
    }
}
