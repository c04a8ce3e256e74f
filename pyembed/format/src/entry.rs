//! One file, directory or link of a bundle.

use core::cmp::Ordering;
use core::ops::Range;

use crate::elf::page_size;
use crate::error::{Error, Result};
use crate::index::{Checked, Index};
use crate::layout::{Codec, Flags, Kind, Record, slice};

const DAMAGED: Error = Error::Damaged("index");

/// An entry whose record has been checked.
///
/// The check has shown every range to be in bounds. Slices are still taken with `get`, so that no
/// code that could panic is linked into the launcher or called in a signal handler.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(crate) index: &'a Index<'a>,
    id: u32,
    record: &'a Record,
    kind: Kind,
    text: &'a [u8],
}

impl<'a> Entry<'a> {
    pub(crate) fn with_id(index: &'a Index<'a>, id: u32) -> Result<Self> {
        let Checked { record, kind, text } = index.record(id).ok_or(DAMAGED)?;
        Ok(Self {
            index,
            id,
            record,
            kind,
            text,
        })
    }

    /// The position in the index.
    pub fn id(self) -> u32 {
        self.id
    }

    /// The last component of the path; empty for the root.
    pub fn name(self) -> &'a [u8] {
        self.text.get(..self.name_length()).unwrap_or_default()
    }

    /// What `readlink` gives for a link; empty for other entries.
    pub fn link_text(self) -> &'a [u8] {
        self.text.get(self.name_length()..).unwrap_or_default()
    }

    fn name_length(self) -> usize {
        self.record.name_length.get().into()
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
        if !self.is_file() {
            return &[];
        }
        slice(self.index.bytes, self.offset(), self.record.stored.get()).unwrap_or_default()
    }

    /// A file's contents, unless they are compressed.
    pub fn raw(self) -> Option<&'a [u8]> {
        (self.kind == Kind::File(Codec::Raw)).then(|| self.stored())
    }

    /// Whether a file is stored so that this kernel can map it.
    pub fn can_be_mapped(self) -> bool {
        self.raw().is_some() && self.offset().is_multiple_of(page_size())
    }

    /// The BLAKE3 hash that a file's contents should have.
    pub fn hash(self) -> &'a [u8; 32] {
        self.index.hashes.get(self.id as usize).unwrap_or(&[0; 32])
    }

    /// What a link finally leads to, or the entry itself.
    pub fn follow(self) -> Result<Self> {
        if self.kind != Kind::Link {
            return Ok(self);
        }
        let target = Self::with_id(self.index, self.record.start.get() as u32)?;
        if target.kind == Kind::Link {
            return Err(DAMAGED);
        }
        Ok(target)
    }

    /// The directory that holds this entry, unless it is the root.
    pub fn parent(self) -> Result<Option<Self>> {
        if self.id == 0 {
            return Ok(None);
        }
        Self::with_id(self.index, self.record.parent.get()).map(Some)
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
            index: self.index,
            ids,
        }
    }

    /// The children from the first whose name is not less than `name`.
    pub fn children_from(self, name: &[u8]) -> Result<Children<'a>> {
        let all = self.children().ids;
        let (mut low, mut high) = (all.start, all.end);
        while low < high {
            let middle = low + (high - low) / 2;
            match Self::with_id(self.index, middle)?.name().cmp(name) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => {
                    low = middle;
                    break;
                }
            }
        }
        Ok(Children {
            index: self.index,
            ids: low..all.end,
        })
    }

    /// The child with this name. A link is not followed.
    pub fn child(self, name: &[u8]) -> Result<Option<Self>> {
        let candidate = self.children_from(name)?.next().transpose()?;
        Ok(candidate.filter(|child| child.name() == name))
    }

    /// The entry at a path below this one. Links are followed; `.` and `..` are ordinary names.
    pub fn descend(self, path: &[u8]) -> Result<Option<Self>> {
        let mut entry = self;
        for name in crate::path::BundlePath::new(path).names() {
            let Some(child) = entry.child(name)? else {
                return Ok(None);
            };
            entry = child.follow()?;
        }
        Ok(Some(entry))
    }

    /// Writes `prefix`, then `/name` for each level below the root, to the end of `buffer`.
    /// Returns that part of it.
    pub fn path_in<'b>(self, prefix: &[u8], buffer: &'b mut [u8]) -> Result<&'b [u8]> {
        let mut start = buffer.len();
        let mut prepend = |text: &[u8]| {
            let end = start;
            start = end.checked_sub(text.len()).ok_or(DAMAGED)?;
            buffer
                .get_mut(start..end)
                .ok_or(DAMAGED)?
                .copy_from_slice(text);
            Ok(())
        };
        let mut entry = self;
        while let Some(parent) = entry.parent()? {
            prepend(entry.name())?;
            prepend(b"/")?;
            entry = parent;
        }
        prepend(prefix)?;
        buffer.get(start..).ok_or(DAMAGED)
    }
}

/// The entries of one directory.
#[derive(Clone)]
pub struct Children<'a> {
    index: &'a Index<'a>,
    ids: Range<u32>,
}

impl<'a> Iterator for Children<'a> {
    type Item = Result<Entry<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        let id = self.ids.nth(skipped)?;
        Some(Entry::with_id(self.index, id))
    }
}
