//! An open directory, and the names in it.

use std::ffi::{CStr, c_int};

use rustix::fd::{AsFd, BorrowedFd, IntoRawFd};
use rustix::fs::{self, AtFlags, Mode, OFlags, Stat};
use rustix::io;

use super::errno::Result;
use super::file::Fd;

pub struct Directory(Fd);

impl AsFd for Directory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Directory {
    /// The way to a directory may lead through others that cannot be read.
    const FLAGS: OFlags = OFlags::DIRECTORY.union(OFlags::PATH);

    pub fn open(path: &CStr) -> Result<Self> {
        open_at(fs::CWD, path, Self::FLAGS, 0).map(Self)
    }

    pub fn descriptor(&self) -> c_int {
        self.0.0
    }

    pub fn open_file(&self, name: &CStr, flags: OFlags, mode: u32) -> Result<Fd> {
        open_at(self.as_fd(), name, flags, mode)
    }

    /// `None` if there is no such name. A link is not followed.
    pub fn status_of(&self, name: &CStr) -> Result<Option<Stat>> {
        match fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(io::Errno::NOENT) => Ok(None),
            status => Ok(Some(status?)),
        }
    }

    /// Opens a subdirectory, which is made if need be.
    pub fn ensure(&self, name: &CStr, mode: u32) -> Result<Self> {
        match fs::mkdirat(self, name, Mode::from_raw_mode(mode)) {
            Ok(()) | Err(io::Errno::EXIST) => self.open_file(name, Self::FLAGS, 0).map(Self),
            Err(errno) => Err(errno.into()),
        }
    }

    pub fn remove_if_present(&self, name: &CStr) -> Result<()> {
        match fs::unlinkat(self, name, AtFlags::empty()) {
            Err(io::Errno::NOENT) => Ok(()),
            removed => Ok(removed?),
        }
    }

    pub fn rename(&self, from: &CStr, to: &CStr) -> Result<()> {
        Ok(fs::renameat(self, from, self, to)?)
    }

    /// Waits until the changes to its names are on the disk.
    pub fn sync(&self) -> Result<()> {
        match fs::fsync(self.open_file(c".", OFlags::DIRECTORY, 0)?) {
            // Some file systems have no such call for directories.
            Err(io::Errno::INVAL) => Ok(()),
            synced => Ok(synced?),
        }
    }
}

fn open_at(directory: BorrowedFd, path: &CStr, flags: OFlags, mode: u32) -> Result<Fd> {
    let mode = Mode::from_raw_mode(mode);
    let opened = fs::openat(directory, path, flags | OFlags::CLOEXEC, mode)?;
    Ok(Fd(opened.into_raw_fd()))
}
