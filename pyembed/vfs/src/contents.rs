//! Reads a file of the bundle, compressed or not.

mod aliasing;
mod scratch;

use std::borrow::Cow;
use std::mem::MaybeUninit;

use pyembed_format::{ChunkSize, Entry, Workspace};

use crate::limits::RaisedLimit;
use crate::system::{Errno, Fd, Pages, Result};
pub use aliasing::copy;
use scratch::Scratch;

/// Fills `output`, which must have the file's size. Fails with `EIO` if the contents are damaged.
pub fn read_into(entry: Entry, output: &mut [MaybeUninit<u8>]) -> Result<()> {
    if let Some(raw) = entry.raw()
        && raw.len() == output.len()
    {
        return copy(raw, output);
    }
    scratch::with(|scratch| {
        let read = entry.read_into(output, &mut scratch.workspace);
        read.map_err(|_| Errno::DAMAGED)
    })
}

/// Fills `output` with whole chunks, from the one that starts at `offset`, of a file that is stored
/// in chunks.
pub fn read_chunks(entry: Entry, offset: u64, output: &mut [MaybeUninit<u8>]) -> Result<()> {
    scratch::with(|scratch| {
        let read = entry.read_chunks(offset, output, &mut scratch.workspace);
        read.map_err(|_| Errno::DAMAGED)
    })
}

/// The file's contents, borrowed from the bundle where they are stored raw.
pub fn read(entry: Entry<'_>) -> Result<Cow<'_, [u8]>> {
    if let Some(raw) = entry.raw() {
        return Ok(Cow::Borrowed(raw));
    }
    let size = entry.size() as usize;
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(size)
        .map_err(|_| Errno(libc::ENOMEM))?;
    read_into(entry, &mut bytes.spare_capacity_mut()[..size])?;
    // SAFETY: that many bytes have just been written.
    unsafe { bytes.set_len(size) };
    Ok(Cow::Owned(bytes))
}

/// Writes the contents to an empty file, a part at a time.
///
/// Decompressing into a mapping of the file would save a copy. But a `fork` in another thread would
/// duplicate that mapping, and the kernel refuses to seal a file while anyone has it mapped for
/// writing.
pub(crate) fn copy_to(entry: Entry, file: &Fd) -> Result<()> {
    let _limit = RaisedLimit::file_size(entry.size());
    for_each_part(entry, &mut writer_to(file))
}

/// A sink that writes a file from its start.
pub(crate) fn writer_to(file: &Fd) -> impl FnMut(&[u8]) -> Result<()> {
    let mut offset = 0;
    move |part| {
        aliasing::pass_on(part, offset as usize, &mut |piece| {
            file.write_at(piece, offset)?;
            offset += piece.len() as u64;
            Ok(())
        })
    }
}

/// Fills as much of `buffer` as the file's first part allows, and returns that.
pub(crate) fn read_start<'a>(entry: Entry, buffer: &'a mut [u8]) -> Result<&'a [u8]> {
    const ENOUGH: Errno = Errno(libc::ECANCELED);
    let mut length = 0;
    let read = for_each_part(entry, &mut |part| {
        for (place, byte) in buffer.iter_mut().zip(part) {
            *place = *byte;
            length += 1;
        }
        Err(ENOUGH)
    });
    match read {
        Ok(()) | Err(ENOUGH) => Ok(buffer.get(..length).unwrap_or_default()),
        Err(errno) => Err(errno),
    }
}

/// Takes bytes a part at a time.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Gives the contents to `sink` in order, without holding all of a large file in memory.
pub(crate) fn for_each_part(entry: Entry, sink: Sink) -> Result<()> {
    if let Some(raw) = entry.raw() {
        return sink(raw);
    }
    let step = match entry.chunk_size() {
        Some(_) => ChunkSize::LARGEST.bytes(),
        None => entry.size(),
    };
    scratch::with(|Scratch { output, workspace }| {
        // Mapping and unmapping would stall the other threads, and take longer than a small file.
        if let Some(buffer) = output.get_mut(..step as usize) {
            return decompress_parts(entry, buffer, workspace, sink);
        }
        decompress_parts(entry, Pages::map(step as usize)?.bytes(), workspace, sink)
    })
}

fn decompress_parts(
    entry: Entry,
    buffer: &mut [MaybeUninit<u8>],
    workspace: &mut Workspace,
    sink: Sink,
) -> Result<()> {
    let mut offset = 0;
    while offset < entry.size() {
        let length = (entry.size() - offset).min(buffer.len() as u64);
        let part = buffer.get_mut(..length as usize).ok_or(Errno::DAMAGED)?;
        let read = match entry.chunk_size() {
            Some(_) => entry.read_chunks(offset, part, workspace),
            None => entry.read_into(part, workspace),
        };
        read.map_err(|_| Errno::DAMAGED)?;
        // SAFETY: the part has just been filled.
        sink(unsafe { std::slice::from_raw_parts(part.as_ptr().cast(), part.len()) })?;
        offset += length;
    }
    Ok(())
}
