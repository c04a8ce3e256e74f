//! Memory straight from the kernel.

use std::mem::MaybeUninit;

use super::errno::{Result, call};

/// Whether the process's limits leave it this many bytes.
pub fn has_memory(length: usize) -> bool {
    Pages::map(length).is_ok()
}

/// Makes pages ready to be written to, in one call in place of a fault for each.
pub fn populate(start: usize, length: usize) {
    let advice = libc::MADV_POPULATE_WRITE as usize;
    // SAFETY: this changes no contents. Before Linux 5.14 it fails, and the faults happen instead.
    let _ = unsafe { call(libc::SYS_madvise, [start, length, advice]) };
}

/// Scratch memory that is unmapped when dropped.
pub struct Pages(*mut MaybeUninit<u8>, usize);

impl Pages {
    pub fn map(length: usize) -> Result<Self> {
        let (protection, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        // SAFETY: the kernel chooses a free range.
        let address = unsafe {
            call(
                libc::SYS_mmap,
                [0, length, protection as usize, flags as usize, usize::MAX],
            )?
        };
        Ok(Self(address as *mut _, length))
    }

    /// The address and length of the pages, which stay mapped.
    pub fn into_raw(self) -> (usize, usize) {
        let pages = std::mem::ManuallyDrop::new(self);
        (pages.0 as usize, pages.1)
    }

    /// # Safety
    /// The range must come from [`Self::into_raw`], and have no other owner.
    pub unsafe fn from_raw((address, length): (usize, usize)) -> Self {
        Self(address as *mut _, length)
    }

    pub fn zeroed(&mut self) -> &mut [u8] {
        self.bytes().fill(MaybeUninit::new(0));
        // SAFETY: the range is mapped for as long as `self` lives, and every byte has just been
        // written.
        unsafe { std::slice::from_raw_parts_mut(self.0.cast(), self.1) }
    }

    pub fn bytes(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the range is mapped for as long as `self` lives.
        unsafe { std::slice::from_raw_parts_mut(self.0, self.1) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: no borrow of the range outlives `self`. A failure only leaves it mapped.
        let _ = unsafe { call(libc::SYS_munmap, [self.0 as usize, self.1]) };
    }
}
