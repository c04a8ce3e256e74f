//! Reads the headers, the dynamic section and the version records of one file.

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::kernel::{page_ceiling, page_size};
use super::machine::Machine;
use super::structures::*;
use crate::layout::{PAGE_SIZE, slice};

/// No address of a real program is this high. Staying below it keeps all sums of addresses from
/// overflowing.
const ADDRESS_LIMIT: u64 = 1 << 47;

/// An executable or shared library whose loadable segments lie within its bytes.
#[derive(Clone, Copy)]
pub struct Elf<'a> {
    pub bytes: &'a [u8],
    pub machine: Machine,
    pub header: &'a FileHeader,
    pub segments: &'a [Segment],
    /// The dynamic section without its terminator; empty in a static program.
    pub dynamic: &'a [Dynamic],
    strings: &'a [u8],
}

impl<'a> Elf<'a> {
    /// Reads the file header alone. The program headers may be anywhere: BOLT and patchelf move
    /// them to the end.
    pub fn file_header(bytes: &'a [u8]) -> Result<&'a FileHeader, &'static str> {
        Self::file_header_for(bytes, Machine::NATIVE)
    }

    /// The same for a file that should be for `machine`, and not for this CPU.
    pub fn file_header_for(
        bytes: &'a [u8],
        machine: Machine,
    ) -> Result<&'a FileHeader, &'static str> {
        let (header, _) = FileHeader::ref_from_prefix(bytes).map_err(|_| "file too short")?;
        if !bytes.starts_with(b"\x7fELF") {
            return Err("invalid ELF header");
        }
        if !bytes.starts_with(MAGIC) || header.machine != machine.number() {
            return Err("ELF file is for another CPU");
        }
        if header.segment_size.get() as usize != size_of::<Segment>() {
            return Err("invalid ELF header");
        }
        Ok(header)
    }

    /// Reads only the headers, for a caller that has just the start of a file that no tool has
    /// rearranged.
    pub fn headers(bytes: &'a [u8]) -> Result<(&'a FileHeader, &'a [Segment]), &'static str> {
        let header = Self::file_header(bytes)?;
        Ok((header, Self::program_headers(bytes, header)?))
    }

    fn program_headers(
        bytes: &'a [u8],
        header: &FileHeader,
    ) -> Result<&'a [Segment], &'static str> {
        let length = u64::from(header.segment_count.get()) * size_of::<Segment>() as u64;
        let table = slice(bytes, header.segments_offset.get(), length);
        let segments = table.and_then(|table| <[Segment]>::ref_from_bytes(table).ok());
        segments.ok_or("program headers lie outside the file")
    }

    /// Reads a file for this CPU. Fails with words like those of `ld.so`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, &'static str> {
        Self::parse_for(bytes, Machine::NATIVE)
    }

    /// The same for a file that should be for `machine`.
    pub fn parse_for(bytes: &'a [u8], machine: Machine) -> Result<Self, &'static str> {
        let header = Self::file_header_for(bytes, machine)?;
        let mut elf = Self {
            bytes,
            machine,
            header,
            segments: Self::program_headers(bytes, header)?,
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
            // A segment that is all zeros reads nothing, and `strip` may leave its offset past the
            // end.
            let is_in_file =
                load.file_size == 0 || slice(self.bytes, offset, load.file_size.get()).is_some();
            let fits = is_in_file
                && load.file_size <= load.memory_size
                && address.max(load.memory_size.get()).max(offset) < ADDRESS_LIMIT;
            if !fits || offset % PAGE_SIZE != address % PAGE_SIZE || previous_end > Some(address) {
                return Err("ELF load command is out of bounds or misaligned");
            }
            if !load.suits_pages_of(page_size()) {
                return Err("ELF file is linked for smaller pages than this system has");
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
    /// That may be more than one segment: patchelf grows a fixed-address program downwards, and
    /// lays its tables out across the old start.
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

    pub fn has_text_relocations(&self) -> bool {
        self.value(DT_TEXTREL).is_some() || self.value(DT_FLAGS).unwrap_or(0) & DF_TEXTREL != 0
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

/// Follows a list in which each record gives the distance to the next. Yields each with the bytes
/// from its start.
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
