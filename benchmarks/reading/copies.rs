//! Copies out of a mapping. On some AMD CPUs, `rep movsb` is slow where the two page offsets nearly
//! agree.

use std::hint::black_box;

use memmap2::{Mmap, MmapMut};

use crate::{files, medians, print_head, print_row, seconds};

/// How far past a page boundary the destination starts. A large `bytes` object's data is at 48.
const OFFSETS: [usize; 6] = [0, 8, 16, 48, 64, 2048];
const SIZE: usize = 256 << 10;
const REPEATS: usize = 200;

pub fn compare() -> std::io::Result<()> {
    // SAFETY: the file has no name, so nothing else changes it.
    let source = unsafe { Mmap::map(&files::filled(1_000_000)?)? };
    let mut destination = MmapMut::map_anon(SIZE + 4096)?;
    print_head(
        ["GB/s at a page offset of".to_owned()]
            .into_iter()
            .chain(OFFSETS.map(|offset| offset.to_string())),
    );
    let mut measure = |title, copy: fn(&mut [u8], &[u8])| {
        let times = medians(15, OFFSETS.len(), |offset| {
            let destination = &mut destination[OFFSETS[offset]..][..SIZE];
            seconds(|| (0..REPEATS).for_each(|_| copy(black_box(destination), &source[..SIZE])))
        });
        print_row(
            title,
            times
                .iter()
                .map(|time| format!("{:.1}", (SIZE * REPEATS) as f64 / time / 1e9)),
        );
    };
    measure("`memcpy`", <[u8]>::copy_from_slice);
    #[cfg(target_arch = "x86_64")]
    measure("`rep movsb`", |to, from| {
        let (length, to, from) = (to.len().min(from.len()), to.as_mut_ptr(), from.as_ptr());
        // SAFETY: both slices have at least this length.
        unsafe {
            std::arch::asm!("rep movsb", inout("rcx") length => _, inout("rdi") to => _, inout("rsi") from => _)
        };
    });
    Ok(())
}
