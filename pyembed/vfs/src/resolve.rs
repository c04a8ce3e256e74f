//! Path resolution inside a bundle, by the kernel's rules. No state and no system calls.

use pyembed_format::{Entry, Kind, ROOT, Result};

use crate::system::Errno;

const LONGEST_NAME: usize = 255;

/// Whether a link at the end of a path is followed.
#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    Follow,
    Keep,
}

/// What a path names in the bundle.
#[derive(Clone, Copy)]
pub enum Lookup<'a> {
    Found(Entry<'a>),
    /// Only the last name is missing, so a writable file system could create it.
    Absent,
    Failed(libc::c_int),
}

/// Where a walk ends.
pub enum Walk<'a> {
    Inside(Lookup<'a>),
    /// `..` led out of the bundle. The path from this position on is relative to the host's root.
    Outside(usize),
}

impl<'a> Lookup<'a> {
    /// Whether nothing has this path, as opposed to the path being wrong in some other way.
    pub fn is_missing(self) -> bool {
        matches!(self, Self::Absent | Self::Failed(libc::ENOENT))
    }

    /// The entry, or the error for a call that needs one.
    pub fn entry(self) -> std::result::Result<Entry<'a>, Errno> {
        match self {
            Self::Found(entry) => Ok(entry),
            Self::Absent => Err(Errno(libc::ENOENT)),
            Self::Failed(code) => Err(Errno(code)),
        }
    }
}

/// Follows `path` from `start`. Leading slashes are ignored.
pub fn walk<'a>(start: Entry<'a>, path: &[u8], links: Links) -> Result<Walk<'a>> {
    let failed = |code| Ok(Walk::Inside(Lookup::Failed(code)));
    if path.len() >= libc::PATH_MAX as usize {
        return failed(libc::ENAMETOOLONG);
    }
    let mut entry = start;
    let mut next = 0;
    for name in path.split(|&byte| byte == b'/') {
        let end = next + name.len();
        next = end + 1;
        if path.is_empty() {
            // Splitting gave one empty name, but no slash follows `start`.
            break;
        }
        entry = entry.follow()?;
        if !entry.is_directory() {
            // A leading slash is what joins the path to `start`, so it too needs a directory.
            return failed(libc::ENOTDIR);
        }
        entry = match name {
            b"" | b"." => entry,
            b".." => match entry.parent()? {
                Some(parent) => parent,
                None => return Ok(Walk::Outside(end)),
            },
            _ if name.len() > LONGEST_NAME => return failed(libc::ENAMETOOLONG),
            _ => match entry.child(name)? {
                Some(child) => child,
                None if path.iter().skip(end).all(|&byte| byte == b'/') => {
                    return Ok(Walk::Inside(Lookup::Absent));
                }
                None => return failed(libc::ENOENT),
            },
        };
    }
    Ok(Walk::Inside(Lookup::Found(if links == Links::Follow {
        entry.follow()?
    } else {
        entry
    })))
}

/// The limits that `openat2` can put on a walk.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Confinement {
    /// It fails if it would leave its start.
    pub beneath: bool,
    /// It takes its start for the root.
    pub in_root: bool,
    /// It fails at a link.
    pub no_links: bool,
}

/// Follows `path` from `start`, within limits. It never leaves the bundle.
pub fn walk_confined<'a>(
    start: Entry<'a>,
    path: &[u8],
    links: Links,
    limits: Confinement,
) -> Result<Lookup<'a>> {
    if path.is_empty() {
        return Ok(Lookup::Failed(libc::ENOENT));
    }
    if limits.beneath && path.starts_with(b"/") {
        return Ok(Lookup::Failed(libc::EXDEV));
    }
    let mut entry = start;
    let mut names = path.split(|&byte| byte == b'/').peekable();
    while let Some(name) = names.next() {
        let is_last = names.peek().is_none();
        let stays =
            name.is_empty() || (name == b".." && limits.in_root && entry.id() == start.id());
        entry = match walk(entry, if stays { b"." } else { name }, Links::Keep)? {
            Walk::Inside(Lookup::Found(next)) => next,
            Walk::Inside(Lookup::Absent) if !is_last => return Ok(Lookup::Failed(libc::ENOENT)),
            Walk::Inside(other) => return Ok(other),
            Walk::Outside(_) => return Ok(Lookup::Failed(libc::EXDEV)),
        };
        if entry.kind() == Kind::Link && (!is_last || links == Links::Follow) {
            if limits.no_links {
                return Ok(Lookup::Failed(libc::ELOOP));
            }
            entry = entry.follow()?;
        }
        if (limits.beneath || limits.in_root) && !is_within(entry, start)? {
            return Ok(Lookup::Failed(libc::EXDEV));
        }
    }
    Ok(Lookup::Found(entry))
}

fn is_within(mut entry: Entry, directory: Entry) -> Result<bool> {
    while entry.id() != directory.id() {
        let Some(parent) = entry.parent()? else {
            return Ok(false);
        };
        entry = parent;
    }
    Ok(true)
}

/// If `path` is `directory` or lies below it, the rest of it.
pub fn strip_directory<'a>(path: &'a [u8], directory: &[u8]) -> Option<&'a [u8]> {
    path.strip_prefix(directory)
        .filter(|rest| matches!(rest.first(), None | Some(b'/')))
}

/// The entry that an absolute path in the usual spelling names.
pub fn absolute<'a>(root: Entry<'a>, path: &[u8]) -> Result<Option<Lookup<'a>>> {
    let Some(rest) = strip_directory(path, ROOT.as_bytes()) else {
        return Ok(None);
    };
    Ok(match walk(root, rest, Links::Follow)? {
        Walk::Inside(lookup) => Some(lookup),
        Walk::Outside(_) => None,
    })
}
