//! Operations on directories that need no allocator.

use core::ffi::CStr;
use core::mem::MaybeUninit;

use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{self, AtFlags, FlockOperation, Mode, OFlags, RawDir};
use rustix::io::{self, Errno, Result};

/// A link is not followed.
pub fn open_directory(parent: impl AsFd, path: &CStr) -> Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    fs::openat(parent, path, flags, Mode::empty())
}

/// Does nothing if the name exists. The process's umask has no effect.
pub fn create_directory(parent: impl AsFd, path: &CStr, mode: Mode) -> Result<()> {
    match fs::mkdirat(&parent, path, mode) {
        Ok(()) => fs::chmodat(&parent, path, mode, AtFlags::empty()),
        Err(Errno::EXIST) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Opens a private file for reading and writing, and creates it if need be.
pub fn open_or_create(parent: impl AsFd, path: &CStr) -> Result<OwnedFd> {
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    fs::openat(parent, path, flags, Mode::RUSR | Mode::WUSR)
}

/// A lock on a file, which ends when this is dropped or the process dies.
pub(crate) struct Lock(OwnedFd);

impl Lock {
    pub fn take(parent: impl AsFd, path: &CStr, operation: FlockOperation) -> Result<Self> {
        let file = open_or_create(parent, path)?;
        io::retry_on_intr(|| fs::flock(&file, operation))?;
        Ok(Self(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough if another thread has forked meanwhile, but it is all that is left
        // to do if this fails.
        let _ = fs::flock(&self.0, FlockOperation::Unlock);
    }
}

/// What `test` first gives for a name in the directory.
#[inline(never)]
pub(crate) fn find<T>(
    directory: impl AsFd,
    mut test: impl FnMut(&CStr) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let mut buffer = [MaybeUninit::uninit(); 768];
    // Opening it anew gives this listing a position of its own.
    let mut listing = RawDir::new(open_directory(directory, c".")?, &mut buffer);
    while let Some(entry) = listing.next() {
        let entry = entry?;
        let name = entry.file_name();
        if name != c"."
            && name != c".."
            && let Some(found) = test(name)?
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

pub(crate) fn for_each(
    directory: impl AsFd,
    mut visit: impl FnMut(&CStr) -> Result<()>,
) -> Result<()> {
    find(directory, |name| visit(name).map(|()| None::<()>)).map(drop)
}

/// Removes whatever is at `path`, if anything is. It does not recurse, since the stack is small.
pub fn remove(parent: impl AsFd, path: &CStr) -> Result<()> {
    let Some(mut current) = remove_or_open(&parent, path)? else {
        return Ok(());
    };
    let mut depth = 0u32;
    loop {
        if let Some(inner) = find(&current, |name| remove_or_open(&current, name))? {
            current = inner;
            depth += 1;
        } else if depth > 0 {
            current = open_directory(&current, c"..")?;
            depth -= 1;
        } else {
            return fs::unlinkat(parent, path, AtFlags::REMOVEDIR);
        }
    }
}

/// Gives the directory at `path` if it has to be emptied first.
fn remove_or_open(parent: impl AsFd, path: &CStr) -> Result<Option<OwnedFd>> {
    let removed = match fs::unlinkat(&parent, path, AtFlags::empty()) {
        Err(Errno::ISDIR) => fs::unlinkat(&parent, path, AtFlags::REMOVEDIR),
        removed => removed,
    };
    match removed {
        Ok(()) | Err(Errno::NOENT) => Ok(None),
        Err(Errno::NOTEMPTY) => {
            // A program that ran there may have made it read-only.
            fs::chmodat(&parent, path, Mode::RWXU, AtFlags::empty())?;
            open_directory(parent, path).map(Some)
        }
        Err(error) => Err(error),
    }
}
