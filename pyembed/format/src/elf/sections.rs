//! Reads sections and symbols. Only debuggers and profilers go by them, so a file may lack them.

use core::ffi::CStr;

use object::elf::SHN_LORESERVE;
use zerocopy::FromBytes;

use super::file::Elf;
use super::structures::*;
use crate::layout::slice;

/// The section headers of one file.
#[derive(Clone, Copy)]
pub struct Sections<'a> {
    bytes: &'a [u8],
    pub headers: &'a [Section],
    /// The section that holds the names of all.
    pub names: &'a Section,
}

/// A symbol table with its strings.
#[derive(Clone, Copy)]
pub struct Symbols<'a> {
    pub records: &'a [Symbol],
    names: &'a [u8],
}

impl<'a> Sections<'a> {
    /// `None` if the file has no section headers, or they lie outside it.
    pub fn of(elf: &Elf<'a>) -> Option<Self> {
        let length = u64::from(elf.header.section_count.get()) * size_of::<Section>() as u64;
        let table = slice(elf.bytes, elf.header.sections_offset.get(), length)?;
        let headers = <[Section]>::ref_from_bytes(table).ok()?;
        Some(Self {
            bytes: elf.bytes,
            headers,
            names: headers.get(usize::from(elf.header.section_names.get()))?,
        })
    }

    pub fn contents(&self, section: &Section) -> Option<&'a [u8]> {
        slice(self.bytes, section.offset.get(), section.size.get())
    }

    pub fn name(&self, section: &Section) -> &'a [u8] {
        string_at(self.contents(self.names), section.name.get())
    }

    pub fn of_kind(&self, kind: u32) -> Option<&'a Section> {
        self.headers.iter().find(|section| section.kind == kind)
    }

    /// The headers up to that of the last section that is loaded.
    pub fn up_to_last_loaded(&self) -> &'a [Section] {
        let last = self.headers.iter().rposition(Section::is_loaded);
        &self.headers[..last.map_or(0, |last| last + 1)]
    }

    /// The number of the largest section of code.
    pub fn main_code(&self) -> Option<usize> {
        let code = (0..self.headers.len()).filter(|&number| self.headers[number].is_code());
        code.max_by_key(|&number| self.headers[number].size.get())
    }

    /// The fullest symbol table, and the section of its strings.
    pub fn symbol_sections(&self) -> Option<(&'a Section, &'a Section)> {
        let table = self.of_kind(SHT_SYMTAB).or(self.of_kind(SHT_DYNSYM))?;
        Some((table, self.headers.get(table.link.get() as usize)?))
    }

    /// The symbols in [`Self::symbol_sections`].
    pub fn symbols(&self) -> Option<Symbols<'a>> {
        let (table, strings) = self.symbol_sections()?;
        Some(Symbols {
            records: <[Symbol]>::ref_from_bytes(self.contents(table)?).ok()?,
            names: self.contents(strings)?,
        })
    }
}

impl<'a> Symbols<'a> {
    pub fn name(&self, symbol: &Symbol) -> &'a [u8] {
        string_at(Some(self.names), symbol.name.get())
    }

    /// The file's own definition of `name`.
    pub fn find(&self, name: &[u8]) -> Option<&'a Symbol> {
        self.records
            .iter()
            .find(|symbol| symbol.is_defined() && self.name(symbol) == name)
    }
}

/// Empty if the offset is wrong or the string has no end.
fn string_at(table: Option<&[u8]>, offset: u32) -> &[u8] {
    let rest = table.and_then(|table| table.get(offset as usize..));
    CStr::from_bytes_until_nul(rest.unwrap_or_default()).map_or(&[], CStr::to_bytes)
}

impl Section {
    pub fn is_loaded(&self) -> bool {
        self.flags.get() & SHF_ALLOC != 0
    }

    pub fn is_code(&self) -> bool {
        self.is_loaded() && self.flags.get() & SHF_EXECINSTR != 0
    }

    /// The address at which it ends.
    pub fn end(&self) -> u64 {
        self.address.get().wrapping_add(self.size.get())
    }
}

impl Symbol {
    pub fn kind(&self) -> u8 {
        self.info & 0xf
    }

    pub fn is_local(&self) -> bool {
        self.info >> 4 == STB_LOCAL
    }

    /// Whether it lies in a section of this file.
    pub fn is_defined(&self) -> bool {
        (1..SHN_LORESERVE).contains(&self.section.get())
    }

    /// Whether it names some code of this file.
    pub fn is_function(&self) -> bool {
        self.is_defined() && self.size != 0 && matches!(self.kind(), STT_FUNC | STT_GNU_IFUNC)
    }
}
