//! Maps a library's segments from the file that holds the bundle, so that processes share their pages.

use std::ffi::{c_int, c_void};

use pyembed_format::elf::{
    DF_TEXTREL, DT_FLAGS, DT_TEXTREL, Elf, PF_W, PT_LOAD, Segment, page_ceiling, page_floor,
};
use pyembed_format::{Entry, PAGE_SIZE};

use crate::mount::Mount;
use crate::process::OWN_FILE;
use crate::system::{self, Fd};

/// Whether the entry is stored so that it can be mapped.
pub fn can_be_mapped(entry: Entry) -> bool {
    entry.raw().is_some() && entry.offset().is_multiple_of(PAGE_SIZE)
}

/// The program's own file, opened anew for each load because daemons close all their descriptors.
pub struct BundleFile {
    file: Fd,
    /// Where the bundle starts in it.
    offset: u64,
}

impl BundleFile {
    /// Fails if the file can no longer be read, or the bundle is not part of it.
    pub fn open(mount: &Mount) -> Option<Self> {
        let file = Fd::open(OWN_FILE, libc::O_CLOEXEC).ok()?;
        let bytes = mount.bundle.bytes();
        let mut buffer = [0; 2048];
        let offset = if mount.options.launched {
            let (_, segments) = Elf::headers(file.read_at(&mut buffer, 0).ok()?).ok()?;
            segments
                .iter()
                .rfind(|segment| segment.kind == PT_LOAD)?
                .offset
                .get()
        } else {
            offset_in_program(bytes.as_ptr() as u64)?
        };
        let start = file.read_at(&mut buffer[..64], offset).ok()?;
        (start.len() == 64 && bytes.starts_with(start) && offset == page_floor(offset))
            .then_some(Self { file, offset })
    }

    /// # Safety
    /// The library's addresses, moved by `bias`, must be reserved for it and not yet in use.
    pub unsafe fn map(&self, entry: Entry, elf: &Elf, bias: u64) {
        for load in elf.loads().filter(|load| load.file_size != 0) {
            // SAFETY: the caller vouches for the addresses.
            if unsafe { self.map_segment(entry, load, bias) }.is_err() {
                // `ld.so` cannot be stopped here, and would go on to run zeros.
                system::die(
                    "error: this program cannot go on: it could not map a library into memory\n",
                );
            }
        }
    }

    /// Swaps the read-only segments of a running library for the same bytes in the bundle, and frees their `copy`.
    ///
    /// # Safety
    /// The library must be loaded at `bias`, from a `copy` of this entry.
    pub unsafe fn share(&self, entry: Entry, elf: &Elf, bias: u64, copy: &Fd) {
        // With text relocations, `ld.so` has changed those bytes.
        if elf.value(DT_TEXTREL).is_some()
            || elf
                .value(DT_FLAGS)
                .is_some_and(|flags| flags & DF_TEXTREL != 0)
        {
            return;
        }
        let is_constant =
            |load: &&Segment| load.flags.get() & PF_W == 0 && load.file_size == load.memory_size;
        for load in elf.loads().filter(is_constant) {
            // SAFETY: the contents and the protection stay as they are, and the kernel swaps the pages at once.
            if unsafe { self.map_segment(entry, load, bias) }.is_ok() {
                // A page at either end may also belong to another segment.
                copy.discard(
                    page_ceiling(load.offset.get())
                        ..page_floor(load.offset.get() + load.file_size.get()),
                );
            }
        }
    }

    /// # Safety
    /// As for [`Self::map`].
    unsafe fn map_segment(&self, entry: Entry, load: &Segment, bias: u64) -> system::Result<()> {
        let (start, data_end) = (
            page_floor(bias.wrapping_add(load.address.get())),
            bias.wrapping_add(load.data_end()),
        );
        let (length, protection) = (
            (page_ceiling(data_end) - start) as usize,
            load.protection() as usize,
        );
        let has_zeros = load.memory_size > load.file_size;
        let writable = protection
            | if has_zeros {
                libc::PROT_WRITE as usize
            } else {
                0
            };
        let offset = self.offset + entry.offset() + page_floor(load.offset.get());
        let flags = (libc::MAP_PRIVATE | libc::MAP_FIXED) as usize;
        // SAFETY: all of this stays within the segment's pages, which are writable when they are written.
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

/// Where in the main program's file an address comes from.
fn offset_in_program(address: u64) -> Option<u64> {
    unsafe extern "C" fn search_first(
        info: *mut libc::dl_phdr_info,
        _: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: `ld.so` describes a loaded object, and `data` is the pair below.
        let (info, (address, offset), segments) = unsafe {
            let segments = std::slice::from_raw_parts(
                (*info).dlpi_phdr.cast::<Segment>(),
                (*info).dlpi_phnum.into(),
            );
            (&*info, &mut *data.cast::<(u64, Option<u64>)>(), segments)
        };
        let address = address.wrapping_sub(info.dlpi_addr);
        let holds = |segment: &&Segment| {
            segment.kind == PT_LOAD
                && (segment.address.get()..segment.data_end()).contains(&address)
        };
        *offset = segments
            .iter()
            .find(holds)
            .map(|load| address - load.address.get() + load.offset.get());
        1
    }
    let mut search = (address, None);
    // SAFETY: the callback expects this pair.
    unsafe { libc::dl_iterate_phdr(Some(search_first), (&raw mut search).cast()) };
    search.1
}
