//! Maps an ELF file as the kernel would.

use pyembed_format::elf::{ET_EXEC, FileHeader, PT_LOAD, Segment, page_ceiling, page_floor};

use crate::system::{self, Errno, File, MAP_FIXED, MAP_POPULATE, PROT_READ_WRITE};

#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// The ELF file starts at this offset of the file.
    File(File, u64),
    Memory(&'a [u8]),
}

/// Returns what to add to the file's addresses.
pub fn map(header: &FileHeader, segments: &[Segment], source: Source) -> Result<u64, Errno> {
    let loads = || segments.iter().filter(|segment| segment.kind == PT_LOAD);
    let start = loads().map(|load| page_floor(load.address.get())).min().ok_or(Errno::INVALID)?;
    let end = loads().map(|load| page_ceiling(load.memory_end())).max().ok_or(Errno::INVALID)?;
    let wanted = if header.kind == ET_EXEC { start } else { 0 };
    // SAFETY: the address is only a hint, so the kernel chooses a free range.
    let bias = unsafe { system::map(wanted, end - start, 0, 0, None)? }.wrapping_sub(start);
    if header.kind == ET_EXEC && bias != 0 {
        return Err(Errno::INVALID);
    }
    for load in loads() {
        // SAFETY: every segment lies within the range just reserved.
        unsafe { map_segment(load, bias, source)? };
    }
    Ok(bias)
}

/// # Safety
/// The segment's addresses, moved by `bias`, must be reserved for it.
unsafe fn map_segment(load: &Segment, bias: u64, source: Source) -> Result<(), Errno> {
    let address = bias.wrapping_add(load.address.get());
    let (start, data_end) = (page_floor(address), bias.wrapping_add(load.data_end()));
    let (zero_pages, end) = (page_ceiling(data_end), page_ceiling(bias.wrapping_add(load.memory_end())));
    let (protection, offset) = (load.protection(), page_floor(load.offset.get()));
    let has_zeros = load.memory_size > load.file_size;
    // SAFETY: all of this stays within the segment's pages, which are writable where they are written.
    unsafe {
        match source {
            _ if start == zero_pages => {}
            Source::File(file, base) => {
                // Relocation writes to nearly every page of data, and one call is cheaper than a fault for each.
                let populate = if protection == PROT_READ_WRITE { MAP_POPULATE } else { 0 };
                system::map(start, zero_pages - start, protection, MAP_FIXED | populate, Some((file, base + offset)))?;
                if has_zeros && protection & PROT_READ_WRITE == PROT_READ_WRITE {
                    (data_end as *mut u8).write_bytes(0, (zero_pages - data_end) as usize);
                }
            }
            Source::Memory(bytes) => {
                let data = bytes.get(offset as usize..(offset + data_end - start) as usize).ok_or(Errno::INVALID)?;
                system::map(start, zero_pages - start, PROT_READ_WRITE, MAP_FIXED | MAP_POPULATE, None)?;
                (start as *mut u8).copy_from_nonoverlapping(data.as_ptr(), data.len());
                system::protect(start, zero_pages - start, protection)?;
            }
        }
        if end > zero_pages {
            system::protect(zero_pages, end - zero_pages, protection)?;
        }
    }
    Ok(())
}
