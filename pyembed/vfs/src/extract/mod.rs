//! Places the entries that `extract` names in the user's cache, for programs that cannot see into
//! the bundle.

mod place;

use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::io::{AsRawFd, IntoRawFd};
use std::path::{Path, PathBuf};

use pyembed_format::{Bundle, Entry, Flags, Kind};

use crate::paths::intact;
use crate::system::Fd;
use crate::{contents, metadata, privilege};

/// Returns the directory that mirrors the bundle's root, after filling it if need be.
pub fn ensure(bundle: &'static Bundle<'static>) -> Result<CString, String> {
    if privilege::is_privileged() {
        let reason = "it extracts files, which a setuid or `setcap` program must not";
        return Err(format!("{reason}; build it without `extract`"));
    }
    let cache = place::choose()?;
    let directory = cache.join(format!("{:032x}", u128::from_be_bytes(*bundle.id())));
    fill(bundle, &cache, &directory).map_err(|error| {
        let remedy = match error.raw_os_error() {
            Some(libc::ENOMEM) => "allow it more memory",
            Some(libc::EFBIG) => "raise `ulimit -f`",
            Some(libc::EIO) => "check that disk, or get a new copy of the file",
            _ => "set `XDG_CACHE_HOME` to another place",
        };
        format!(
            "it cannot extract files to `{}`: {error}; {remedy}",
            cache.display()
        )
    })?;
    CString::new(directory.into_os_string().into_vec()).map_err(|error| error.to_string())
}

fn fill(bundle: &'static Bundle<'static>, cache: &Path, directory: &Path) -> io::Result<()> {
    let entries = || {
        bundle
            .entries()
            .map(intact)
            .filter(|entry| entry.has(Flags::EXTRACTED))
    };
    if entries().all(|entry| is_in_place(entry, &place_of(entry, directory))) {
        return Ok(());
    }
    let lock = File::open(cache)?;
    // SAFETY: no memory is involved. Without a lock, as on some network file systems, the renames
    // still protect us.
    unsafe { libc::flock(lock.as_raw_fd(), libc::LOCK_EX) };
    let partial = cache.join(format!("partial-{}", std::process::id()));
    for entry in entries() {
        let place = place_of(entry, directory);
        if !is_in_place(entry, &place) {
            let written = write(entry, &place, &partial);
            written.and(remove_if_present(&partial))?;
        }
    }
    Ok(())
}

fn remove_if_present(file: &Path) -> io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn place_of(entry: Entry, directory: &Path) -> PathBuf {
    directory.join(OsStr::from_bytes(intact(
        entry.path_in(b".", &mut [0; libc::PATH_MAX as usize]),
    )))
}

fn is_in_place(entry: Entry, place: &Path) -> bool {
    fs::symlink_metadata(place)
        .is_ok_and(|status| entry.is_directory() || status.len() == entry.size())
}

/// Each file appears whole or not at all, even after a power cut.
fn write(entry: Entry, place: &Path, partial: &Path) -> io::Result<()> {
    place::create_private(place.parent().unwrap_or(place))?;
    remove_if_present(partial)?;
    match entry.kind() {
        Kind::Directory => return place::create_private(place),
        Kind::Link => std::os::unix::fs::symlink(OsStr::from_bytes(entry.link_text()), partial)?,
        Kind::File(_) => {
            let file = File::options()
                .write(true)
                .create_new(true)
                .mode(metadata::mode(entry) & 0o700)
                .open(partial)?;
            contents::copy_to(entry, &Fd(file.try_clone()?.into_raw_fd()))?;
            file.sync_all()?;
        }
    }
    fs::rename(partial, place)
}
