//! New program headers and a new dynamic section for the interpreter, which make `ld.so` load our libraries.

use core::fmt::Write;

use pyembed_format::elf::{
    DT_NEEDED, DT_NULL, DT_RPATH, DT_RUNPATH, DT_STRTAB, Dynamic, Elf, PF_R, PF_W, PT_BUNDLE, PT_DYNAMIC, PT_PHDR,
    Segment,
};
use zerocopy::FromBytes;

use crate::system::{File, Text};

pub const MOST_PRELOADS: usize = 48;
const NAME_SIZE: usize = 32;

#[derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::KnownLayout)]
#[repr(C)]
pub struct Tables {
    segments: [Segment; 32],
    dynamic: [Dynamic; 160],
    names: [[u8; NAME_SIZE]; MOST_PRELOADS],
}

impl Tables {
    pub fn within(memory: &'static mut [u8]) -> Option<&'static mut Self> {
        Self::mut_from_bytes(memory).ok()
    }

    /// Returns the program headers to announce. All addresses in them are relative to `bias`, as `ld.so` expects.
    pub fn fill(
        &'static mut self,
        python: &Elf,
        bias: u64,
        preloads: &[File],
        bundle: &[u8],
    ) -> Option<&'static [Segment]> {
        let relative = |address: *const u8| (address as u64).wrapping_sub(bias);
        let strings = python.value(DT_STRTAB)?;
        let added = preloads.iter().zip(&mut self.names).map(|(file, name)| {
            // `ld.so` remembers the name for good, so it must differ from any that the app might use.
            let _ = write!(Text { buffer: name, length: 0 }, "/proc/self/fd/../fd/{}", file.0);
            Dynamic::new(DT_NEEDED, relative(name.as_ptr()).wrapping_sub(strings))
        });
        // `$ORIGIN` would point beside the bundle.
        let kept = python.dynamic.iter().filter(|entry| entry.tag != DT_RPATH && entry.tag != DT_RUNPATH);
        let dynamic = store(&mut self.dynamic, added.chain(kept.copied()).chain([Dynamic::new(DT_NULL, 0)]))?;

        let describe = |kind, start, size: usize| Segment::new(kind, PF_R | PF_W, 0, relative(start), size as u64);
        let first = describe(PT_PHDR, self.segments.as_ptr().cast(), size_of_val(&self.segments));
        let last = [
            describe(PT_DYNAMIC, dynamic.as_ptr().cast(), size_of_val(dynamic)),
            describe(PT_BUNDLE, bundle.as_ptr(), bundle.len()),
        ];
        let kept = python.segments.iter().filter(|segment| segment.kind != PT_PHDR && segment.kind != PT_DYNAMIC);
        store(&mut self.segments, [first].into_iter().chain(kept.copied()).chain(last))
    }
}

fn store<T>(table: &mut [T], items: impl Iterator<Item = T>) -> Option<&[T]> {
    let mut count = 0;
    for item in items {
        *table.get_mut(count)? = item;
        count += 1;
    }
    table.get(..count)
}
