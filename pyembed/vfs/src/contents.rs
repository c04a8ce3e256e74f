//! Reads a file of the bundle, compressed or not.

use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};

use pyembed_format::{ChunkSize, Entry, WORKSPACE_SIZE, Workspace};

use crate::limits::RaisedLimit;
use crate::system::{Errno, Fd, Pages, Result};

/// Scratch memory for whoever asks first. Anyone else, such as a signal handler, maps its own.
struct SharedWorkspace {
    busy: AtomicBool,
    memory: UnsafeCell<Workspace>,
}

// SAFETY: `memory` is touched only by whoever set `busy`.
unsafe impl Sync for SharedWorkspace {}

static SHARED: SharedWorkspace = SharedWorkspace {
    busy: AtomicBool::new(false),
    memory: UnsafeCell::new([MaybeUninit::uninit(); WORKSPACE_SIZE]),
};

/// Fills `output`, which must have the file's size. Fails with `EIO` if the contents are damaged.
pub fn read_into(entry: Entry, output: &mut [MaybeUninit<u8>]) -> Result<()> {
    with_workspace(|workspace| entry.read_into(output, workspace))
}

/// Fills `output` with whole chunks, from the one that starts at `offset`, of a file that is stored
/// in chunks.
pub fn read_chunks(entry: Entry, offset: u64, output: &mut [MaybeUninit<u8>]) -> Result<()> {
    with_workspace(|workspace| entry.read_chunks(offset, output, workspace))
}

fn with_workspace(decode: impl FnOnce(&mut Workspace) -> pyembed_format::Result<()>) -> Result<()> {
    let decoded = if SHARED.busy.swap(true, Ordering::Acquire) {
        let mut pages = Pages::map(size_of::<Workspace>())?;
        // SAFETY: the pages have the workspace's size, and more than its alignment.
        decode(unsafe { &mut *pages.bytes().as_mut_ptr().cast() })
    } else {
        // SAFETY: this call set `busy`.
        let decoded = decode(unsafe { &mut *SHARED.memory.get() });
        SHARED.busy.store(false, Ordering::Release);
        decoded
    };
    decoded.map_err(|_| Errno(libc::EIO))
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
    let mut offset = 0;
    for_each_part(entry, &mut |part| {
        file.write_at(part, offset)?;
        offset += part.len() as u64;
        Ok(())
    })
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
    let is_chunked = entry.chunk_size().is_some();
    let step = if is_chunked {
        ChunkSize::LARGEST.bytes()
    } else {
        entry.size()
    };
    let mut buffer = Pages::map(step.max(1) as usize)?;
    let mut offset = 0;
    while offset < entry.size() {
        let length = step.min(entry.size() - offset);
        let part = buffer
            .bytes()
            .get_mut(..length as usize)
            .ok_or(Errno(libc::EIO))?;
        if is_chunked {
            read_chunks(entry, offset, part)?;
        } else {
            read_into(entry, part)?;
        }
        // SAFETY: the part has just been filled.
        sink(unsafe { std::slice::from_raw_parts(part.as_ptr().cast(), part.len()) })?;
        offset += length;
    }
    Ok(())
}
