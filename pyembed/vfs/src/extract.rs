//! Places the entries that `extract` names in the user's cache, for programs that cannot see into the bundle.

use std::ffi::{CString, OsStr};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::io::AsRawFd;
use std::path::{Path, PathBuf};

use pyembed_format::{Bundle, Entry, Flags, Kind};

use crate::mount::intact;
use crate::{contents, environment, metadata, process};

/// Returns the directory that mirrors the bundle's root, after filling it if need be.
pub fn ensure(bundle: &'static Bundle<'static>) -> Result<CString, String> {
    if process::is_privileged() {
        return Err("it extracts files, which a setuid or `setcap` program must not; build it without `extract`".into());
    }
    let named = |variable| environment::get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = named(environment::CACHE_HOME).or_else(|| Some(named(environment::HOME)?.join(".cache")));
    let cache = cache.ok_or("it needs a directory to extract files to; set `XDG_CACHE_HOME`")?.join("pyembed");
    let directory = cache.join(format!("{:032x}", u128::from_be_bytes(*bundle.id())));
    fill(bundle, &cache, &directory).map_err(|error| {
        format!("it cannot extract files to `{}`: {error}; set `XDG_CACHE_HOME` to another place", cache.display())
    })?;
    CString::new(directory.into_os_string().into_vec()).map_err(|error| error.to_string())
}

fn fill(bundle: &'static Bundle<'static>, cache: &Path, directory: &Path) -> io::Result<()> {
    private_directory(cache)?;
    let lock = File::open(cache)?;
    let status = lock.metadata()?;
    // SAFETY: `geteuid` has no preconditions.
    if status.uid() != unsafe { libc::geteuid() } || status.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can write there"));
    }
    let entries = || bundle.entries().map(intact).filter(|entry| entry.has(Flags::EXTRACTED));
    let is_complete = || entries().all(|entry| is_in_place(entry, &place_of(entry, directory)));
    if is_complete() {
        return Ok(());
    }
    // SAFETY: no memory is involved. Without a lock, as on some network file systems, the renames still protect us.
    unsafe { libc::flock(lock.as_raw_fd(), libc::LOCK_EX) };
    let partial = cache.join(format!("partial-{}", std::process::id()));
    for entry in entries() {
        let place = place_of(entry, directory);
        if !is_in_place(entry, &place) {
            let written = write(entry, &place, &partial);
            let _ = fs::remove_file(&partial);
            written?;
        }
    }
    Ok(())
}

fn private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn place_of(entry: Entry, directory: &Path) -> PathBuf {
    directory.join(OsStr::from_bytes(intact(entry.path_in(b".", &mut [0; libc::PATH_MAX as usize]))))
}

fn is_in_place(entry: Entry, place: &Path) -> bool {
    fs::symlink_metadata(place).is_ok_and(|status| entry.is_directory() || status.len() == entry.size())
}

/// Each file appears whole or not at all.
fn write(entry: Entry, place: &Path, partial: &Path) -> io::Result<()> {
    private_directory(place.parent().unwrap_or(place))?;
    let _ = fs::remove_file(partial);
    match entry.kind() {
        Kind::Directory => return private_directory(place),
        Kind::Link => std::os::unix::fs::symlink(OsStr::from_bytes(entry.link_text()), partial)?,
        Kind::File(_) => {
            let mut file =
                File::options().write(true).create_new(true).mode(metadata::mode(entry) & 0o700).open(partial)?;
            file.write_all(&contents::read(entry)?)?;
        }
    }
    fs::rename(partial, place)
}
