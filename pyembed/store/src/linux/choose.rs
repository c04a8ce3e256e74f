//! Chooses the store's directory. Other programs reach it by path, so nobody else may be able to
//! change what that path leads to.

use core::ffi::CStr;

use rustix::fd::{AsFd, AsRawFd, OwnedFd};
use rustix::fs::{self, Access, AtFlags, CWD, Mode, OFlags, StatVfsMountFlags};
use rustix::io::{Errno, Result};
use rustix::process::{getegid, geteuid};

use super::files::{create_directory, open_directory};
use super::text::{LONGEST_PATH, Name, Text, decimal};

/// The directories that the environment names. One that is not absolute is ignored.
#[derive(Clone, Copy, Default)]
pub struct Places<'a> {
    /// `XDG_CACHE_HOME`.
    pub cache: Option<&'a CStr>,
    /// `HOME`.
    pub home: Option<&'a CStr>,
    /// `TMPDIR`.
    pub temporary: Option<&'a CStr>,
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    /// A directory that has to exist.
    base: &'a CStr,
    /// The path from there to the store's parent, which is created.
    below: &'a [u8],
    /// Whether other users have their stores there too.
    is_shared: bool,
}

/// Whether a directory that does not exist is made.
#[derive(Clone, Copy, PartialEq)]
enum Missing {
    Create,
    Fail,
}

/// What `attempt` first gives for a private directory that exists. Nothing is written.
pub(crate) fn search_each<T>(
    places: Places,
    mut attempt: impl FnMut(&OwnedFd) -> Result<T>,
) -> Option<T> {
    // Whatever is wrong with one place, the remedy is the next.
    candidates(places)
        .find_map(|candidate| attempt(&open(candidate, false, Missing::Fail).ok()?).ok())
}

/// What `attempt` first gives for a private directory, which it is given with its real path.
pub(crate) fn try_each<T>(
    places: Places,
    mut attempt: impl FnMut(&OwnedFd, &[u8]) -> Result<T>,
) -> Option<T> {
    // A file system that runs no programs is better than none.
    for must_execute in [true, false] {
        for candidate in candidates(places) {
            // Whatever is wrong with one place, the remedy is the next.
            if let Ok(store) = open(candidate, must_execute, Missing::Create)
                && let Ok(path) = real_path(&store)
                && let Ok(result) = attempt(&store, path.as_bytes())
            {
                return Some(result);
            }
        }
    }
    None
}

fn candidates(places: Places<'_>) -> impl Iterator<Item = Candidate<'_>> {
    let is_absolute = |path: &&CStr| path.to_bytes().starts_with(b"/");
    let own = match places.cache.filter(is_absolute) {
        Some(cache) => Some((c"/", cache.to_bytes())),
        None => places
            .home
            .filter(is_absolute)
            .map(|home| (home, &b".cache"[..])),
    };
    let own = own.map(|(base, below)| Candidate {
        base,
        below,
        is_shared: false,
    });
    let temporary = places.temporary.filter(is_absolute).into_iter();
    let shared = temporary
        .chain([c"/tmp", c"/dev/shm"])
        .map(|base| Candidate {
            base,
            below: b"",
            is_shared: true,
        });
    own.into_iter().chain(shared)
}

#[inline(never)]
fn open(candidate: Candidate, must_execute: bool, missing: Missing) -> Result<OwnedFd> {
    let parent = open_parent(candidate, missing)?;
    let user = geteuid().as_raw();
    let name = if candidate.is_shared {
        Name::of(&[b"pyembed-", &decimal(user)])?
    } else {
        Name::of(&[b"pyembed"])?
    };
    if must_execute
        && fs::fstatvfs(&parent)?
            .f_flag
            .contains(StatVfsMountFlags::NOEXEC)
    {
        return Err(Errno::ACCESS);
    }
    if missing == Missing::Fail {
        fs::accessat(&parent, name.as_c_str(), Access::EXISTS, AtFlags::empty())?;
    }
    check_keeps_names(&parent)?;
    if missing == Missing::Create {
        create_directory(&parent, name.as_c_str(), Mode::RWXU)?;
    }
    let store = open_directory(&parent, name.as_c_str())?;
    let status = fs::fstat(&store)?;
    if status.st_uid != user || status.st_mode & 0o022 != 0 {
        return Err(Errno::PERM);
    }
    Ok(store)
}

fn open_parent(candidate: Candidate, missing: Missing) -> Result<OwnedFd> {
    let mut directory = look_at(CWD, candidate.base)?;
    for name in candidate.below.split(|&byte| byte == b'/') {
        if name.is_empty() {
            continue;
        }
        let name = Name::of(&[name])?;
        if missing == Missing::Create
            && fs::accessat(
                &directory,
                name.as_c_str(),
                Access::EXISTS,
                AtFlags::empty(),
            )
            .is_err()
        {
            // Under `sudo`, root must not leave a directory of its own in the user's home.
            check_keeps_names(&directory)?;
            create_directory(&directory, name.as_c_str(), Mode::RWXU)?;
        }
        directory = look_at(&directory, name.as_c_str())?;
    }
    Ok(directory)
}

/// Opens a directory that this user need not be allowed to list.
fn look_at(parent: impl AsFd, path: &CStr) -> Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    fs::openat(parent, path, flags, Mode::empty())
}

/// Checks that only this user and the administrator can replace `directory`, or what this user
/// makes in it.
fn check_keeps_names(directory: &OwnedFd) -> Result<()> {
    let root = fs::stat(c"/")?;
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let mut current = look_at(directory, c".")?;
    for _ in 0..LONGEST_PATH {
        let status = fs::fstat(&current)?;
        // In a user namespace, root's directories belong to some other number.
        let has_trusted_owner = [0, root.st_uid, user].contains(&status.st_uid);
        // Many systems give each user a group of the same number, which may write to their files.
        let is_personal_group = status.st_gid == group && group == user;
        let others = if is_personal_group { 0o002 } else { 0o022 };
        let is_sticky = Mode::from_raw_mode(status.st_mode).contains(Mode::SVTX);
        if !has_trusted_owner || (status.st_mode & others != 0 && !is_sticky) {
            break;
        }
        if (status.st_dev, status.st_ino) == (root.st_dev, root.st_ino) {
            return Ok(());
        }
        current = look_at(&current, c"..")?;
    }
    Err(Errno::PERM)
}

#[inline(never)]
fn real_path(directory: &OwnedFd) -> Result<Text<LONGEST_PATH>> {
    let link = Name::of(&[b"/proc/self/fd/", &decimal(directory.as_raw_fd() as u32)])?;
    let mut buffer = [0; LONGEST_PATH];
    let length = fs::readlinkat_raw(CWD, link.as_c_str(), &mut buffer)?;
    let path = buffer.get(..length).unwrap_or_default();
    // Neither can be escaped in a search path or a `#!` line.
    if path.contains(&b':') || path.contains(&b'\n') {
        return Err(Errno::INVAL);
    }
    Text::of(&[path])
}
