//! The bytes of an image. Only the build of the launcher that wrote one ever reads it.
//!
//! ```text
//! header | regions | places of the arguments | log | paths | pages
//! ```

use core::ops::Range;

use rustix::mm::ProtFlags;
use xxhash_rust::xxh64::xxh64;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::system::Action;
use crate::text::Text;

pub const MAGIC: [u8; 8] = *b"pyimage\0";
pub const SIGNALS: usize = 64;

pub type Explanation = Text<1016>;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    pub magic: [u8; 8],
    /// Of all that follows this field, up to the pages.
    pub front_checksum: u64,
    pub pages_checksum: u64,
    pub bundle_id: [u8; 16],
    /// Seconds since 1970.
    pub created: i64,
    pub file_length: u64,
    pub pages_offset: u64,
    pub region_count: u64,
    pub place_count: u64,
    pub log_length: u64,
    pub paths_length: u64,
    /// The address of the launcher that recorded it.
    pub launcher: usize,
    /// The address of the `Control`.
    pub control: usize,
    /// The stack as it was given to `ld.so`.
    pub first_stack: usize,
    pub stack_pointer: usize,
    /// The value of `DT_DEBUG`, and the first of the debugger's symbol files.
    pub debugger: [usize; 2],
    pub thread: Thread,
    /// Where the cut is, and why.
    pub explanation: Explanation,
}

/// What the kernel has been told about the main thread and its signals.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Thread {
    pub pointer: usize,
    /// Where glibc keeps the thread's id.
    pub id_address: usize,
    /// The arguments of `set_robust_list`, or zeros.
    pub robust_list: [usize; 2],
    /// Those of `rseq`, or zeros.
    pub sequences: [usize; 4],
    /// A bit for each signal, from 1, that has been given an action.
    pub changed_signals: u64,
    pub actions: [Action; SIGNALS],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Zeros,
    /// Mapped from the image.
    Image,
    /// Read from the image into anonymous memory.
    Copy,
    /// The same, into memory that grows downwards.
    Stack,
    /// Mapped from the program's own file.
    Program,
    /// Mapped from the file whose path is at this offset among the paths.
    HostFile(u32),
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Region {
    pub start: usize,
    pub end: usize,
    /// Where it starts in its file.
    pub offset: u64,
    access: u32,
    source: u32,
}

const OWN_SOURCES: [Source; 5] = [
    Source::Zeros,
    Source::Image,
    Source::Copy,
    Source::Stack,
    Source::Program,
];

impl Region {
    pub fn new(range: Range<usize>, access: ProtFlags, source: Source, offset: u64) -> Self {
        let source = match source {
            Source::HostFile(path) => path + OWN_SOURCES.len() as u32,
            _ => OWN_SOURCES.iter().take_while(|own| **own != source).count() as u32,
        };
        Self {
            start: range.start,
            end: range.end,
            offset,
            access: access.bits(),
            source,
        }
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    pub fn access(&self) -> ProtFlags {
        ProtFlags::from_bits_retain(self.access)
    }

    pub fn source(&self) -> Source {
        match OWN_SOURCES.get(self.source as usize) {
            Some(own) => *own,
            None => Source::HostFile(self.source - OWN_SOURCES.len() as u32),
        }
    }

    pub fn is_in_image(&self) -> bool {
        matches!(self.source(), Source::Image | Source::Copy | Source::Stack)
    }
}

/// Where a library has kept the arguments that its constructor was given.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Place {
    pub list: usize,
    /// Zero if it has not kept their number.
    pub count: usize,
}

/// All of an image but its pages.
#[derive(Clone, Copy)]
pub struct Front<'a> {
    pub header: &'a Header,
    pub regions: &'a [Region],
    pub places: &'a [Place],
    pub log: &'a [u8],
    /// Each with its zero.
    pub paths: &'a [u8],
}

impl<'a> Front<'a> {
    /// `None` unless this is a whole file, whose front is as it was written.
    pub fn of(file: &'a [u8]) -> Option<Self> {
        let (header, rest) = Header::ref_from_prefix(file).ok()?;
        let front = file.get(..header.pages_offset as usize)?;
        let is_intact = header.magic == MAGIC
            && header.file_length == file.len() as u64
            && Some(header.front_checksum) == front_checksum(front);
        if !is_intact {
            return None;
        }
        let (regions, rest) =
            <[Region]>::ref_from_prefix_with_elems(rest, header.region_count as usize).ok()?;
        let (places, rest) =
            <[Place]>::ref_from_prefix_with_elems(rest, header.place_count as usize).ok()?;
        let (log, rest) = rest.split_at_checked(header.log_length as usize)?;
        Some(Self {
            header,
            regions,
            places,
            log,
            paths: rest.get(..header.paths_length as usize)?,
        })
    }

    pub fn length(&self) -> usize {
        self.parts().iter().map(|part| part.len()).sum()
    }

    pub fn parts(&self) -> [&'a [u8]; 5] {
        [
            self.header.as_bytes(),
            self.regions.as_bytes(),
            self.places.as_bytes(),
            self.log,
            self.paths,
        ]
    }
}

pub fn front_checksum(front: &[u8]) -> Option<u64> {
    let covered = front.get(core::mem::offset_of!(Header, pages_checksum)..)?;
    Some(checksum(covered))
}

/// This finds accidents. Whoever can write to the store is the user already.
pub fn checksum(bytes: &[u8]) -> u64 {
    xxh64(bytes, 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_gives_back_its_source() {
        for source in OWN_SOURCES.into_iter().chain([0, 9].map(Source::HostFile)) {
            let region = Region::new(0..1, ProtFlags::READ, source, 0);
            assert_eq!(region.source(), source);
        }
    }
}
