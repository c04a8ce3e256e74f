//! ELF files as `ld.so` sees them: through program headers alone, since sections may be missing or wrong.
//!
//! The launcher and the library loader build new tables out of these structures, without an allocator.

#![allow(missing_docs)]

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::PAGE_SIZE;
use crate::layout::slice;

/// The start of a 64-bit little-endian ELF file.
pub const MAGIC: &[u8] = b"\x7fELF\x02\x01";

/// Takes constants from `object`, as plain numbers of the width that their fields have here.
macro_rules! constants {
    ($($type:ty: $($name:ident)+;)*) => {
        $($(pub const $name: $type = object::elf::$name.0 as $type;)+)*
    };
}

constants! {
    u16: EM_X86_64 ET_EXEC ET_DYN VER_FLG_WEAK;
    u32: PF_X PF_W PF_R;
    u32: PT_LOAD PT_DYNAMIC PT_INTERP PT_NOTE PT_PHDR PT_GNU_STACK PT_GNU_PROPERTY;
    u64: DT_NULL DT_NEEDED DT_SONAME DT_RPATH DT_RUNPATH DT_FILTER DT_AUXILIARY DT_FLAGS DF_TEXTREL;
    u64: DT_HASH DT_GNU_HASH DT_STRTAB DT_STRSZ DT_SYMTAB DT_VERDEF DT_VERNEED;
    u64: DT_RELA DT_RELASZ DT_RELAENT DT_RELR DT_TEXTREL R_X86_64_64;
}

#[cfg(target_arch = "x86_64")]
pub const MACHINE: u16 = EM_X86_64;

/// Added by the launcher to the interpreter's program headers, to tell the runtime where the bundle is.
pub const PT_BUNDLE: u32 = 0x6070_7962;

/// No address of a real program is this high. Staying below it keeps all sums of addresses from overflowing.
const ADDRESS_LIMIT: u64 = 1 << 47;

macro_rules! structures {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
        #[repr(C)]
        pub struct $name { $(pub $field: $type),* }
    )*};
}

structures! {
    FileHeader {
        ident: [u8; 16], kind: U16, machine: U16, version: U32, entry: U64, segments_offset: U64,
        sections_offset: U64, flags: U32, header_size: U16, segment_size: U16, segment_count: U16,
        section_size: U16, section_count: U16, section_names: U16,
    }
    /// A program header.
    Segment {
        kind: U32, flags: U32, offset: U64, address: U64, physical_address: U64, file_size: U64, memory_size: U64,
        alignment: U64,
    }
    Section {
        name: U32, kind: U32, flags: U64, address: U64, offset: U64, size: U64, link: U32, info: U32,
        alignment: U64, entry_size: U64,
    }
    Dynamic { tag: U64, value: U64 }
    Relocation { address: U64, info: U64, addend: U64 }
    /// `Verneed`: the versions needed of one library.
    Need { revision: U16, count: U16, file: U32, first: U32, next: U32 }
    /// `Vernaux`: one such version.
    NeededVersion { hash: U32, flags: U16, index: U16, name: U32, next: U32 }
    /// `Verdef`: one version that the file defines.
    Definition { revision: U16, flags: U16, index: U16, count: U16, hash: U32, first: U32, next: U32 }
    /// `Verdaux`: its name.
    DefinitionName { name: U32, next: U32 }
}

impl Segment {
    /// A segment of the same size in the file and in memory.
    pub fn new(kind: u32, flags: u32, offset: u64, address: u64, size: u64) -> Self {
        Self {
            kind: kind.into(),
            flags: flags.into(),
            offset: offset.into(),
            address: address.into(),
            physical_address: address.into(),
            file_size: size.into(),
            memory_size: size.into(),
            alignment: if kind == PT_LOAD { PAGE_SIZE } else { 8 }.into(),
        }
    }

    /// The `PROT_*` bits to map it with.
    pub fn protection(&self) -> u32 {
        let flags = self.flags.get();
        (flags & PF_R) >> 2 | flags & PF_W | (flags & PF_X) << 2
    }

    /// The address at which the part that comes from the file ends.
    pub fn data_end(&self) -> u64 {
        self.address.get().wrapping_add(self.file_size.get())
    }

    pub fn memory_end(&self) -> u64 {
        self.address.get().wrapping_add(self.memory_size.get())
    }
}

impl Dynamic {
    pub fn new(tag: u64, value: u64) -> Self {
        Self {
            tag: tag.into(),
            value: value.into(),
        }
    }
}

pub const fn page_floor(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

pub const fn page_ceiling(address: u64) -> u64 {
    page_floor(address.wrapping_add(PAGE_SIZE - 1))
}

/// An executable or shared library for this CPU whose loadable segments lie within its bytes.
#[derive(Clone, Copy)]
pub struct Elf<'a> {
    pub bytes: &'a [u8],
    pub header: &'a FileHeader,
    pub segments: &'a [Segment],
    /// The dynamic section without its terminator; empty in a static program.
    pub dynamic: &'a [Dynamic],
    strings: &'a [u8],
}

impl<'a> Elf<'a> {
    /// Reads the file header alone. The program headers may be anywhere: BOLT and patchelf move them to the end.
    pub fn file_header(bytes: &'a [u8]) -> Result<&'a FileHeader, &'static str> {
        let (header, _) = FileHeader::ref_from_prefix(bytes).map_err(|_| "file too short")?;
        if !bytes.starts_with(b"\x7fELF") {
            return Err("invalid ELF header");
        }
        if !bytes.starts_with(MAGIC) || header.machine != MACHINE {
            return Err("ELF file is for another CPU");
        }
        if header.segment_size.get() as usize != size_of::<Segment>() {
            return Err("invalid ELF header");
        }
        Ok(header)
    }

    /// Reads only the headers, for a caller that has just the start of a file that no tool has rearranged.
    pub fn headers(bytes: &'a [u8]) -> Result<(&'a FileHeader, &'a [Segment]), &'static str> {
        let header = Self::file_header(bytes)?;
        let length = u64::from(header.segment_count.get()) * size_of::<Segment>() as u64;
        let table = slice(bytes, header.segments_offset.get(), length);
        let segments = table.and_then(|table| <[Segment]>::ref_from_bytes(table).ok());
        Ok((
            header,
            segments.ok_or("program headers lie outside the file")?,
        ))
    }

    /// Fails with words like those of `ld.so`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, &'static str> {
        let (header, segments) = Self::headers(bytes)?;
        let mut elf = Self {
            bytes,
            header,
            segments,
            dynamic: &[],
            strings: &[],
        };
        elf.check_loads()?;
        if let Some(segment) = elf.segment(PT_DYNAMIC) {
            let table = elf
                .at(segment.address.get())
                .ok_or("dynamic section lies outside the file")?;
            let table = <[Dynamic]>::ref_from_prefix(table).map_or(&[][..], |(table, _)| table);
            elf.dynamic = table
                .split(|entry| entry.tag == DT_NULL)
                .next()
                .unwrap_or_default();
            elf.strings = elf.string_table().unwrap_or_default();
        }
        if elf.needed().any(<[u8]>::is_empty) {
            return Err("a needed library has no name");
        }
        Ok(elf)
    }

    fn check_loads(&self) -> Result<(), &'static str> {
        let mut previous_end = None;
        for load in self.loads() {
            let (offset, address) = (load.offset.get(), load.address.get());
            // A segment that is all zeros reads nothing, and `strip` may leave its offset past the end.
            let is_in_file =
                load.file_size == 0 || slice(self.bytes, offset, load.file_size.get()).is_some();
            let fits = is_in_file
                && load.file_size <= load.memory_size
                && address.max(load.memory_size.get()).max(offset) < ADDRESS_LIMIT;
            if !fits || offset % PAGE_SIZE != address % PAGE_SIZE || previous_end > Some(address) {
                return Err("ELF load command is out of bounds or misaligned");
            }
            previous_end = Some(load.memory_end());
        }
        match previous_end {
            Some(_) => Ok(()),
            None => Err("object file has no loadable segments"),
        }
    }

    /// The table runs on from its file offset for `DT_STRSZ` bytes, whatever segments those are in.
    /// `ld.so` never reads that size, so where it is missing or wrong, what is mapped there counts.
    fn string_table(&self) -> Option<&'a [u8]> {
        let (offset, mapped) = self.locate(self.value(DT_STRTAB)?)?;
        let stated = self.value(DT_STRSZ).unwrap_or(0);
        slice(self.bytes, offset, stated.max(mapped)).or_else(|| slice(self.bytes, offset, mapped))
    }

    pub fn loads(&self) -> impl Iterator<Item = &'a Segment> + use<'a> {
        self.segments
            .iter()
            .filter(|segment| segment.kind == PT_LOAD)
    }

    pub fn segment(&self, kind: u32) -> Option<&'a Segment> {
        self.segments.iter().find(|segment| segment.kind == kind)
    }

    /// The length of the part of the file that is needed to run it.
    pub fn loaded_length(&self) -> u64 {
        let headers_end = self.header.segments_offset.get() + size_of_val(self.segments) as u64;
        let end = self
            .loads()
            .map(|load| load.offset.get() + load.file_size.get())
            .fold(headers_end, u64::max);
        end.min(self.bytes.len() as u64)
    }

    /// The file offset of an address, and how many bytes follow it both in the file and in memory.
    ///
    /// That may be more than one segment: patchelf grows a fixed-address program downwards, and lays its tables
    /// out across the old start.
    pub fn locate(&self, address: u64) -> Option<(u64, u64)> {
        let mut loads = self
            .loads()
            .skip_while(|load| !(load.address.get()..load.data_end()).contains(&address));
        let first = loads.next()?;
        let displacement = |load: &Segment| load.address.get().wrapping_sub(load.offset.get());
        let mut last = first;
        for next in loads {
            let touches = last.file_size == last.memory_size
                && next.address.get() <= page_ceiling(last.data_end());
            if !touches || next.file_size == 0 || displacement(next) != displacement(first) {
                break;
            }
            last = next;
        }
        Some((
            address.wrapping_sub(displacement(first)),
            last.data_end() - address,
        ))
    }

    /// The bytes from an address on, as far as [`Self::locate`] says.
    pub fn at(&self, address: u64) -> Option<&'a [u8]> {
        self.locate(address)
            .and_then(|(offset, length)| slice(self.bytes, offset, length))
    }

    pub fn values(&self, tag: u64) -> impl Iterator<Item = u64> + use<'a> {
        self.dynamic
            .iter()
            .filter(move |entry| entry.tag == tag)
            .map(|entry| entry.value.get())
    }

    /// Of a repeated tag, `ld.so` takes the last.
    pub fn value(&self, tag: u64) -> Option<u64> {
        self.values(tag).last()
    }

    /// A string of the dynamic string table; empty if the offset is wrong or the string has no end.
    pub fn string(&self, offset: u64) -> &'a [u8] {
        let rest = self.strings.get(offset as usize..).unwrap_or_default();
        core::ffi::CStr::from_bytes_until_nul(rest).map_or(&[], core::ffi::CStr::to_bytes)
    }

    pub fn text(&self, tag: u64) -> Option<&'a [u8]> {
        self.value(tag).map(|offset| self.string(offset))
    }

    pub fn needed(self) -> impl Iterator<Item = &'a [u8]> {
        self.values(DT_NEEDED)
            .map(move |offset| self.string(offset))
    }

    /// The directories in which the file asks for its libraries to be looked up.
    pub fn search_path(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let path = self
            .text(DT_RUNPATH)
            .or(self.text(DT_RPATH))
            .unwrap_or_default();
        path.split(|&byte| byte == b':')
            .filter(|directory| !directory.is_empty())
    }

    /// The program that loads this executable.
    pub fn interpreter(&self) -> Option<&'a [u8]> {
        let segment = self.segment(PT_INTERP)?;
        slice(self.bytes, segment.offset.get(), segment.file_size.get())?
            .split(|&byte| byte == 0)
            .next()
    }

    /// Each library of which certain versions are needed, with those versions.
    pub fn needs(
        &self,
    ) -> impl Iterator<Item = (Need, impl Iterator<Item = NeededVersion> + use<'a>)> + use<'a> {
        let table = self.value(DT_VERNEED).and_then(|address| self.at(address));
        chain(table, |need: &Need| need.next).map(|(need, rest)| {
            let versions = chain(
                rest.get(need.first.get() as usize..),
                |version: &NeededVersion| version.next,
            );
            (need, versions.map(|(version, _)| version))
        })
    }

    /// Each version that the file defines, with its name.
    pub fn definitions(self) -> impl Iterator<Item = (Definition, &'a [u8])> {
        let table = self.value(DT_VERDEF).and_then(|address| self.at(address));
        chain(table, |definition: &Definition| definition.next).filter_map(
            move |(definition, rest)| {
                let (name, _) =
                    DefinitionName::read_from_prefix(rest.get(definition.first.get() as usize..)?)
                        .ok()?;
                Some((definition, self.string(name.name.get().into())))
            },
        )
    }
}

/// Follows a list in which each record gives the distance to the next. Yields each with the bytes from its start.
fn chain<T: FromBytes>(
    mut rest: Option<&[u8]>,
    next: fn(&T) -> U32,
) -> impl Iterator<Item = (T, &[u8])> {
    let records = core::iter::from_fn(move || {
        let bytes = rest?;
        let (record, _) = T::read_from_prefix(bytes).ok()?;
        let distance = next(&record).get() as usize;
        rest = bytes.get(distance..).filter(|_| distance >= size_of::<T>());
        Some((record, bytes))
    });
    // Version indexes have 15 bits, and real files stay far below that.
    records.take(1 << 10)
}

/// If `path` starts with `$ORIGIN`, the rest of it.
pub fn strip_origin(path: &[u8]) -> Option<&[u8]> {
    match path.strip_prefix(b"$ORIGIN") {
        Some([next, ..]) if next.is_ascii_alphanumeric() || *next == b'_' => None,
        Some(rest) => Some(rest),
        None => path.strip_prefix(b"${ORIGIN}"),
    }
}

/// Whether every glibc provides a library of this name. Such a library is never bundled.
pub fn is_part_of_glibc(name: &[u8]) -> bool {
    const NAMES: [&[u8]; 12] = [
        b"libc.so.6",
        b"libm.so.6",
        b"libdl.so.2",
        b"libpthread.so.0",
        b"librt.so.1",
        b"libutil.so.1",
        b"libresolv.so.2",
        b"libnsl.so.1",
        b"libanl.so.1",
        b"libmvec.so.1",
        b"libthread_db.so.1",
        b"libBrokenLocale.so.1",
    ];
    NAMES.contains(&name) || name.starts_with(b"ld-linux")
}
