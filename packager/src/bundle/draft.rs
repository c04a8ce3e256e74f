//! Writes a file so that it appears whole or not at all.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context as _, Result};
use tempfile::TempPath;

use crate::host;

/// Starts the name of an output that is still being written.
pub const PARTIAL_PREFIX: &str = ".packager-partial-";
const BUFFER_SIZE: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Data,
    Executable,
}

/// Has `fill` write a new file, and only then puts it at `path`.
pub fn replace_file(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    Draft::write(path, Mode::Data, |file| fill_buffered(file, fill))?.put_in_place()
}

/// A complete file beside the one that it is to replace. Dropping it removes it.
pub struct Draft<'a> {
    pub path: TempPath,
    destination: &'a Path,
}

impl<'a> Draft<'a> {
    pub fn write(
        destination: &'a Path,
        mode: Mode,
        fill: impl FnOnce(&File) -> Result<()>,
    ) -> Result<Self> {
        let directory = match destination.parent() {
            Some(parent) if parent != Path::new("") => parent,
            _ => Path::new("."),
        };
        let path = write_in(directory, mode, fill).with_context(|| cannot_write(destination))?;
        Ok(Self { path, destination })
    }

    pub fn put_in_place(self) -> Result<()> {
        self.path
            .persist(self.destination)
            .with_context(|| cannot_write(self.destination))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write `{}`", path.display())
}

/// The file is closed on return, since nobody can run one that is open for writing.
fn write_in(
    directory: &Path,
    mode: Mode,
    fill: impl FnOnce(&File) -> Result<()>,
) -> Result<TempPath> {
    fs_err::create_dir_all(directory)?;
    let mut names = tempfile::Builder::new();
    names
        .prefix(PARTIAL_PREFIX)
        .suffix(std::env::consts::EXE_SUFFIX);
    let is_executable = mode == Mode::Executable;

    if let Some(file) = host::create_unnamed(directory, is_executable) {
        fill(&file)?;
        let named = names.make_in(directory, |path| host::give_name(&file, path))?;
        return Ok(named.into_temp_path());
    }
    let mut options = host::new_file_options(is_executable);
    let named = names.make_in(directory, |path| options.create_new(true).open(path))?;
    fill(named.as_file())?;
    Ok(named.into_temp_path())
}

pub fn fill_buffered(file: &File, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_SIZE, file);
    fill(&mut output)?;
    Ok(output.flush()?)
}
