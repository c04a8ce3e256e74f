//! Writes a bundle as a shared library, and its header beside it.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context as _, Result};

use super::draft::{Draft, Mode, fill_buffered, replace_file};
use super::executable::try_and_put_in_place;
use super::job::Inputs;
use super::layout::LIBRARY_HEADER;
use super::link::Launch;
use super::phases::{Assembled, assemble};
use crate::platform;
use crate::report::hinted;

const HEADER: &str = include_str!("../../../pyembed/library/pyembed.h");
/// How the header of every release starts.
const HEADER_START: &[u8] = b"/* pyembed.h: ";

pub fn write_library(inputs: &Inputs, output: &Path) -> Result<()> {
    let python = inputs.distribution;
    let header = output.with_file_name(LIBRARY_HEADER);
    check_header(&header, output)?;
    // The refusal would otherwise come only after the compiling.
    python.shared_library()?;
    let platform = platform::with_payload(python.target, python.series());
    let Assembled { bundle, hosts, .. } = assemble(inputs, Launch::Library)?;

    let progress = inputs.context.report.phase("Writing");
    let name = output.file_name().context("the output has no name")?;
    let enclosure = platform.library(name.as_encoded_bytes(), bundle.length())?;
    // It is executable because it is its own `sys.executable`.
    let draft = Draft::write(output, Mode::Executable, |file| {
        fill_buffered(file, |stream| {
            stream.write_all(&enclosure.head)?;
            bundle.write_to(stream)?;
            Ok(stream.write_all(&enclosure.tail)?)
        })
    })?;
    drop(progress);
    try_and_put_in_place(draft, output, &hosts, &*platform, inputs)?;
    replace_file(&header, |file| Ok(file.write_all(HEADER.as_bytes())?))
}

fn check_header(header: &Path, library: &Path) -> Result<()> {
    let is_free = match fs_err::read(header) {
        Ok(bytes) => bytes.starts_with(HEADER_START),
        Err(error) if error.kind() == ErrorKind::NotFound => true,
        Err(error) => return Err(error.into()),
    };
    if is_free && header != library {
        return Ok(());
    }
    let header = header.display();
    Err(hinted(
        format!("the header would overwrite a file that `packager` did not write: `{header}`"),
        "choose another path for the library with `-o`",
    ))
}
