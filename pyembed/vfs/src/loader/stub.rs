//! The file that `ld.so` opens in place of a library.
//!
//! It starts with one new segment, mapped above the library's own, that holds all that `ld.so` reads before it
//! relocates: headers, dynamic section, version records and strings. The library's bytes follow at their usual
//! offsets plus a shift, either in full or as a hole. New strings are reached from the old table by large offsets.

use pyembed_format::PAGE_SIZE;
use pyembed_format::elf::{
    self, Definition, DefinitionName, Dynamic, Elf, FileHeader, Need, NeededVersion, PF_R, PF_W,
    Segment, page_ceiling,
};
use zerocopy::{FromZeros, IntoBytes};

use crate::limits::RaisedLimit;
use crate::system::{Fd, Result};

/// Tags of our own, which `ld.so` ignores: the name a library was found by, and its search path in the bundle.
pub(super) const DT_ALIAS: u64 = 0x6070_7961;
pub(super) const DT_BUNDLE_PATH: u64 = 0x6070_7962;

const HASH_HEADER_SIZE: u64 = 16;

/// What a stub says about other libraries.
#[derive(Default)]
pub struct Links<'a> {
    pub first: Option<&'a [u8]>,
    /// What stands for each of the library's `DT_NEEDED` entries, if anything.
    pub needed: Vec<Option<&'a [u8]>>,
    pub last: &'a [u8],
    pub alias: Option<&'a [u8]>,
    pub bundle_path: &'a [u8],
    pub host_path: &'a [u8],
}

pub struct Stub<'a> {
    elf: Elf<'a>,
    head: Vec<u8>,
    shift: u64,
    /// The offsets and lengths of the parts of the library to copy.
    copied: Vec<(u64, u64)>,
}

pub(super) fn file_header(segment_count: usize) -> FileHeader {
    let mut header = FileHeader::new_zeroed();
    header.ident[..7].copy_from_slice(&[elf::MAGIC, &[1]].concat());
    header.kind = elf::ET_DYN.into();
    header.machine = elf::MACHINE.into();
    header.version = 1.into();
    header.header_size = (size_of::<FileHeader>() as u16).into();
    header.segments_offset = (size_of::<FileHeader>() as u64).into();
    header.segment_size = (size_of::<Segment>() as u16).into();
    header.segment_count = (segment_count as u16).into();
    header
}

/// The new segment, as it grows.
struct Head {
    bytes: Vec<u8>,
    address: u64,
    old_strings: u64,
}

impl Head {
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

    /// Copies the version needs, naming each library as the dynamic section now does.
    fn needs(&mut self, elf: &Elf, links: &Links) -> Option<u64> {
        let renamed = |name| {
            elf.needed()
                .zip(&links.needed)
                .find(|(old, _)| *old == name)
                .map_or(Some(name), |(_, new)| *new)
        };
        let needs = elf.needs().filter_map(|(need, versions)| {
            let versions: Vec<_> = versions.collect();
            Some((need, renamed(elf.string(need.file.get().into()))?, versions))
                .filter(|need| !need.2.is_empty())
        });
        let needs: Vec<_> = needs.collect();
        let mut table = Vec::new();
        for (number, (need, file, versions)) in needs.iter().enumerate() {
            let size = size_of::<Need>() + versions.len() * size_of::<NeededVersion>();
            let (file, first) = (
                (self.string(file) as u32).into(),
                (size_of::<Need>() as u32).into(),
            );
            table.extend(
                Need {
                    file,
                    first,
                    next: distance(number, needs.len(), size),
                    ..*need
                }
                .as_bytes(),
            );
            for (number, version) in versions.iter().enumerate() {
                let name = (self.string(elf.string(version.name.get().into())) as u32).into();
                let next = distance(number, versions.len(), size_of::<NeededVersion>());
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
        (!table.is_empty()).then(|| self.append(&table))
    }

    fn definitions(&mut self, elf: &Elf) -> Option<u64> {
        let count = elf.definitions().count();
        let mut table = Vec::new();
        for (number, (definition, name)) in elf.definitions().enumerate() {
            let next = distance(
                number,
                count,
                size_of::<Definition>() + size_of::<DefinitionName>(),
            );
            let first = (size_of::<Definition>() as u32).into();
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
                    name: (self.string(name) as u32).into(),
                    next: 0.into(),
                }
                .as_bytes(),
            );
        }
        (!table.is_empty()).then(|| self.append(&table))
    }

    fn dynamic(&mut self, elf: &Elf, links: &Links) -> Vec<Dynamic> {
        let path_tag = if elf.value(elf::DT_RUNPATH).is_some() {
            elf::DT_RUNPATH
        } else {
            elf::DT_RPATH
        };
        let needed = links
            .first
            .into_iter()
            .chain(links.needed.iter().flatten().copied())
            .chain([links.last]);
        let others = [
            (elf::DT_SONAME, elf.text(elf::DT_SONAME).or(links.alias)),
            (DT_ALIAS, links.alias),
            (DT_BUNDLE_PATH, Some(links.bundle_path)),
            (path_tag, Some(links.host_path)),
        ];
        let texts = needed
            .map(|name| (elf::DT_NEEDED, Some(name)))
            .chain(others);
        let texts =
            texts.filter_map(|(tag, text)| Some((tag, text.filter(|text| !text.is_empty())?)));
        let mut entries: Vec<_> = texts
            .map(|(tag, text)| Dynamic::new(tag, self.string(text)))
            .collect();
        for tag in [elf::DT_FILTER, elf::DT_AUXILIARY] {
            entries.extend(
                elf.values(tag)
                    .map(|name| Dynamic::new(tag, self.string(elf.string(name)))),
            );
        }
        entries.extend(
            self.needs(elf, links)
                .map(|address| Dynamic::new(elf::DT_VERNEED, address)),
        );
        entries.extend(
            self.definitions(elf)
                .map(|address| Dynamic::new(elf::DT_VERDEF, address)),
        );

        let rewritten = [
            elf::DT_NEEDED,
            elf::DT_RPATH,
            elf::DT_RUNPATH,
            elf::DT_VERNEED,
            elf::DT_VERDEF,
            elf::DT_FILTER,
            elf::DT_AUXILIARY,
        ];
        let is_kept =
            |tag: u64| !rewritten.contains(&tag) && others.iter().all(|other| other.0 != tag);
        entries.extend(elf.dynamic.iter().filter(|entry| is_kept(entry.tag.get())));
        entries.push(Dynamic::new(elf::DT_NULL, 0));
        entries
    }
}

/// The link from one record of a list to the next.
fn distance(number: usize, count: usize, size: usize) -> zerocopy::little_endian::U32 {
    (if number + 1 == count { 0 } else { size as u32 }).into()
}

impl<'a> Stub<'a> {
    /// With `in_place`, the library's segments are left as holes.
    pub fn new(elf: &Elf<'a>, links: &Links, in_place: bool) -> Self {
        let kept = || {
            elf.segments
                .iter()
                .filter(|segment| ![elf::PT_PHDR, elf::PT_DYNAMIC].contains(&segment.kind.get()))
        };
        let count = kept().count() + 3;
        let table = size_of::<FileHeader>() as u64
            ..(size_of::<FileHeader>() + count * size_of::<Segment>()) as u64;
        let address = elf
            .loads()
            .last()
            .map_or(0, |load| page_ceiling(load.memory_end()));
        let old_strings = elf.value(elf::DT_STRTAB).unwrap_or(0);
        let mut head = Head {
            bytes: vec![0; table.end as usize],
            address,
            old_strings,
        };
        let dynamic = head.dynamic(elf, links);
        let dynamic_address = head.append(dynamic.as_bytes());
        // `ld.so` insists that a segment's offset and address agree, up to its alignment.
        let alignment = elf.loads().map(kept_alignment).fold(PAGE_SIZE, u64::max);
        let shift = (head.bytes.len() as u64).next_multiple_of(alignment);

        let new = |kind, offset: u64, size: u64| {
            Segment::new(kind, PF_R | PF_W, offset, address + offset, size)
        };
        let mut segments = vec![new(elf::PT_PHDR, table.start, table.end - table.start)];
        for mut segment in kept().copied() {
            if segment.kind == elf::PT_LOAD {
                segment.alignment = kept_alignment(&segment).into();
            }
            segment.offset = segment.offset.get().wrapping_add(shift).into();
            if in_place && segment.kind == elf::PT_LOAD && segment.memory_size > segment.file_size {
                // Spares `ld.so` zeroing the end of a page that is about to be replaced.
                segment.file_size =
                    (page_ceiling(segment.data_end()) - segment.address.get()).into();
                segment.memory_size = segment.memory_size.max(segment.file_size);
            }
            segments.push(segment);
        }
        segments.push(new(elf::PT_LOAD, 0, head.bytes.len() as u64));
        segments.push(new(
            elf::PT_DYNAMIC,
            dynamic_address - address,
            size_of_val(&dynamic[..]) as u64,
        ));
        let header = FileHeader {
            ident: elf.header.ident,
            flags: elf.header.flags,
            ..file_header(count)
        };
        head.bytes[..table.end as usize]
            .copy_from_slice(&[header.as_bytes(), segments.as_bytes()].concat());

        let copied = if in_place {
            read_before_relocation(elf)
        } else {
            vec![(0, elf.loaded_length())]
        };
        Self {
            elf: *elf,
            head: head.bytes,
            shift,
            copied,
        }
    }

    /// Where in the file the library's own bytes go.
    pub(super) fn body(&self) -> std::ops::Range<u64> {
        self.shift..self.shift + page_ceiling(self.elf.loaded_length())
    }

    pub(super) fn write(&self, file: &Fd) -> Result<()> {
        let _limit = RaisedLimit::file_size(self.body().end);
        file.set_length(self.body().end)?;
        file.write_at(&self.head, 0)?;
        for &(offset, length) in &self.copied {
            let bytes = self.elf.bytes.get(offset as usize..).unwrap_or_default();
            file.write_at(
                bytes.get(..length as usize).unwrap_or(bytes),
                self.shift.saturating_add(offset),
            )?;
        }
        Ok(())
    }
}

/// The segment's alignment, unless no linker would have asked for that.
fn kept_alignment(load: &Segment) -> u64 {
    const LARGEST: u64 = 1 << 30;
    let alignment = load.alignment.get();
    let is_sound = alignment.is_power_of_two()
        && (PAGE_SIZE..=LARGEST).contains(&alignment)
        && load.offset.get() % alignment == load.address.get() % alignment;
    if is_sound { alignment } else { PAGE_SIZE }
}

/// The notes and the header of the hash table. The table itself stays zero, so that no symbol is found too early.
fn read_before_relocation(elf: &Elf) -> Vec<(u64, u64)> {
    let hash = match elf.value(elf::DT_GNU_HASH) {
        Some(address) => elf
            .locate(address)
            .map(|(offset, _)| (offset, HASH_HEADER_SIZE)),
        None => elf
            .value(elf::DT_HASH)
            .and_then(|address| elf.locate(address))
            .map(|(offset, _)| (offset, HASH_HEADER_SIZE / 2)),
    };
    let notes = elf
        .segments
        .iter()
        .filter(|segment| [elf::PT_NOTE, elf::PT_GNU_PROPERTY].contains(&segment.kind.get()));
    notes
        .map(|note| (note.offset.get(), note.file_size.get()))
        .chain(hash)
        .collect()
}
