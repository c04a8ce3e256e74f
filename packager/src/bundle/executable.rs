//! Joins the launcher and a bundle into one ELF file.
//!
//! The bundle becomes the launcher's last section and segment, because `strip` discards data that is only appended.

use std::path::Path;

use anyhow::{Context as _, Result};
use indicatif::DecimalBytes;
use pyembed_format::elf::{Elf, FileHeader, PT_LOAD, Section, Segment};
use zerocopy::{FromBytes, IntoBytes};

use super::write::Draft;
use super::{Inputs, assemble, trial};

const LAUNCHER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/launcher"));
const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime"));

pub fn write_executable(inputs: &Inputs, output: &Path) -> Result<()> {
    let report = &inputs.context.report;
    let (contents, survey) = assemble(inputs, Some(RUNTIME))?;
    let phase = report.phase("Writing");
    let (before, after) = around(contents.length())
        .context("the launcher that this `packager` carries is damaged")?;
    let draft = Draft::write(output, 0o777, |file| {
        file.write_all(&before)?;
        contents.write_to(file)?;
        Ok(file.write_all(&after)?)
    })?;
    drop(phase);
    trial::check(&draft.path, inputs)?;
    draft.put_in_place()?;

    let ((major, minor), file) = &survey.glibc;
    report.status(format_args!(
        "Needs glibc {major}.{minor} or later, set by `{}`",
        file.as_deref().unwrap_or(".packager/libpyembed.so")
    ));
    let size = before.len() as u64 + contents.length() + after.len() as u64;
    report.status(format_args!(
        "Built `{}` ({})",
        output.display(),
        DecimalBytes(size)
    ));
    Ok(())
}

/// The parts of the launcher before and after its placeholder, adjusted for a bundle of this length.
fn around(length: u64) -> Option<(Vec<u8>, Vec<u8>)> {
    let launcher = Elf::parse(LAUNCHER).ok()?;
    let number = launcher
        .segments
        .iter()
        .rposition(|segment| segment.kind == PT_LOAD)?;
    let placeholder = launcher.segments[number];
    let start = placeholder.offset.get();
    // What follows moves by a multiple of 8, to keep the section headers aligned.
    let shift = length.next_multiple_of(8);
    let (before, after) = LAUNCHER.split_at_checked(start as usize)?;
    let (mut before, mut after) = (before.to_vec(), after.to_vec());

    let table =
        after.get_mut(launcher.header.sections_offset.get().checked_sub(start)? as usize..)?;
    let (sections, _) =
        <[Section]>::mut_from_prefix_with_elems(table, launcher.header.section_count.get().into())
            .ok()?;
    for section in sections
        .iter_mut()
        .filter(|section| section.offset >= start)
    {
        if section.address == placeholder.address {
            section.size = length.into()
        } else {
            section.offset += shift
        }
    }
    let grown = Segment {
        file_size: length.into(),
        memory_size: length.into(),
        ..placeholder
    };
    grown
        .write_to_prefix(
            &mut before
                [launcher.header.segments_offset.get() as usize + number * size_of::<Segment>()..],
        )
        .ok()?;
    FileHeader::mut_from_prefix(&mut before)
        .ok()?
        .0
        .sections_offset += shift;
    Some((before, [vec![0; (shift - length) as usize], after].concat()))
}
