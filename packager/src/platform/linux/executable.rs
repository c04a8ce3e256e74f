//! Joins the launcher and a bundle into one ELF file.
//!
//! The bundle becomes the launcher's last section and segment, because `strip` discards data that
//! is only appended.

use std::fs::File;
use std::io::{Seek as _, SeekFrom, Write as _};

use anyhow::{Context as _, Result};
use pyembed_format::Bundle;
use pyembed_format::elf::{ET_DYN, Elf, FileHeader, Machine, PT_LOAD, Section, Sections, Segment};
use zerocopy::{FromBytes, IntoBytes};

use super::code_map::{self, Host};
use super::symbols::Tables;

/// The user can do nothing about the details.
const DAMAGED: &str = "the launcher that this `packager` carries is damaged";

pub fn parse_launcher(bytes: &[u8], machine: Machine) -> Result<Elf<'_>> {
    Elf::parse_for(bytes, machine).ok().context(DAMAGED)
}

/// The launcher up to its empty last segment, which it now says has `bundle_length` bytes.
pub fn launcher(launcher: &Elf, bundle_length: u64) -> Result<Vec<u8>> {
    cut_at_placeholder(launcher, bundle_length).context(DAMAGED)
}

fn cut_at_placeholder(elf: &Elf, length: u64) -> Option<Vec<u8>> {
    let is_load = |segment: &Segment| segment.kind == PT_LOAD;
    let number = elf.segments.iter().rposition(is_load)?;
    let start = elf.segments[number].offset.get() as usize;
    let mut bytes = elf.bytes.get(..start)?.to_vec();

    let table = bytes.get_mut(elf.header.segments_offset.get() as usize..)?;
    let (segments, _) = <[Segment]>::mut_from_prefix_with_elems(table, number + 1).ok()?;
    segments[number].file_size = length.into();
    segments[number].memory_size = length.into();
    Some(bytes)
}

/// Appends the symbols and the section headers to a file that holds the launcher and the bundle.
pub fn finish(launcher: &Elf, mut file: &File) -> Result<()> {
    // SAFETY: the file is this build's own, and is not written while it is mapped.
    let bytes = unsafe { memmap2::MmapOptions::new().map_copy_read_only(file)? };
    let length = bytes.len() as u64;
    let (mut header, host, mut tables) = launchers_tables(launcher, length).context(DAMAGED)?;
    let bundle = Bundle::open(&bytes[host.bundle.offset.get() as usize..])?;
    code_map::describe(&bundle, &host, &mut tables)?;
    drop(bytes);

    file.seek(SeekFrom::Start(length))?;
    file.write_all(&tables.finish(length, &mut header))?;
    // GNU ld calls a program fixed if it is not linked at zero, even one that can move.
    header.kind = ET_DYN.into();
    file.rewind()?;
    Ok(file.write_all(header.as_bytes())?)
}

/// The launcher's sections and symbols, in a file whose bundle ends at `end`.
fn launchers_tables(elf: &Elf, end: u64) -> Option<(FileHeader, Host, Tables)> {
    let sections = Sections::of(elf)?;
    let mut tables = Tables::new();
    let (placeholder, others) = sections.up_to_last_loaded().split_last()?;
    for section in others {
        tables.add_section(sections.name(section), *section);
    }
    let bundle = Section {
        size: end.checked_sub(placeholder.offset.get())?.into(),
        ..*placeholder
    };
    let host = Host {
        machine: elf.machine,
        code_address: elf.loads().next()?.address.get(),
        bundle,
        bundle_number: tables.add_section(sections.name(placeholder), bundle),
    };
    // gdb ignores the dynamic symbols of a file that has others.
    let symbols = sections.symbols()?;
    for symbol in symbols.records.iter().filter(|symbol| symbol.is_defined()) {
        tables.add_symbol(symbols.name(symbol), *symbol);
    }
    Some((*elf.header, host, tables))
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use pyembed_format::write::{Builder, sample};
    use pyembed_format::{BundlePath, Settings};

    use super::*;
    use crate::interpreter::Series;
    use crate::platform::Payload;
    use crate::target::Target;

    #[test]
    fn the_bundle_is_the_last_segment_and_a_section() {
        let settings = Settings {
            executable: BundlePath::new("python"),
            ..Settings::default()
        };
        let bundle = sample(Builder::new(&settings), &[(b"python", b"thirteen byte")]).unwrap();
        let series = Series {
            minor: 13,
            free_threaded: false,
        };
        let bare = Payload::find(Target::HOST, series).unwrap().launcher;
        let bare = &parse_launcher(bare, Machine::NATIVE).unwrap();
        let start = launcher(bare, bundle.len() as u64).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(file.path(), [&start[..], &bundle].concat()).unwrap();
        finish(bare, file.as_file()).unwrap();

        let bytes = fs_err::read(file.path()).unwrap();
        let elf = Elf::parse(&bytes).unwrap();
        let last = elf.loads().last().unwrap();
        assert_eq!(last.offset.get(), start.len() as u64);
        assert_eq!(last.file_size.get(), bundle.len() as u64);
        let sections = Sections::of(&elf).unwrap();
        let section = sections.up_to_last_loaded().last().unwrap();
        assert_eq!(sections.name(section), b".bundle");
        assert_eq!(sections.contents(section).unwrap(), bundle);
    }
}
