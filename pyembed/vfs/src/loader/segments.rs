//! Maps a library's segments from a file that holds them, so that processes share their pages.

use pyembed_format::Entry;
use pyembed_format::elf::{
    Elf, PF_W, PT_LOAD, Protection, Segment, page_ceiling, page_floor, page_size,
};

use super::link_map::Object;
use crate::mounted::Mount;
use crate::process::OWN_FILE;
use crate::system::{self, Fd};

const NOT_MAPPED: &str =
    "error: this program cannot go on: it could not map a library into memory\n";

/// For a library that writes to nearly every page of its data as it starts, as CPython does.
pub fn populate_data(elf: &Elf, bias: u64) {
    for load in elf.loads().filter(|load| load.flags.get() & PF_W != 0) {
        let start = page_floor(bias.wrapping_add(load.address.get()));
        let end = bias.wrapping_add(load.data_end());
        system::populate(start as usize, (end - start) as usize);
    }
}

/// The program's own file, opened anew for each load because daemons close all their descriptors.
pub struct BundleFile {
    file: Fd,
    /// Where the bundle starts in it.
    offset: u64,
}

impl BundleFile {
    /// `None` if the file can no longer be read, or the bundle is not part of it. Libraries are
    /// then copied.
    pub fn open(mount: &Mount) -> Option<Self> {
        const COMPARED_LENGTH: usize = 64;
        let file = Fd::open(crate::library::file().unwrap_or(OWN_FILE), libc::O_CLOEXEC).ok()?;
        let bytes = mount.bundle.bytes();
        let offset = if mount.options.launched {
            offset_after_launcher(&file)?
        } else {
            offset_in_host(bytes.as_ptr() as u64)?
        };
        let mut buffer = [0; COMPARED_LENGTH];
        let is_there =
            Some(file.read_at(&mut buffer, offset).ok()?) == bytes.get(..COMPARED_LENGTH);
        (is_there && offset.is_multiple_of(page_size())).then_some(Self { file, offset })
    }

    pub fn at(&self, entry: Entry) -> Original<'_> {
        Original {
            file: &self.file,
            offset: self.offset + entry.offset(),
        }
    }
}

/// Where a library's bytes are on disk.
pub struct Original<'a> {
    file: &'a Fd,
    offset: u64,
}

impl<'a> Original<'a> {
    pub fn whole(file: &'a Fd) -> Self {
        Self { file, offset: 0 }
    }

    /// # Safety
    /// The library's addresses, moved by `bias`, must be reserved for it and not yet in use.
    pub unsafe fn map(&self, elf: &Elf, bias: u64) {
        for load in elf.loads().filter(|load| load.file_size != 0) {
            // SAFETY: the caller vouches for the addresses.
            if unsafe { self.map_segment(elf, load, bias) }.is_err() {
                // `ld.so` cannot be stopped here, and would go on to run zeros.
                system::die(NOT_MAPPED);
            }
        }
    }

    /// Swaps the read-only segments of running code for these same bytes, and frees their `copy`.
    /// Returns whether all were swapped.
    ///
    /// # Safety
    /// This library must be loaded at `bias`, from that `copy` if one is given.
    pub unsafe fn share(&self, elf: &Elf, bias: u64, copy: Option<&Fd>) -> bool {
        // With text relocations, `ld.so` has changed those bytes.
        if elf.has_text_relocations() {
            return false;
        }
        for load in elf.loads().filter(|load| load.is_constant()) {
            // SAFETY: the contents and the protection stay as they are, and the kernel swaps the
            // pages at once.
            if unsafe { self.map_segment(elf, load, bias) }.is_err() {
                return false;
            }
            if let Some(copy) = copy {
                // A page at either end may also belong to another segment.
                copy.discard(
                    page_ceiling(load.offset.get())
                        ..page_floor(load.offset.get() + load.file_size.get()),
                );
            }
        }
        true
    }

    /// # Safety
    /// As for [`Self::map`].
    unsafe fn map_segment(&self, elf: &Elf, load: &Segment, bias: u64) -> system::Result<()> {
        let start = page_floor(bias.wrapping_add(load.address.get()));
        let data_end = bias.wrapping_add(load.data_end());
        let length = (page_ceiling(data_end) - start) as usize;
        let protection = Protection::of(elf.segments, elf.bytes).bits(load) as usize;
        let has_zeros = load.memory_size > load.file_size;
        let writable = if has_zeros {
            protection | libc::PROT_WRITE as usize
        } else {
            protection
        };
        let offset = self.offset + page_floor(load.offset.get());
        let flags = (libc::MAP_PRIVATE | libc::MAP_FIXED) as usize;
        // SAFETY: all of this stays within the segment's pages, which are writable when they are
        // written.
        unsafe {
            system::call(
                libc::SYS_mmap,
                [
                    start as usize,
                    length,
                    writable,
                    flags,
                    self.file.0 as usize,
                    offset as usize,
                ],
            )?;
            if has_zeros {
                (data_end as *mut u8).write_bytes(0, (page_ceiling(data_end) - data_end) as usize);
            }
            if writable != protection {
                system::call(libc::SYS_mprotect, [start as usize, length, protection])?;
            }
        }
        Ok(())
    }
}

/// The bundle is the launcher's last segment.
fn offset_after_launcher(file: &Fd) -> Option<u64> {
    let mut buffer = [0; 2048];
    let (_, segments) = Elf::headers(file.read_at(&mut buffer, 0).ok()?).ok()?;
    let last = segments.iter().rfind(|segment| segment.kind == PT_LOAD)?;
    Some(last.offset.get())
}

/// Where an address comes from, in the file of the program or the library that holds it.
fn offset_in_host(address: u64) -> Option<u64> {
    let object = Object::containing(address as usize)?;
    let address = address.wrapping_sub(object.bias());
    let mut loads = object.segments().iter().filter(|it| it.kind == PT_LOAD);
    let load = loads.find(|load| (load.address.get()..load.data_end()).contains(&address))?;
    Some(address - load.address.get() + load.offset.get())
}
