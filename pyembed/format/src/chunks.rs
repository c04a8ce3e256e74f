//! Large files, which are compressed in chunks so that a part can be read alone.

use crate::{Codec, Entry, Kind};

/// The table is a frame that zstd skips. Any value of this number's last four bits marks such a
/// frame.
#[cfg(feature = "write")]
const SKIPPABLE: u32 = 0x184d_2a50;
/// The length of that number and of the frame's size, which the offsets follow.
const TABLE_HEADER_LENGTH: usize = 8;

/// How much of a file each chunk holds: 1 MiB, halved some number of times.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ChunkSize {
    halvings: u8,
}

impl ChunkSize {
    /// 1 MiB, which compresses best. Version 1 of the format has no other size.
    pub const LARGEST: Self = Self { halvings: 0 };
    /// 16 KiB, which takes some tens of microseconds to decompress.
    pub const SMALL: Self = Self { halvings: 6 };

    /// The size in bytes.
    pub const fn bytes(self) -> u64 {
        (1 << 20) >> self.halvings
    }

    /// The start of a [`Codec::ZstdChunks`] file whose frames have these lengths.
    #[cfg(feature = "write")]
    pub fn table(self, frame_lengths: &[u64]) -> Vec<u8> {
        let size = (frame_lengths.len() as u32 + 1) * 8;
        let mut table = Vec::new();
        table.extend((SKIPPABLE | u32::from(self.halvings)).to_le_bytes());
        table.extend(size.to_le_bytes());
        let mut offset = u64::from(size) + TABLE_HEADER_LENGTH as u64;
        table.extend(offset.to_le_bytes());
        for length in frame_lengths {
            offset += length;
            table.extend(offset.to_le_bytes());
        }
        table
    }
}

impl<'a> Entry<'a> {
    /// The size of the file's chunks, if it is stored in chunks.
    pub fn chunk_size(self) -> Option<ChunkSize> {
        if self.kind() != Kind::File(Codec::ZstdChunks) {
            return None;
        }
        let first_byte = self.stored().first()?;
        Some(ChunkSize {
            halvings: first_byte & 0xf,
        })
    }

    /// The zstd frames of `count` chunks from the one numbered `first`. `None` if the table is
    /// damaged.
    pub fn chunk_frames(self, first: usize, count: usize) -> Option<&'a [u8]> {
        let stored = self.stored();
        let (offsets, _) = stored.get(TABLE_HEADER_LENGTH..)?.as_chunks();
        let start = u64::from_le_bytes(*offsets.get(first)?);
        let end = u64::from_le_bytes(*offsets.get(first.checked_add(count)?)?);
        stored.get(start as usize..end as usize)
    }
}
