//! The file that `ld.so` opens in place of a library.
//!
//! It starts with the *head*: one new segment, mapped above the library's own, that holds all that
//! `ld.so` reads before it relocates. That is the headers, the dynamic section, the version records
//! and their strings, which are reached from the old string table by large offsets. The library's
//! bytes follow at their usual offsets plus a shift, either in full or as a hole.

use std::ops::Range;

use pyembed_format::elf::{
    self, Definition, DefinitionName, Dynamic, Elf, FileHeader, Need, NeededVersion, PF_R, PF_W,
    Segment, page_ceiling, page_size,
};
use zerocopy::little_endian::U32;
use zerocopy::{FromZeros, IntoBytes};

use crate::limits::RaisedLimit;
use crate::system::{Fd, Result};

/// A tag of our own, which `ld.so` ignores: the name that a library was found by.
pub(super) const DT_ALIAS: u64 = 0x6070_7961;
/// Another: the directories of the bundle in which its dependencies are looked for.
pub(super) const DT_BUNDLE_PATH: u64 = 0x6070_7962;

/// The tags whose values the stub replaces.
const REWRITTEN: [u64; 10] = [
    elf::DT_NEEDED,
    elf::DT_SONAME,
    elf::DT_RPATH,
    elf::DT_RUNPATH,
    elf::DT_FILTER,
    elf::DT_AUXILIARY,
    elf::DT_VERNEED,
    elf::DT_VERDEF,
    DT_ALIAS,
    DT_BUNDLE_PATH,
];

/// `PT_PHDR`, `PT_DYNAMIC` and the head's `PT_LOAD`.
const NEW_SEGMENTS: usize = 3;

/// What a stub says about other libraries.
#[derive(Default)]
pub struct Links<'a> {
    /// A library that it needs before its own.
    pub first: Option<&'a [u8]>,
    /// What stands for each of the library's `DT_NEEDED` entries, if anything.
    pub needed: Vec<Option<&'a [u8]>>,
    /// A library that it needs after those.
    pub last: &'a [u8],
    pub alias: Option<&'a [u8]>,
    pub bundle_path: &'a [u8],
    pub host_path: &'a [u8],
}

impl<'a> Links<'a> {
    /// What stands for the library that `elf` knows by `name`, if anything.
    fn renamed(&self, elf: &Elf, name: &'a [u8]) -> Option<&'a [u8]> {
        match elf.needed().position(|needed| needed == name) {
            Some(place) => *self.needed.get(place)?,
            None => Some(name),
        }
    }
}

pub struct Stub<'a> {
    elf: Elf<'a>,
    head: Vec<u8>,
    /// What is added to the offsets of the library's bytes.
    shift: u64,
    /// The parts of the library to copy.
    copied: Vec<Range<u64>>,
}

impl<'a> Stub<'a> {
    /// With `in_place`, the library's segments are left as holes.
    pub fn new(elf: &Elf<'a>, links: &Links, in_place: bool) -> Self {
        let is_kept =
            |segment: &&Segment| segment.kind != elf::PT_PHDR && segment.kind != elf::PT_DYNAMIC;
        let kept: Vec<&Segment> = elf.segments.iter().filter(is_kept).collect();
        let segment_count = kept.len() + NEW_SEGMENTS;
        let table_size = segment_count * size_of::<Segment>();
        let headers_size = size_of::<FileHeader>() + table_size;

        let mut head = Head::new(elf, headers_size);
        let dynamic = head.dynamic(elf, links);
        let dynamic_offset = head.append(dynamic.as_bytes()) - head.address;
        // `ld.so` insists that a segment's offset and address agree, up to its alignment.
        let alignment = elf.loads().map(kept_alignment).fold(page_size(), u64::max);
        let shift = (head.bytes.len() as u64).next_multiple_of(alignment);

        let mut segments =
            vec![head.segment(elf::PT_PHDR, size_of::<FileHeader>() as u64, table_size)];
        segments.extend(
            kept.into_iter()
                .map(|segment| shifted(*segment, shift, in_place)),
        );
        segments.push(head.segment(elf::PT_LOAD, 0, head.bytes.len()));
        segments.push(head.segment(elf::PT_DYNAMIC, dynamic_offset, dynamic.as_bytes().len()));
        let header = FileHeader {
            ident: elf.header.ident,
            flags: elf.header.flags,
            ..file_header(segment_count)
        };
        head.bytes[..headers_size]
            .copy_from_slice(&[header.as_bytes(), segments.as_bytes()].concat());

        let whole = 0..elf.loaded_length();
        let copied = if in_place {
            read_before_relocation(elf)
        } else {
            vec![whole]
        };
        Self {
            elf: *elf,
            head: head.bytes,
            shift,
            copied,
        }
    }

    pub(super) fn elf(&self) -> &Elf<'a> {
        &self.elf
    }

    /// Where in the file the library's own bytes go.
    pub(super) fn body(&self) -> Range<u64> {
        self.shift..self.shift + page_ceiling(self.elf.loaded_length())
    }

    pub(super) fn write(&self, file: &Fd) -> Result<()> {
        let _limit = RaisedLimit::file_size(self.body().end);
        file.set_length(self.body().end)?;
        file.write_at(&self.head, 0)?;
        for part in &self.copied {
            // A note may claim to lie past the end of the file.
            let end = (part.end as usize).min(self.elf.bytes.len());
            if let Some(bytes) = self.elf.bytes.get(part.start as usize..end) {
                file.write_at(bytes, self.shift + part.start)?;
            }
        }
        Ok(())
    }
}

/// The header of a shared library whose program headers follow it.
pub(super) fn file_header(segment_count: usize) -> FileHeader {
    const CURRENT_VERSION: u8 = 1;
    let mut header = FileHeader::new_zeroed();
    header.ident[..elf::MAGIC.len()].copy_from_slice(elf::MAGIC);
    header.ident[elf::MAGIC.len()] = CURRENT_VERSION;
    header.kind = elf::ET_DYN.into();
    header.machine = elf::Machine::NATIVE.number().into();
    header.version = u32::from(CURRENT_VERSION).into();
    header.header_size = (size_of::<FileHeader>() as u16).into();
    header.segments_offset = (size_of::<FileHeader>() as u64).into();
    header.segment_size = (size_of::<Segment>() as u16).into();
    header.segment_count = (segment_count as u16).into();
    header
}

/// One of the library's own segments, as the stub describes it.
fn shifted(mut segment: Segment, shift: u64, in_place: bool) -> Segment {
    if segment.kind == elf::PT_LOAD {
        segment.alignment = kept_alignment(&segment).into();
        if in_place && segment.memory_size > segment.file_size {
            // Spares `ld.so` zeroing the end of a page that is about to be replaced.
            segment.file_size = (page_ceiling(segment.data_end()) - segment.address.get()).into();
            segment.memory_size = segment.memory_size.max(segment.file_size);
        }
    }
    segment.offset = segment.offset.get().wrapping_add(shift).into();
    segment
}

/// The segment's alignment, unless no linker would have asked for that.
fn kept_alignment(load: &Segment) -> u64 {
    const LARGEST: u64 = 1 << 30;
    let alignment = load.alignment.get();
    let is_sound = alignment.is_power_of_two()
        && (page_size()..=LARGEST).contains(&alignment)
        && load.offset.get() % alignment == load.address.get() % alignment;
    if is_sound { alignment } else { page_size() }
}

/// The notes and the header of the hash table. The table itself stays zero, so that no symbol is
/// found too early.
fn read_before_relocation(elf: &Elf) -> Vec<Range<u64>> {
    let mut parts = Vec::new();
    for segment in elf.segments {
        if segment.kind == elf::PT_NOTE || segment.kind == elf::PT_GNU_PROPERTY {
            let start = segment.offset.get();
            parts.push(start..start.saturating_add(segment.file_size.get()));
        }
    }
    let (table, header_size) = match elf.value(elf::DT_GNU_HASH) {
        Some(address) => (Some(address), 16),
        None => (elf.value(elf::DT_HASH), 8),
    };
    if let Some((start, _)) = table.and_then(|address| elf.locate(address)) {
        parts.push(start..start + header_size);
    }
    parts
}

/// The new segment, as it grows.
struct Head {
    bytes: Vec<u8>,
    address: u64,
    old_strings: u64,
}

impl Head {
    /// Leaves room for the headers at its start.
    fn new(elf: &Elf, headers_size: usize) -> Self {
        Self {
            bytes: vec![0; headers_size],
            address: elf
                .loads()
                .last()
                .map_or(0, |load| page_ceiling(load.memory_end())),
            old_strings: elf.value(elf::DT_STRTAB).unwrap_or(0),
        }
    }

    /// Describes a part of the head.
    fn segment(&self, kind: u32, offset: u64, size: usize) -> Segment {
        Segment::new(
            kind,
            PF_R | PF_W,
            offset,
            self.address + offset,
            size as u64,
        )
    }

    /// Returns the address.
    fn append(&mut self, bytes: &[u8]) -> u64 {
        let offset = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(offset, 0);
        self.bytes.extend(bytes);
        self.address + offset as u64
    }

    /// Returns the offset from the old string table.
    fn string(&mut self, text: &[u8]) -> u64 {
        let address = self.append(text);
        self.bytes.push(0);
        address.wrapping_sub(self.old_strings)
    }

    /// The same, as version records hold it.
    fn short_string(&mut self, text: &[u8]) -> U32 {
        (self.string(text) as u32).into()
    }

    fn dynamic(&mut self, elf: &Elf, links: &Links) -> Vec<Dynamic> {
        let mut entries = Vec::new();
        let mut add_text = |tag, text: Option<&[u8]>| {
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                entries.push(Dynamic::new(tag, self.string(text)));
            }
        };
        add_text(elf::DT_NEEDED, links.first);
        for &name in &links.needed {
            add_text(elf::DT_NEEDED, name);
        }
        add_text(elf::DT_NEEDED, Some(links.last));
        add_text(elf::DT_SONAME, elf.text(elf::DT_SONAME).or(links.alias));
        add_text(DT_ALIAS, links.alias);
        add_text(DT_BUNDLE_PATH, Some(links.bundle_path));
        let has_runpath = elf.value(elf::DT_RUNPATH).is_some();
        add_text(
            if has_runpath {
                elf::DT_RUNPATH
            } else {
                elf::DT_RPATH
            },
            Some(links.host_path),
        );
        for tag in [elf::DT_FILTER, elf::DT_AUXILIARY] {
            for name in elf.values(tag) {
                add_text(tag, Some(elf.string(name)));
            }
        }

        let needs = self.needs(elf, links);
        let definitions = self.definitions(elf);
        for (tag, table) in [(elf::DT_VERNEED, needs), (elf::DT_VERDEF, definitions)] {
            if !table.is_empty() {
                entries.push(Dynamic::new(tag, self.append(&table)));
            }
        }
        entries.extend(
            elf.dynamic
                .iter()
                .filter(|entry| !REWRITTEN.contains(&entry.tag.get())),
        );
        entries.push(Dynamic::new(elf::DT_NULL, 0));
        entries
    }

    /// A copy of the version needs, which names each library as the dynamic section now does.
    fn needs(&mut self, elf: &Elf, links: &Links) -> Vec<u8> {
        let mut needs = Vec::new();
        for (mut need, versions) in elf.needs() {
            let versions: Vec<NeededVersion> = versions.collect();
            if let Some(file) = links.renamed(elf, elf.string(need.file.get().into()))
                && !versions.is_empty()
            {
                need.file = self.short_string(file);
                needs.push((need, versions));
            }
        }
        let mut table = Vec::new();
        for (place, (need, versions)) in needs.iter().enumerate() {
            let first = (size_of::<Need>() as u32).into();
            let next = distance(
                place,
                needs.len(),
                size_of::<Need>() + versions.as_bytes().len(),
            );
            table.extend(
                Need {
                    first,
                    next,
                    ..*need
                }
                .as_bytes(),
            );
            for (place, version) in versions.iter().enumerate() {
                let name = self.short_string(elf.string(version.name.get().into()));
                let next = distance(place, versions.len(), size_of::<NeededVersion>());
                table.extend(
                    NeededVersion {
                        name,
                        next,
                        ..*version
                    }
                    .as_bytes(),
                );
            }
        }
        table
    }

    /// A copy of the version definitions, each with only its own name.
    fn definitions(&mut self, elf: &Elf) -> Vec<u8> {
        let count = elf.definitions().count();
        let mut table = Vec::new();
        for (place, (definition, name)) in elf.definitions().enumerate() {
            let first = (size_of::<Definition>() as u32).into();
            let next = distance(
                place,
                count,
                size_of::<Definition>() + size_of::<DefinitionName>(),
            );
            table.extend(
                Definition {
                    count: 1.into(),
                    first,
                    next,
                    ..definition
                }
                .as_bytes(),
            );
            table.extend(
                DefinitionName {
                    name: self.short_string(name),
                    next: 0.into(),
                }
                .as_bytes(),
            );
        }
        table
    }
}

/// The link from one record of a list to the next: its size, or zero for the last.
fn distance(place: usize, count: usize, size: usize) -> U32 {
    if place + 1 == count {
        U32::ZERO
    } else {
        (size as u32).into()
    }
}
