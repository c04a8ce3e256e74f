//! Decides whether a writable path is served from the bundle or from the disk.

use pyembed_format::pattern::DATABASE_MAGIC;
use pyembed_format::{Entry, Flags};

use super::area::{self, Area, Root};
use super::{copies, records};
use crate::descriptor;
use crate::paths::intact;
use crate::read_only::{self, Reason};
use crate::resolve::{Links, Lookup, Walk, walk};
use crate::system::{self, Errno, Result, StackPath, StackString};

/// What the program means to do with a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    /// To ask about it, or list it.
    Look,
    Read,
    /// To hand it to someone who may write there or wait for writes, but can do without.
    Share,
    Write,
}

pub enum Located {
    /// At [`Writable::real_path`].
    OnDisk,
    Shipped(Lookup<'static>),
}

/// A path that `writable` covers.
#[derive(Clone, Copy)]
pub struct Writable<'a> {
    area: &'static Area,
    root: Root<'a>,
    /// The root's parent, or an entry in the root.
    start: Entry<'static>,
    /// The path from there, which does not leave the root.
    rest: &'a [u8],
    links: Links,
}

impl<'a> Writable<'a> {
    pub(super) fn new(
        area: &'static Area,
        root: Root<'a>,
        start: Entry<'static>,
        rest: &'a [u8],
        links: Links,
    ) -> Self {
        Self {
            area,
            root,
            start,
            rest,
            links,
        }
    }

    pub fn real_path(self) -> StackPath {
        self.area.real_path(self.start, self.rest)
    }

    /// The part of the real path that comes before [`Self::rest`].
    pub fn real_start(self) -> StackPath {
        self.area.real_path(self.start, b"")
    }

    /// The end of the path as it was given, which is the same on disk.
    pub fn rest(self) -> &'a [u8] {
        self.rest
    }

    /// Makes the user's copy if `intent` needs one, and brings an existing one up to date.
    #[inline(never)]
    pub fn locate(self, intent: Intent) -> Located {
        let reason = match self.area.directory {
            Err(reason) => reason,
            Ok(_) => match self.prepare(intent) {
                Ok(true) => return Located::OnDisk,
                Ok(false) => return Located::Shipped(self.shipped()),
                Err(errno) if !is_unusable(errno) => {
                    return Located::Shipped(Lookup::Failed(errno.0));
                }
                // A copy that cannot be brought up to date is still the user's.
                Err(_) if is_on_disk(self.area, self.root) => return Located::OnDisk,
                Err(_) => Reason::NoDataDirectory,
            },
        };
        if intent == Intent::Write {
            read_only::note(Some(reason));
        }
        Located::Shipped(self.shipped())
    }

    /// Returns whether the path is on disk now.
    fn prepare(self, intent: Intent) -> Result<bool> {
        let Self { area, root, .. } = self;
        if root.shipped.is_some_and(|entry| area.is_settled(entry)) {
            return Ok(true);
        }
        let exists = is_on_disk(area, root);
        let needs_copy = || match intent {
            Intent::Look => false,
            Intent::Read => is_database(self.shipped()),
            Intent::Share | Intent::Write => true,
        };
        if !exists && !needs_copy() {
            return Ok(false);
        }
        match root.shipped {
            Some(entry) => copies::settle(area, root.parent, entry)?,
            None if exists => {}
            None => drop(copies::make_directory(area, root.parent)?),
        }
        Ok(true)
    }

    fn shipped(self) -> Lookup<'static> {
        match intact(walk(self.start, self.rest, self.links)) {
            Walk::Inside(lookup) => lookup,
            // Only `..` after a link can do that.
            Walk::Outside(_) => Lookup::Failed(libc::ENOENT),
        }
    }
}

/// Whether the error says that the data directory is not this user's to write.
fn is_unusable(errno: Errno) -> bool {
    use libc::{EACCES, ENOENT, ENOTDIR, EPERM, EROFS};
    matches!(errno.0, EACCES | ENOENT | ENOTDIR | EPERM | EROFS)
}

/// Whether the user has a copy of the root, or had one and removed it.
#[inline(never)]
pub fn is_on_disk(area: &Area, root: Root) -> bool {
    let status = system::stat_at(
        libc::AT_FDCWD,
        area.real_path(root.parent, root.name).as_c_str(),
        libc::AT_SYMLINK_NOFOLLOW,
    );
    status.is_ok() || root.shipped.is_some_and(|it| records::exists(area, it))
}

/// A reader of a database takes locks, and must see what other processes write meanwhile.
fn is_database(lookup: Lookup) -> bool {
    const SMALLEST_PAGE: u64 = 512;
    let Lookup::Found(entry) = lookup else {
        return false;
    };
    if !entry.is_file() || entry.size() % SMALLEST_PAGE != 0 {
        return false;
    }
    // The caller's own attempt reports a file that cannot be read.
    let mut start = [0; DATABASE_MAGIC.len()];
    descriptor::open(entry).is_ok_and(|file| file.read_at(&mut start, 0) == Ok(DATABASE_MAGIC))
}

/// Whether this is the bundle's bytecode of a module that the user has a copy of. Python would run
/// it without a look at the source.
#[inline]
pub fn is_outdated_bytecode(entry: Entry<'static>) -> bool {
    let Some(area) = area::current() else {
        return false;
    };
    let root = source_of(area, entry).and_then(|source| area.root_of(source));
    root.is_some_and(|(root, _)| is_on_disk(area, root))
}

fn source_of(area: &Area, bytecode: Entry<'static>) -> Option<Entry<'static>> {
    let tag = area.bundle.settings().cache_tag.as_bytes();
    let name = bytecode.name().strip_suffix(b".pyc")?;
    let stem_and_dot = name.get(..system::find(name, tag)?)?;
    let cache = intact(bytecode.parent()).filter(|cache| cache.has(Flags::UNLISTED))?;
    let source = StackString::<256>::of(&[stem_and_dot, b"py"]);
    intact(intact(cache.parent())?.child(source.as_c_str().to_bytes()))
}
