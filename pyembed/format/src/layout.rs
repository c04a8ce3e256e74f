//! The structures as they are stored. All byte-to-struct casts of the format start here.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

pub(crate) const MAGIC: [u8; 8] = *b"\x89PYBUNDL";

/// The format version that this crate writes. It reads the earlier ones too.
pub const VERSION: u32 = 2;

/// The smallest page of any system. A bundle in its file, and native code in a bundle, are aligned
/// to a multiple of it.
pub const PAGE_SIZE: u64 = 4096;

pub(crate) type Hash = [u8; 32];

/// A range of bytes, relative to the start of the bundle.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Span {
    pub offset: U64,
    pub length: U64,
}

impl Span {
    pub fn of(self, bytes: &[u8]) -> Option<&[u8]> {
        slice(bytes, self.offset.get(), self.length.get())
    }
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Header {
    pub magic: [u8; 8],
    pub version: U32,
    pub checksum: U32,
    pub length: U64,
    pub id: [u8; 16],
    pub settings: Span,
    pub records: Span,
    pub names: Span,
    pub dictionary: Span,
    pub startup: Span,
    pub hashes: Span,
}

impl Header {
    pub fn expected_checksum(&self, settings: &[u8]) -> u32 {
        checksum(
            0,
            &self.as_bytes()[core::mem::offset_of!(Self, length)..],
            settings,
        )
    }
}

/// One file, directory or link. What `start`, `stored` and `size` mean depends on the kind.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Record {
    pub checksum: U32,
    pub parent: U32,
    /// The offset of a file's contents, a directory's first child, or a link's target.
    pub start: U64,
    /// The length of a file's contents as stored.
    pub stored: U64,
    /// A file's size, a directory's number of children, or the length of a link's text.
    pub size: U64,
    pub name_offset: U32,
    pub name_length: U16,
    pub kind: u8,
    pub flags: u8,
}

impl Record {
    /// `text` is the record's name, followed by the link's text if it is a link.
    pub fn expected_checksum(&self, id: u32, text: &[u8]) -> u32 {
        checksum(
            id,
            &self.as_bytes()[core::mem::offset_of!(Self, parent)..],
            text,
        )
    }
}

/// What an entry is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Holds other entries.
    Directory,
    /// A symbolic link to another entry.
    Link,
    /// Has contents, stored in the given way.
    File(Codec),
}

/// How a file's contents are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Codec {
    /// As they are.
    Raw,
    /// One zstd frame.
    Zstd,
    /// One zstd frame that needs the bundle's dictionary.
    ZstdDictionary,
    /// A table of offsets, then one zstd frame for each chunk, so that a part can be read alone.
    ZstdChunks,
    /// One LZ4 block, which is larger than a zstd frame and several times faster to read.
    Lz4,
}

impl Codec {
    /// The size of the largest file that may be a [`Codec::Lz4`] block.
    pub const LARGEST_LZ4: u64 = 64 << 20;
}

impl Kind {
    /// The byte that stands for this kind.
    pub fn to_byte(self) -> u8 {
        match self {
            Self::Directory => 0,
            Self::Link => 1,
            Self::File(Codec::Raw) => 2,
            Self::File(Codec::Zstd) => 3,
            Self::File(Codec::ZstdDictionary) => 4,
            Self::File(Codec::ZstdChunks) => 5,
            Self::File(Codec::Lz4) => 6,
        }
    }

    /// The inverse of [`Kind::to_byte`].
    pub fn from_byte(byte: u8) -> Option<Self> {
        Some(match byte {
            0 => Self::Directory,
            1 => Self::Link,
            2 => Self::File(Codec::Raw),
            3 => Self::File(Codec::Zstd),
            4 => Self::File(Codec::ZstdDictionary),
            5 => Self::File(Codec::ZstdChunks),
            6 => Self::File(Codec::Lz4),
            _ => return None,
        })
    }
}

/// Properties of an entry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Flags(pub(crate) u8);

impl Flags {
    /// No property.
    pub const NONE: Self = Self(0);
    /// The file has execute permission.
    pub const EXECUTABLE: Self = Self(1);
    /// The entry is found by name, but left out of its directory's listing.
    pub const UNLISTED: Self = Self(2);
    /// The entry and all below it are placed on disk for other programs.
    pub const EXTRACTED: Self = Self(4);

    /// Whether every property of `other` is set.
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl core::ops::BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

pub(crate) fn slice(bytes: &[u8], offset: u64, length: u64) -> Option<&[u8]> {
    bytes
        .get(usize::try_from(offset).ok()?..)?
        .get(..usize::try_from(length).ok()?)
}

/// Detects accidental damage in a few nanoseconds, so that every record can be checked as it is
/// used.
fn checksum(seed: u32, fields: &[u8], text: &[u8]) -> u32 {
    let mix = |state: u64, word: u64| {
        (state ^ word)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(29)
    };
    let mut state = u64::from(seed) + 1;
    for part in [fields, text] {
        let (words, rest) = part.as_chunks::<8>();
        for word in words {
            state = mix(state, u64::from_le_bytes(*word));
        }
        state = mix(
            state,
            rest.iter()
                .fold(1, |word, &byte| word << 8 | u64::from(byte)),
        );
    }
    (state ^ state >> 32) as u32
}
