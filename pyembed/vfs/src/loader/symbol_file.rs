//! Describes loaded code to gdb, as an ELF file in memory.
//!
//! gdb takes the addresses in such a file as they are. But in a relocatable object, symbols count
//! from the start of their section. So every section starts at the library's bias, and the
//! library's own symbol table serves unchanged. The file is nothing but headers: their offsets are
//! large, and lead up to the library's bytes in the bundle.

use pyembed_format::elf::{self, Elf, FileHeader, Section, Sections};
use zerocopy::{FromBytes, FromZeros};

pub struct SymbolFile<'a> {
    elf: Elf<'a>,
    sections: Sections<'a>,
}

impl<'a> SymbolFile<'a> {
    /// `None` for a library without section headers.
    pub fn of(elf: &Elf<'a>) -> Option<Self> {
        Some(Self {
            elf: *elf,
            sections: Sections::of(elf)?,
        })
    }

    /// The loaded sections keep their numbers, and their names follow them.
    fn section_count(&self) -> usize {
        self.sections.up_to_last_loaded().len() + 1
    }

    /// The memory that [`Self::write`] needs.
    pub fn size(&self) -> usize {
        size_of::<FileHeader>() + self.section_count() * size_of::<Section>()
    }

    /// Describes the library as loaded at `bias`, and returns the length of the whole file.
    /// `None` if `memory` lies above the library's bytes, or the library has no symbols.
    pub fn write(&self, memory: &mut [u8], bias: u64) -> Option<u64> {
        let distance = (self.elf.bytes.as_ptr() as u64).checked_sub(memory.as_ptr() as u64)?;
        let in_place = |section: &Section| Section {
            flags: 0.into(),
            address: 0.into(),
            offset: distance.wrapping_add(section.offset.get()).into(),
            ..*section
        };
        let count = self.section_count();
        let (header, rest) = FileHeader::mut_from_prefix(memory).ok()?;
        let (table, _) = <[Section]>::mut_from_prefix_with_elems(rest, count).ok()?;
        *header = FileHeader {
            kind: elf::ET_REL.into(),
            entry: 0.into(),
            segments_offset: 0.into(),
            segment_count: 0.into(),
            sections_offset: (size_of::<FileHeader>() as u64).into(),
            section_count: (count as u16).into(),
            section_names: (count as u16 - 1).into(),
            ..*self.elf.header
        };

        let (symbols, strings) = self.sections.symbol_sections()?;
        let strings_number = self.sections.of_kind(elf::SHT_DYNSYM)?.link;
        let main_code = self.sections.main_code()?;
        for (number, section) in self.sections.up_to_last_loaded().iter().enumerate() {
            // No symbol lies in the dynamic symbols or their strings, so those two are reused.
            table[number] = if section.kind == elf::SHT_DYNSYM {
                Section {
                    kind: elf::SHT_SYMTAB.into(),
                    link: strings_number,
                    ..in_place(symbols)
                }
            } else if number == strings_number.get() as usize {
                in_place(strings)
            } else if !section.is_loaded() {
                Section::new_zeroed()
            } else if self.sections.name(section) == b".eh_frame" {
                Section {
                    flags: elf::SHF_ALLOC.into(),
                    address: bias.wrapping_add(section.address.get()).into(),
                    ..in_place(section)
                }
            } else if number == main_code {
                at_bias(section, bias, section.end())
            } else {
                // gdb drops sections that overlap.
                at_bias(section, bias, 0)
            };
        }
        table[count - 1] = in_place(self.sections.names);
        Some(distance + self.elf.bytes.len() as u64)
    }
}

fn at_bias(section: &Section, bias: u64, size: u64) -> Section {
    const KEPT_FLAGS: u64 = elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_EXECINSTR;
    Section {
        name: section.name,
        kind: elf::SHT_NOBITS.into(),
        flags: (section.flags.get() & KEPT_FLAGS).into(),
        address: bias.into(),
        size: size.into(),
        ..Section::new_zeroed()
    }
}
