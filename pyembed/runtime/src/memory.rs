//! Keeps a lack of memory from ending in Rust's abort. CPython reports it as `MemoryError`, and
//! carries on.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::panic::PanicHookInfo;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const RESERVE_SIZE: usize = 128 << 10;
/// Whatever needs more asks with `try_reserve`, and handles a refusal.
const LARGEST_ESSENTIAL: usize = 32 << 10;
const OUT_OF_MEMORY: &str = "error: this program cannot go on: it is out of memory\n";

/// `malloc`, with a reserve for when that fails. The reserve is never reused, and untouched it
/// costs nothing.
struct WithReserve {
    reserve: UnsafeCell<[u8; RESERVE_SIZE]>,
    used: AtomicUsize,
}

// SAFETY: `used` hands each part of the reserve out once.
unsafe impl Sync for WithReserve {}

#[global_allocator]
static ALLOCATOR: WithReserve = WithReserve {
    reserve: UnsafeCell::new([0; RESERVE_SIZE]),
    used: AtomicUsize::new(0),
};

impl WithReserve {
    fn take_reserve(&self, layout: Layout) -> *mut u8 {
        let needed = layout.size() + layout.align();
        let start = self.used.fetch_add(needed, Relaxed);
        if start + needed > RESERVE_SIZE {
            pyembed_vfs::die(OUT_OF_MEMORY);
        }
        let start = self.reserve.get().cast::<u8>().wrapping_add(start);
        start.wrapping_add(start.align_offset(layout.align()))
    }

    fn is_reserve(&self, memory: *mut u8) -> bool {
        (memory as usize).wrapping_sub(self.reserve.get() as usize) < RESERVE_SIZE
    }
}

// SAFETY: each block comes from the system's allocator and goes back to it, or is a part of the
// reserve of its own.
unsafe impl GlobalAlloc for WithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller vouches for the layout.
        let memory = unsafe { System.alloc(layout) };
        if memory.is_null() && layout.size() <= LARGEST_ESSENTIAL {
            self.take_reserve(layout)
        } else {
            memory
        }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        if !self.is_reserve(memory) {
            // SAFETY: the block came from the system's allocator, with this layout.
            unsafe { System.dealloc(memory, layout) };
        }
    }
}

/// PyO3 panics where CPython has no memory for a string or a tuple. Any other panic is a fault, and
/// still aborts.
pub fn report_panic(panic: &PanicHookInfo) {
    if std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM) {
        pyembed_vfs::die(OUT_OF_MEMORY);
    }
    eprintln!("error: this program cannot go on: its runtime {panic}");
}
