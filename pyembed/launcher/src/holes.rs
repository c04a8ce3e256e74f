//! Finds the pages of a library that `ld.so` does not touch until it has begun to relocate libc.
//! A copy can leave them out, for [`crate::hook`] to map from the bundle.

use core::ops::Range;

use pyembed_format::Entry;
use pyembed_format::elf::{self, Elf, Segment, page_ceiling, page_floor};

use crate::system::{Errno, File};

pub const LIBC: &[u8] = b"libc.so.6";

/// The tags that give the start and the size of each table of relocations.
const RELOCATIONS: [(u64, u64); 3] = [
    (elf::DT_RELA, elf::DT_RELASZ),
    (elf::DT_JMPREL, elf::DT_PLTRELSZ),
    (elf::DT_RELR, elf::DT_RELRSZ),
];
/// The other tables that `ld.so` reads. Their sizes are not stated.
const TABLES: [u64; 7] = [
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_SYMTAB,
    elf::DT_STRTAB,
    elf::DT_VERSYM,
    elf::DT_VERDEF,
    elf::DT_VERNEED,
];
const READ_SEGMENTS: [u32; 4] = [
    elf::PT_PHDR,
    elf::PT_DYNAMIC,
    elf::PT_NOTE,
    elf::PT_GNU_PROPERTY,
];

/// A library whose copy may have holes.
pub struct Sparse<'a> {
    pub elf: Elf<'a>,
    /// Linkers put relocations last among the tables, and code and constants after them.
    relocations_end: u64,
}

impl<'a> Sparse<'a> {
    /// `None` if it must be copied whole, as when it is compressed.
    pub fn of(entry: Entry<'a>) -> Option<Self> {
        let elf = Elf::parse(entry.raw()?).ok()?;
        // `ld.so` relocates a library after those that it needs.
        let follows_libc = is_libc(&elf) || elf.needed().any(|name| name == LIBC);
        if !follows_libc || elf.has_text_relocations() || !entry.can_be_mapped() {
            return None;
        }
        let end_of = |(start, size)| elf.value(start)?.checked_add(elf.value(size)?);
        let relocations_end = RELOCATIONS.into_iter().filter_map(end_of).max()?;
        let library = Self {
            elf,
            relocations_end,
        };
        let has_holes = library.holes().next().is_some();
        has_holes.then_some(library)
    }

    /// As offsets in its file, in order.
    pub fn holes(&self) -> impl Iterator<Item = Range<u64>> {
        let constant = self.elf.loads().filter(|load| load.is_constant());
        constant.filter_map(|load| self.hole_in(load))
    }

    fn hole_in(&self, load: &Segment) -> Option<Range<u64>> {
        let unread = load.address.get().max(self.relocations_end)..load.data_end();
        // Tools such as patchelf move tables elsewhere.
        if unread.is_empty() || self.starts_of_tables().any(|start| unread.contains(&start)) {
            return None;
        }
        let offset_of = |address| address - load.address.get() + load.offset.get();
        let hole = page_ceiling(offset_of(unread.start))..page_floor(offset_of(unread.end));
        (!hole.is_empty()).then_some(hole)
    }

    /// The addresses of all that `ld.so` reads, but for relocations.
    pub fn starts_of_tables(&self) -> impl Iterator<Item = u64> {
        let is_read = |segment: &&Segment| READ_SEGMENTS.contains(&segment.kind.get());
        let segments = self.elf.segments.iter().filter(is_read);
        let tables = TABLES.into_iter().filter_map(|tag| self.elf.value(tag));
        tables.chain(segments.map(|segment| segment.address.get()))
    }

    /// Writes all but the holes.
    pub fn write(&self, copy: File) -> Result<(), Errno> {
        let length = self.elf.loaded_length();
        copy.set_length(length)?;
        let mut start = 0;
        for hole in self.holes().chain(core::iter::once(length..length)) {
            let kept = self.elf.bytes.get(start as usize..hole.start as usize);
            copy.write_at(kept.ok_or(Errno::INVALID)?, start)?;
            start = hole.end;
        }
        Ok(())
    }
}

pub fn is_libc(library: &Elf) -> bool {
    library.text(elf::DT_SONAME) == Some(LIBC)
}
