//! Decides where each part of a recorded process's memory will come from when it is resumed.

use core::ffi::CStr;
use core::ops::Range;

use rustix::fd::OwnedFd;
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::mm::{self, MprotectFlags, ProtFlags};
use zerocopy::IntoBytes;

use super::super::layout::{Region, Source};
use super::super::system;
use super::maps::Mapping;
use crate::cpu::PAGE;

/// For a shorter run of empty pages, a mapping of its own would cost more than it saves.
const SHORTEST_GAP: usize = 16 * PAGE;

/// A list in memory that has been set aside.
pub struct List<'a, T> {
    room: &'a mut [T],
    length: usize,
}

impl<'a, T: Copy> List<'a, T> {
    pub fn within(room: &'a mut [T]) -> Self {
        Self { room, length: 0 }
    }

    pub fn add(&mut self, items: &[T]) -> Result<()> {
        let places = self.room.get_mut(self.length..self.length + items.len());
        places.ok_or(Errno::NOMEM)?.copy_from_slice(items);
        self.length += items.len();
        Ok(())
    }

    pub fn items(&mut self) -> &mut [T] {
        &mut self.room[..self.length]
    }
}

pub struct Survey<'a> {
    pub regions: List<'a, Region>,
    /// The host's files that regions come from.
    pub paths: List<'a, u8>,
    last_path: usize,
    program_inode: u64,
    page_map: OwnedFd,
}

impl<'a> Survey<'a> {
    pub fn new(regions: &'a mut [Region], paths: &'a mut [u8]) -> Result<Self> {
        Ok(Self {
            regions: List::within(regions),
            paths: List::within(paths),
            last_path: 0,
            program_inode: fs::stat(c"/proc/self/exe")?.st_ino,
            page_map: fs::open(c"/proc/self/pagemap", OFlags::CLOEXEC, Mode::empty())?,
        })
    }

    pub fn add(&mut self, mapping: &Mapping) -> Result<()> {
        if mapping.inode == 0 {
            return self.add_anonymous(mapping);
        }
        let mut is_changed = false;
        self.for_each_page(mapping.range.clone(), |_, _, is_private| {
            is_changed |= is_private;
            Ok(())
        })?;
        let source = if is_changed {
            make_readable(mapping)?;
            Source::Image
        } else if mapping.access.is_empty() {
            Source::Zeros
        } else {
            self.source_of_file(mapping)?
        };
        self.push(
            mapping.range.clone(),
            mapping.access,
            source,
            mapping.offset,
        )
    }

    /// A file that is gone, as an in-memory one will be, has to be part of the image.
    fn source_of_file(&mut self, mapping: &Mapping) -> Result<Source> {
        let start = self.paths.length;
        self.paths.add(mapping.path)?;
        self.paths.add(&[0])?;
        let (earlier, path) = self.paths.items().split_at(start);
        let status = fs::stat(CStr::from_bytes_until_nul(path).unwrap_or_default());
        let source = if !status.is_ok_and(|status| status.st_ino == mapping.inode) {
            Source::Image
        } else if mapping.inode == self.program_inode {
            Source::Program
        } else if earlier[self.last_path..] == *path {
            Source::HostFile(self.last_path as u32)
        } else {
            self.last_path = start;
            return Ok(Source::HostFile(start as u32));
        };
        self.paths.length = start;
        Ok(source)
    }

    fn add_anonymous(&mut self, mapping: &Mapping) -> Result<()> {
        let access = mapping.access;
        let mut is_readable = access.contains(ProtFlags::READ);
        // Where the present run of empty pages starts.
        let mut gap = mapping.range.start;
        self.for_each_page(mapping.range.clone(), |survey, page, is_private| {
            if !is_private {
                return Ok(());
            }
            if !core::mem::replace(&mut is_readable, true) {
                make_readable(mapping)?;
            }
            // SAFETY: the page is mapped and readable, and no other thread runs.
            let words = unsafe { &*(page as *const [usize; PAGE / size_of::<usize>()]) };
            if words.iter().all(|&word| word == 0) {
                return Ok(());
            }
            survey.add_gap(gap..page, access, is_readable)?;
            gap = page + PAGE;
            let source = match starts_mapped_block(words) {
                true => Source::Copy,
                false => Source::Image,
            };
            survey.push(page..gap, access, source, 0)
        })?;
        self.add_gap(gap..mapping.range.end, access, is_readable)
    }

    fn add_gap(&mut self, gap: Range<usize>, access: ProtFlags, is_readable: bool) -> Result<()> {
        let follows_image = self.regions.items().last().is_some_and(|last| {
            last.source() == Source::Image && last.end == gap.start && last.access() == access
        });
        match gap.len() {
            0 => Ok(()),
            ..SHORTEST_GAP if follows_image && is_readable => {
                self.push(gap, access, Source::Image, 0)
            }
            _ => self.push(gap, access, Source::Zeros, 0),
        }
    }

    pub fn push(
        &mut self,
        range: Range<usize>,
        access: ProtFlags,
        source: Source,
        offset: u64,
    ) -> Result<()> {
        if let Some(last) = self.regions.items().last_mut()
            && (last.end, last.access(), last.source()) == (range.start, access, source)
            && matches!(source, Source::Zeros | Source::Image)
        {
            last.end = range.end;
            return Ok(());
        }
        self.regions
            .add(&[Region::new(range, access, source, offset)])
    }

    /// Calls `visit` with each page, and whether this process has a copy of its own.
    fn for_each_page(
        &mut self,
        range: Range<usize>,
        mut visit: impl FnMut(&mut Self, usize, bool) -> Result<()>,
    ) -> Result<()> {
        const IS_PRESENT_OR_SWAPPED: u64 = 3 << 62;
        const IS_OF_A_FILE: u64 = 1 << 61;
        let mut entries = [0u64; 512];
        for start in range.clone().step_by(entries.len() * PAGE) {
            let count = ((range.end - start) / PAGE).min(entries.len());
            let offset = (start / PAGE * size_of::<u64>()) as u64;
            system::read_at(&self.page_map, entries[..count].as_mut_bytes(), offset)?;
            for (place, entry) in entries[..count].iter().enumerate() {
                let is_private = entry & IS_PRESENT_OR_SWAPPED != 0 && entry & IS_OF_A_FILE == 0;
                visit(self, start + place * PAGE, is_private)?;
            }
        }
        Ok(())
    }
}

/// Whether this page starts a block for which `malloc` has made a mapping. `realloc` would have the
/// kernel extend that mapping, which for one of the image would run past the file's end. With this
/// page apart from the rest, the kernel refuses, and `realloc` copies.
fn starts_mapped_block(words: &[usize]) -> bool {
    const IS_MAPPED: usize = 2;
    words[0] == 0 && words[1] > PAGE && words[1] % PAGE == IS_MAPPED
}

fn make_readable(mapping: &Mapping) -> Result<()> {
    if mapping.access.contains(ProtFlags::READ) {
        return Ok(());
    }
    let (start, length) = (mapping.range.start as *mut _, mapping.range.len());
    // SAFETY: this process is not going to use the memory again.
    unsafe { mm::mprotect(start, length, MprotectFlags::READ) }
}
