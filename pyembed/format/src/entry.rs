//! One file, directory or link of a bundle.

use core::cmp::Ordering;
use core::ops::Range;

use crate::layout::{Record, slice};
use crate::{Bundle, Codec, Error, Flags, Kind, Result};

/// An entry whose record has been checked.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(crate) bundle: &'a Bundle<'a>,
    pub(crate) id: u32,
    pub(crate) record: &'a Record,
    pub(crate) kind: Kind,
    pub(crate) text: &'a [u8],
}

impl<'a> Entry<'a> {
    /// The position in the index.
    pub fn id(self) -> u32 {
        self.id
    }

    /// The last component of the path; empty for the root.
    pub fn name(self) -> &'a [u8] {
        self.text
            .get(..self.record.name_length.get().into())
            .unwrap_or_default()
    }

    /// What this is.
    pub fn kind(self) -> Kind {
        self.kind
    }

    /// Whether this is a directory.
    pub fn is_directory(self) -> bool {
        self.kind == Kind::Directory
    }

    /// Whether this is a file.
    pub fn is_file(self) -> bool {
        matches!(self.kind, Kind::File(_))
    }

    /// Whether the entry has these properties.
    pub fn has(self, flags: Flags) -> bool {
        Flags(self.record.flags).contains(flags)
    }

    /// The length of a file's contents or a link's text, or a directory's number of children.
    pub fn size(self) -> u64 {
        self.record.size.get()
    }

    /// Where a file's contents start in the bundle.
    pub fn offset(self) -> u64 {
        self.record.start.get()
    }

    /// A file's contents as they are stored; empty for other entries.
    pub fn stored(self) -> &'a [u8] {
        slice(self.bundle.bytes, self.offset(), self.record.stored.get())
            .filter(|_| self.is_file())
            .unwrap_or_default()
    }

    /// A file's contents, unless they are compressed.
    pub fn raw(self) -> Option<&'a [u8]> {
        (self.kind == Kind::File(Codec::Raw)).then(|| self.stored())
    }

    /// The BLAKE3 hash that a file's contents should have.
    pub fn hash(self) -> &'a [u8; 32] {
        self.bundle.hashes.get(self.id as usize).unwrap_or(&[0; 32])
    }

    /// What `readlink` gives for a link; empty for other entries.
    pub fn link_text(self) -> &'a [u8] {
        self.text
            .get(self.record.name_length.get().into()..)
            .unwrap_or_default()
    }

    /// What a link finally leads to, or the entry itself.
    pub fn follow(self) -> Result<Self> {
        if self.kind != Kind::Link {
            return Ok(self);
        }
        let target = self.bundle.entry(self.record.start.get() as u32)?;
        if target.kind == Kind::Link {
            Err(Error::Damaged("index"))
        } else {
            Ok(target)
        }
    }

    /// The directory that holds this entry, unless it is the root.
    pub fn parent(self) -> Result<Option<Self>> {
        if self.id == 0 {
            Ok(None)
        } else {
            self.bundle.entry(self.record.parent.get()).map(Some)
        }
    }

    /// A directory's entries in the order of their names, unlisted ones too.
    pub fn children(self) -> Children<'a> {
        let first = self.record.start.get() as u32;
        let ids = if self.is_directory() {
            first..first + self.size() as u32
        } else {
            0..0
        };
        Children {
            bundle: self.bundle,
            ids,
        }
    }

    /// The children from the first whose name is not less than `name`.
    pub fn children_from(self, name: &[u8]) -> Result<Children<'a>> {
        let mut children = self.children();
        let mut end = children.ids.end;
        while children.ids.start < end {
            let middle = children.ids.start + (end - children.ids.start) / 2;
            match self.bundle.entry(middle)?.name().cmp(name) {
                Ordering::Less => children.ids.start = middle + 1,
                Ordering::Equal => (children.ids.start, end) = (middle, middle),
                Ordering::Greater => end = middle,
            }
        }
        Ok(children)
    }

    /// The child with this name. A link is not followed.
    pub fn child(self, name: &[u8]) -> Result<Option<Self>> {
        Ok(self
            .children_from(name)?
            .next()
            .transpose()?
            .filter(|child| child.name() == name))
    }

    /// The entry at a path below this one. Links are followed; `.` and `..` are names like any other.
    pub fn descend(self, path: &[u8]) -> Result<Option<Self>> {
        let mut entry = self;
        for name in path
            .split(|&byte| byte == b'/')
            .filter(|name| !name.is_empty())
        {
            let Some(child) = entry.child(name)? else {
                return Ok(None);
            };
            entry = child.follow()?;
        }
        Ok(Some(entry))
    }

    /// Writes `prefix`, then `/name` for each level below the root, to the end of `buffer`, and returns that part.
    pub fn path_in<'b>(self, prefix: &[u8], buffer: &'b mut [u8]) -> Result<&'b [u8]> {
        let mut start = buffer.len();
        let mut prepend = |text: &[u8]| {
            start = start
                .checked_sub(text.len())
                .ok_or(Error::Damaged("index"))?;
            buffer
                .iter_mut()
                .skip(start)
                .zip(text)
                .for_each(|(place, byte)| *place = *byte);
            Ok(())
        };
        let mut entry = self;
        while let Some(parent) = entry.parent()? {
            prepend(entry.name())?;
            prepend(b"/")?;
            entry = parent;
        }
        prepend(prefix)?;
        Ok(buffer.get(start..).unwrap_or_default())
    }
}

/// The entries of one directory.
#[derive(Clone)]
pub struct Children<'a> {
    bundle: &'a Bundle<'a>,
    ids: Range<u32>,
}

impl<'a> Iterator for Children<'a> {
    type Item = Result<Entry<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.ids.nth(skipped).map(|id| self.bundle.entry(id))
    }
}
