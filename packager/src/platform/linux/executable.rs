//! Joins the launcher and a bundle into one ELF file.
//!
//! The bundle becomes the launcher's last section and segment, because `strip` discards data that
//! is only appended.

use anyhow::{Context as _, Result};
use pyembed_format::elf::{Elf, FileHeader, PT_LOAD, Section, Segment};
use zerocopy::FromBytes;

use crate::platform::interface::Wrapping;

#[cfg(feature = "cli")]
const LAUNCHER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/launcher"));
#[cfg(feature = "cli")]
pub const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime"));

// Only the command writes executables, so these two are not compiled for a build script.
#[cfg(not(feature = "cli"))]
const LAUNCHER: &[u8] = &[];
#[cfg(not(feature = "cli"))]
pub const RUNTIME: &[u8] = &[];

const SECTION_TABLE_ALIGNMENT: u64 = 8;

pub fn wrap(bundle_length: u64) -> Result<Wrapping> {
    split_at_placeholder(LAUNCHER, bundle_length)
        .context("the launcher that this `packager` carries is damaged")
}

/// Grows the launcher's empty last segment to `length`. `None` if the launcher is malformed, in
/// whatever way: the user can do nothing about the details.
fn split_at_placeholder(launcher: &[u8], length: u64) -> Option<Wrapping> {
    let elf = Elf::parse(launcher).ok()?;
    let is_load = |segment: &Segment| segment.kind == PT_LOAD;
    let number = elf.segments.iter().rposition(is_load)?;
    let placeholder = elf.segments[number];
    let start = placeholder.offset.get();
    let shift = length.next_multiple_of(SECTION_TABLE_ALIGNMENT);

    let mut bytes = launcher.to_vec();
    let segments_offset = elf.header.segments_offset.get();
    let segment = &mut table::<Segment>(&mut bytes, segments_offset, number + 1)?[number];
    segment.file_size = length.into();
    segment.memory_size = length.into();

    let sections_offset = elf.header.sections_offset.get();
    let section_count = elf.header.section_count.get().into();
    for section in table::<Section>(&mut bytes, sections_offset, section_count)? {
        if section.offset < start {
            continue;
        }
        if section.address == placeholder.address {
            section.size = length.into();
        } else {
            section.offset += shift;
        }
    }
    table::<FileHeader>(&mut bytes, 0, 1)?[0].sections_offset += shift;

    let (before, after) = bytes.split_at_checked(start as usize)?;
    let padding = vec![0; (shift - length) as usize];
    Some(Wrapping {
        before: before.to_vec(),
        after: [&padding, after].concat(),
    })
}

/// The `count` records at `offset`, unless they run past the end.
fn table<Record>(bytes: &mut [u8], offset: u64, count: usize) -> Option<&mut [Record]>
where
    Record: FromBytes + zerocopy::IntoBytes + zerocopy::Immutable,
{
    let rest = bytes.get_mut(offset as usize..)?;
    let (records, _) = <[Record]>::mut_from_prefix_with_elems(rest, count).ok()?;
    Some(records)
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    #[test]
    fn the_bundle_is_the_last_segment_and_a_section() {
        let bundle = b"thirteen byte";
        let Wrapping { before, after } = wrap(bundle.len() as u64).unwrap();
        let mut file = [&before[..], bundle, &after].concat();
        let elf = Elf::parse(&file).unwrap();
        let last = *elf.loads().last().unwrap();
        assert_eq!(last.offset.get(), before.len() as u64);
        assert_eq!(last.file_size.get(), 13);

        let offset = elf.header.sections_offset.get();
        let count = elf.header.section_count.get().into();
        assert_eq!(offset % SECTION_TABLE_ALIGNMENT, 0);
        let sections = table::<Section>(&mut file, offset, count).unwrap();
        let holds_bundle = |section: &Section| section.offset == last.offset && section.size == 13;
        assert!(sections.iter().any(holds_bundle));
    }
}
