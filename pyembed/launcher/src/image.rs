//! Maps an ELF file as the kernel would.

use pyembed_format::elf::{
    ET_EXEC, FileHeader, Machine, PT_LOAD, Protection, Segment, page_ceiling, page_floor, page_size,
};

use crate::system::{self, Errno, File, MAP_FIXED, MAP_POPULATE, PROT_READ_WRITE};

/// What to reserve besides a program's own addresses, and where.
#[derive(Default)]
pub struct Room {
    /// Where to put a program that may go anywhere. With zero, the kernel chooses.
    pub near: u64,
    pub below: u64,
    pub above: u64,
}

/// Maps the ELF file that starts at `base` in `file`. Returns what to add to its addresses.
pub fn map(
    header: &FileHeader,
    segments: &[Segment],
    protection: Protection,
    (file, base): (File, u64),
    room: Room,
) -> Result<u64, Errno> {
    let loads = || segments.iter().filter(|segment| segment.kind == PT_LOAD);
    let start = loads()
        .map(|load| Machine::NATIVE.floor(load.address.get()))
        .min()
        .ok_or(Errno::INVALID)?;
    let end = loads()
        .map(|load| Machine::NATIVE.ceiling(load.memory_end()))
        .max()
        .ok_or(Errno::INVALID)?;
    let lowest = start.wrapping_sub(room.below);
    let length = room.below + (end - start) + room.above;
    let bias = if header.kind == ET_EXEC {
        if reserve(lowest, length)? != lowest {
            return Err(Errno::INVALID);
        }
        0
    } else {
        let alignments = loads()
            .map(|load| load.alignment.get())
            .filter(|alignment| alignment.is_power_of_two());
        let alignment = alignments.fold(page_size(), u64::max);
        let lowest_bias =
            reserve(room.near, length + alignment - page_size())?.wrapping_sub(lowest);
        lowest_bias.next_multiple_of(alignment)
    };
    for load in loads() {
        // SAFETY: every segment lies within the range just reserved.
        unsafe { map_segment(load, protection.bits(load), bias, (file, base))? };
    }
    Ok(bias)
}

fn reserve(wanted: u64, length: u64) -> Result<u64, Errno> {
    // SAFETY: the address is only a hint, so the kernel chooses a free range.
    unsafe { system::map(wanted, length, 0, 0, None) }
}

/// # Safety
/// The segment's addresses, moved by `bias`, must be reserved for it.
pub unsafe fn map_segment(
    load: &Segment,
    protection: u32,
    bias: u64,
    (file, base): (File, u64),
) -> Result<(), Errno> {
    let start = page_floor(bias.wrapping_add(load.address.get()));
    let data_end = bias.wrapping_add(load.data_end());
    let end = page_ceiling(bias.wrapping_add(load.memory_end()));
    // `strip` may leave the offset of a segment that is all zeros past the end of the file.
    let zero_pages = if load.file_size == 0 {
        start
    } else {
        page_ceiling(data_end)
    };
    let is_writable = protection & PROT_READ_WRITE == PROT_READ_WRITE;
    // SAFETY: all of this stays within the segment's pages, which are writable where they are
    // written.
    unsafe {
        if zero_pages > start {
            // Relocation writes to nearly every page of data, and one call is cheaper than a fault
            // for each.
            let flags = if is_writable {
                MAP_FIXED | MAP_POPULATE
            } else {
                MAP_FIXED
            };
            let offset = base + page_floor(load.offset.get());
            system::map(
                start,
                zero_pages - start,
                protection,
                flags,
                Some((file, offset)),
            )?;
            if is_writable && load.memory_size > load.file_size {
                (data_end as *mut u8).write_bytes(0, (zero_pages - data_end) as usize);
            }
        }
        if end > zero_pages {
            system::protect(zero_pages, end - zero_pages, protection)?;
        }
    }
    Ok(())
}
