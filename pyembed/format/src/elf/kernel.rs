//! What mapping a file depends on that only the running kernel can tell.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use super::machine::Machine;
use super::properties::has_landing_pads;
use super::structures::{PF_X, Segment};
use crate::layout::PAGE_SIZE;

/// The pages and the protections of x86-64 never vary, so there all of this is constant.
const VARIES: bool = matches!(Machine::NATIVE, Machine::Aarch64);

static PAGE: AtomicU64 = AtomicU64::new(PAGE_SIZE);
static GUARDS_BRANCHES: AtomicBool = AtomicBool::new(false);

/// Takes note of the auxiliary vector, whose entries `value_of` looks up. Code that maps files
/// calls this first.
pub fn learn_from_kernel(value_of: impl Fn(u64) -> u64) {
    const AT_PAGESZ: u64 = 6;
    const AT_HWCAP2: u64 = 26;
    const HWCAP2_BTI: u64 = 1 << 17;
    if VARIES {
        PAGE.store(value_of(AT_PAGESZ), Relaxed);
        GUARDS_BRANCHES.store(value_of(AT_HWCAP2) & HWCAP2_BTI != 0, Relaxed);
    }
}

/// The size of the kernel's pages, or the smallest there is before [`learn_from_kernel`].
#[inline]
pub fn page_size() -> u64 {
    if VARIES {
        PAGE.load(Relaxed)
    } else {
        PAGE_SIZE
    }
}

#[inline]
pub fn page_floor(address: u64) -> u64 {
    address & !(page_size() - 1)
}

#[inline]
pub fn page_ceiling(address: u64) -> u64 {
    page_floor(address.wrapping_add(page_size() - 1))
}

/// How the kernel and `ld.so` would protect the segments of one file.
#[derive(Clone, Copy)]
pub struct Protection {
    guards_branches: bool,
}

impl Protection {
    /// `bytes` is the file, or enough of its start to hold the notes.
    pub fn of(segments: &[Segment], bytes: &[u8]) -> Self {
        Self {
            guards_branches: VARIES
                && GUARDS_BRANCHES.load(Relaxed)
                && has_landing_pads(segments, bytes),
        }
    }

    /// The `PROT_*` bits to map a segment with.
    pub fn bits(self, load: &Segment) -> u32 {
        const PROT_BTI: u32 = 0x10;
        if self.guards_branches && load.flags.get() & PF_X != 0 {
            load.protection() | PROT_BTI
        } else {
            load.protection()
        }
    }
}
