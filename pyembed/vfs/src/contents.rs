//! Reads a file of the bundle, compressed or not.

use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};

use pyembed_format::{Entry, WORKSPACE_SIZE, Workspace};

use crate::system::{Errno, Fd, Pages, RaisedLimit, Result};

/// Scratch memory for whoever asks first. Anyone else, such as a signal handler, maps its own.
struct SharedWorkspace {
    busy: AtomicBool,
    memory: UnsafeCell<Workspace>,
}

// SAFETY: `memory` is touched only by whoever set `busy`.
unsafe impl Sync for SharedWorkspace {}

static SHARED: SharedWorkspace =
    SharedWorkspace { busy: AtomicBool::new(false), memory: UnsafeCell::new([MaybeUninit::uninit(); WORKSPACE_SIZE]) };

/// Fills `output`, which must have the file's size. Fails with `EIO` if the contents are damaged.
pub fn read_into(entry: Entry, output: &mut [MaybeUninit<u8>]) -> Result<()> {
    with_workspace(|workspace| entry.read_into(output, workspace))
}

/// The same for one chunk of a file that is stored in chunks.
pub fn read_chunk(entry: Entry, number: usize, output: &mut [MaybeUninit<u8>]) -> Result<()> {
    with_workspace(|workspace| entry.read_chunk(number, output, workspace))
}

fn with_workspace(decode: impl FnOnce(&mut Workspace) -> pyembed_format::Result<()>) -> Result<()> {
    let decoded = if SHARED.busy.swap(true, Ordering::Acquire) {
        let mut pages = Pages::map(size_of::<Workspace>(), None)?;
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
    bytes.try_reserve_exact(size).map_err(|_| Errno(libc::ENOMEM))?;
    read_into(entry, &mut bytes.spare_capacity_mut()[..size])?;
    // SAFETY: that many bytes have just been written.
    unsafe { bytes.set_len(size) };
    Ok(Cow::Owned(bytes))
}

/// Writes the contents to an empty file that is open for reading and writing.
pub(crate) fn copy_to(entry: Entry, file: &Fd) -> Result<()> {
    let _limit = RaisedLimit::to_allow(libc::RLIMIT_FSIZE, entry.size());
    match entry.raw() {
        Some(raw) => file.write_at(raw, 0),
        None if entry.size() == 0 => Ok(()),
        None => {
            file.set_length(entry.size())?;
            read_into(entry, Pages::map(entry.size() as usize, Some(file))?.bytes())
        }
    }
}
