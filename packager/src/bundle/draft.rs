//! Writes a file so that it appears whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd as _;
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::Path;

use anyhow::{Context as _, Result};
use rustix::fs::{AtFlags, CWD, OFlags};
use tempfile::TempPath;

/// Starts the name of an output that is still being written.
pub const PARTIAL_PREFIX: &str = ".packager-partial-";
const DESCRIPTORS: &str = "/proc/self/fd";
const BUFFER_SIZE: usize = 2 << 20;

/// The permissions of a new file, before the umask.
#[derive(Clone, Copy)]
pub enum Mode {
    Data = 0o666,
    Executable = 0o777,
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
    names.prefix(PARTIAL_PREFIX);

    if let Some(file) = create_unnamed(directory, mode) {
        fill(&file)?;
        let named = names.make_in(directory, |path| give_name(&file, path))?;
        return Ok(named.into_temp_path());
    }
    let mut options = File::options();
    options
        .read(true)
        .write(true)
        .create_new(true)
        .mode(mode as u32);
    let named = names.make_in(directory, |path| options.open(path))?;
    fill(named.as_file())?;
    Ok(named.into_temp_path())
}

/// A file without a name leaves nothing behind if the build is killed.
fn create_unnamed(directory: &Path, mode: Mode) -> Option<File> {
    // Only `/proc` can give it a name later.
    if !Path::new(DESCRIPTORS).exists() {
        return None;
    }
    let mut options = File::options();
    options.read(true).write(true).mode(mode as u32);
    options.custom_flags(OFlags::TMPFILE.bits() as i32);
    // Not every file system has such files. Any other error recurs when a named one is made.
    options.open(directory).ok()
}

fn give_name(file: &File, path: &Path) -> io::Result<()> {
    let descriptor = format!("{DESCRIPTORS}/{}", file.as_raw_fd());
    rustix::fs::linkat(CWD, &descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?;
    Ok(())
}

pub fn fill_buffered(file: &File, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_SIZE, file);
    fill(&mut output)?;
    Ok(output.flush()?)
}
