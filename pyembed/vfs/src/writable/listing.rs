//! What a directory of the bundle holds once writable names have come and gone in it.

use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use pyembed_format::{Entry, Flags, Kind};

use super::area::{self, Root};
use super::path::is_on_disk;
use crate::paths::intact;
use crate::process::as_path;
use crate::system::{self, Errno, Result};

pub enum Listed {
    Shipped(Entry<'static>),
    OnDisk {
        name: Vec<u8>,
        inode: u64,
        mode: libc::mode_t,
    },
}

/// When the directory on disk that holds this one's writable names was last changed. `None` if the
/// bundle's index says all there is to say of this directory and of those in it.
#[inline]
pub fn last_change(directory: Entry) -> Option<libc::timespec> {
    let area = area::current()?;
    // One that cannot be examined holds nothing of this user's.
    let status = system::stat(area.real_path(directory, b"").as_c_str()).ok()?;
    Some(system::modified(&status))
}

/// `None` if the bundle's own list is right.
pub fn listing(directory: Entry<'static>) -> Result<Option<Vec<Listed>>> {
    let (Some(area), Some(_)) = (area::current(), last_change(directory)) else {
        return Ok(None);
    };
    let is_in_root = area.root_of(directory).is_some();
    let is_writable = |name: &[u8]| {
        let is_link = intact(directory.child(name)).is_some_and(|it| it.kind() == Kind::Link);
        is_in_root || (!is_link && area.matches(directory, name))
    };

    let path = area.real_path(directory, b"");
    let mut listed = on_disk(path.as_c_str().to_bytes(), &is_writable)
        .map_err(|error| Errno(error.raw_os_error().unwrap_or(libc::EIO)))?;
    for child in directory.children().map(intact) {
        let root = Root {
            parent: directory,
            name: child.name(),
            shipped: Some(child),
        };
        let has_been_copied = is_writable(child.name()) && is_on_disk(area, root);
        if !has_been_copied && !child.has(Flags::UNLISTED) {
            listed.push(Listed::Shipped(child));
        }
    }
    Ok(Some(listed))
}

fn on_disk(directory: &[u8], is_wanted: &dyn Fn(&[u8]) -> bool) -> io::Result<Vec<Listed>> {
    let mut listed = Vec::new();
    for entry in fs::read_dir(as_path(directory))? {
        let entry = entry?;
        let name = entry.file_name().into_vec();
        if !is_wanted(&name) {
            continue;
        }
        let status = match entry.metadata() {
            // Another process has just removed it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            status => status?,
        };
        listed.push(Listed::OnDisk {
            name,
            inode: status.ino(),
            mode: status.mode(),
        });
    }
    Ok(listed)
}
