//! Which directories other users can tamper with.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The user whose rights this process has.
pub fn user() -> u32 {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}

/// Whether only this user and the administrator can replace `directory`, or what this user makes in
/// it. The path must be canonical.
pub fn keeps_names(directory: &Path) -> io::Result<bool> {
    // In a user namespace, root's directories belong to some other number.
    let owners = [0, fs::metadata("/")?.uid(), user()];
    // SAFETY: `getegid` has no preconditions.
    let own_group = unsafe { libc::getegid() };
    all_ancestors(directory, |status| {
        // Many systems give each user a group of the same number, and make new directories writable
        // for it.
        let is_personal_group = status.gid() == own_group && own_group == user();
        let others_write = status.mode() & if is_personal_group { 0o002 } else { 0o022 } != 0;
        let is_sticky = status.mode() & libc::S_ISVTX != 0;
        owners.contains(&status.uid()) && (is_sticky || !others_write)
    })
}

/// Whether only root can choose what `directory` holds. The path must be canonical.
pub fn belongs_to_system(directory: &Path) -> io::Result<bool> {
    all_ancestors(directory, |status| {
        status.uid() == 0 && status.mode() & 0o022 == 0
    })
}

fn all_ancestors(directory: &Path, test: impl Fn(&Metadata) -> bool) -> io::Result<bool> {
    for ancestor in directory.ancestors() {
        let status = fs::symlink_metadata(ancestor)?;
        if !status.is_dir() || !test(&status) {
            return Ok(false);
        }
    }
    Ok(true)
}
