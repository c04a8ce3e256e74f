//! Makes the runtime's own file into a shared library for a host, with a bundle as its last segment.

mod exports;

use anyhow::{Context as _, Result};
use pyembed_format::elf::library::{NOTE_SECTION, Note};
use pyembed_format::elf::{self, Elf, Machine, Section, Sections, Segment};
use zerocopy::{FromZeros, IntoBytes};

use self::exports::{Exports, Table};
use super::symbols::Tables;
use crate::platform::interface::Enclosure;

/// The user can do nothing about the details.
const DAMAGED: &str = "the runtime that this `packager` carries cannot be made into a library";

pub struct Library<'a> {
    elf: Elf<'a>,
    sections: Sections<'a>,
    exports: Exports<'a>,
}

impl<'a> Library<'a> {
    pub fn new(runtime: &'a [u8], machine: Machine) -> Result<Self> {
        let elf = Elf::parse_for(runtime, machine).ok().context(DAMAGED)?;
        let sections = Sections::of(&elf).context(DAMAGED)?;
        Ok(Self {
            elf,
            sections,
            exports: Exports::of(elf, &sections).context(DAMAGED)?,
        })
    }

    /// The contents of the bundle's file at `FUNCTIONS_PATH`.
    pub fn functions(&self) -> Result<Vec<u8>> {
        let functions = self.exports.functions().context(DAMAGED)?;
        Ok(functions.as_bytes().to_vec())
    }

    pub fn around(&self, soname: &[u8], bundle_length: u64) -> Result<Enclosure> {
        self.enclosure(soname, bundle_length).context(DAMAGED)
    }

    fn enclosure(&self, soname: &[u8], length: u64) -> Result<Enclosure> {
        let (elf, machine) = (&self.elf, self.elf.machine);
        let end = elf.loads().last().map_or(0, Segment::memory_end);
        let (offset, address) = (machine.ceiling(elf.loaded_length()), machine.ceiling(end));
        let bundle = Segment {
            alignment: machine.largest_page().into(),
            ..Segment::new(elf::PT_LOAD, elf::PF_R, offset, address, length)
        };

        let is_note = |section: &&Section| self.sections.name(section) == NOTE_SECTION;
        let note = self.sections.headers.iter().find(is_note);
        let note = note.context("it has no note")?.address.get();
        let mut filled = Note::EMPTY;
        filled.distance = (address - note).into();
        filled.length = length.into();
        let mut tables = self.exports.tables(soname)?;
        tables.push(Table {
            address: note,
            bytes: filled.as_bytes().to_vec(),
        });

        let mut head = elf.bytes[..elf.loaded_length() as usize].to_vec();
        head.resize(offset as usize, 0);
        let mut sections = self.sections.up_to_last_loaded().to_vec();
        for table in &tables {
            replace(&mut head, &mut sections, table)?;
        }
        let mut header = *elf.header;
        header.entry = self.exports.entry_point()?.into();
        let tail = self.section_headers(&sections, &bundle);
        let tail = tail.finish(offset + length, &mut header);
        let segments = self.segments(note, bundle)?;
        put(&mut head, header.segments_offset.get(), segments.as_bytes());
        put(&mut head, 0, header.as_bytes());
        Ok(Enclosure { head, tail })
    }

    /// The program headers, with the bundle's in place of that of the note at this address.
    fn segments(&self, note: u64, bundle: Segment) -> Result<Vec<Segment>> {
        let holds_note = |it: &Segment| {
            it.kind == elf::PT_NOTE && (it.address.get()..it.data_end()).contains(&note)
        };
        let mut segments = self.elf.segments.to_vec();
        let spare = segments.iter().position(holds_note);
        segments.remove(spare.context("its note has no header")?);
        let last_load = segments.iter().rposition(|it| it.kind == elf::PT_LOAD);
        segments.insert(last_load.map_or(0, |last| last + 1), bundle);
        Ok(segments)
    }

    /// The bundle gets a section, because `strip` discards what has none.
    fn section_headers(&self, sections: &[Section], bundle: &Segment) -> Tables {
        let mut tables = Tables::new();
        for section in sections {
            tables.add_section(self.sections.name(section), *section);
        }
        let section = Section {
            kind: elf::SHT_PROGBITS.into(),
            flags: elf::SHF_ALLOC.into(),
            address: bundle.address,
            offset: bundle.offset,
            size: bundle.file_size,
            alignment: bundle.alignment,
            ..Section::new_zeroed()
        };
        tables.add_section(b".bundle", section);
        tables
    }
}

/// Gives the section at the table's address the table as its contents.
fn replace(head: &mut [u8], sections: &mut [Section], table: &Table) -> Result<()> {
    let has_room = |section: &&mut Section| {
        section.address == table.address
            && section.kind != elf::SHT_NOBITS
            && section.size.get() >= table.bytes.len() as u64
    };
    let section = sections.iter_mut().find(has_room);
    let section = section.context("a table does not fit its section")?;
    let mut padded = table.bytes.clone();
    padded.resize(section.size.get() as usize, 0);
    put(head, section.offset.get(), &padded);
    section.size = (table.bytes.len() as u64).into();
    Ok(())
}

fn put(head: &mut [u8], offset: u64, bytes: &[u8]) {
    head[offset as usize..][..bytes.len()].copy_from_slice(bytes);
}
