//! Reads a file of the bundle, compressed or not.

use std::borrow::Cow;
use std::ffi::c_int;
use std::io;
use std::mem::MaybeUninit;

use pyembed_format::{ChunkSize, Entry, WORKSPACE_SIZE, Workspace};

/// An error number of the C library.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub c_int);

impl Errno {
    /// There is no such file.
    pub const NOT_FOUND: Self = Self(2);
    /// A file's contents in the bundle are damaged.
    pub const DAMAGED: Self = Self(5);
}

impl From<Errno> for io::Error {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::NOT_FOUND => io::ErrorKind::NotFound.into(),
            _ => io::ErrorKind::InvalidData.into(),
        }
    }
}

fn with_workspace(
    decode: impl FnOnce(&mut Workspace) -> pyembed_format::Result<()>,
) -> Result<(), Errno> {
    // A thread of the app's may have too small a stack for it.
    let mut memory = Box::new_uninit_slice(WORKSPACE_SIZE);
    let workspace = memory.first_chunk_mut().expect("it has that size");
    decode(workspace).map_err(|_| Errno::DAMAGED)
}

/// Fills `output`, which must have the file's size.
pub fn read_into(entry: Entry, output: &mut [MaybeUninit<u8>]) -> Result<(), Errno> {
    with_workspace(|workspace| entry.read_into(output, workspace))
}

/// The file's contents, borrowed from the bundle where they are stored raw.
pub fn read(entry: Entry<'_>) -> Result<Cow<'_, [u8]>, Errno> {
    match entry.raw() {
        Some(raw) => Ok(Cow::Borrowed(raw)),
        None => filled(entry.size(), |buffer| read_into(entry, buffer)).map(Cow::Owned),
    }
}

/// Passes the contents on in order, without holding all of a large file.
pub fn for_each_part(
    entry: Entry,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    if entry.chunk_size().is_none() {
        return take(&read(entry)?);
    }
    let step = ChunkSize::LARGEST.bytes();
    for offset in (0..entry.size()).step_by(step as usize) {
        take(&filled(step.min(entry.size() - offset), |buffer| {
            with_workspace(|workspace| entry.read_chunks(offset, buffer, workspace))
        })?)?;
    }
    Ok(())
}

/// `fill` must write all of the buffer, or fail.
fn filled(
    size: u64,
    fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<(), Errno>,
) -> Result<Vec<u8>, Errno> {
    let mut buffer = Box::new_uninit_slice(size as usize);
    fill(&mut buffer)?;
    // SAFETY: every byte has just been written.
    Ok(unsafe { buffer.assume_init() }.into_vec())
}
