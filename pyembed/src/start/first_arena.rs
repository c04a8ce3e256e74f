//! Has the kernel supply the pages of CPython's first arena at once. Every start fills that arena,
//! and a fault for each page costs more. Later arenas may stay nearly empty, so they are left alone.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

/// `PyObjectArenaAllocator`.
#[derive(Clone, Copy)]
#[repr(C)]
struct ArenaAllocator {
    context: usize,
    allocate: unsafe extern "C" fn(context: usize, size: usize) -> *mut c_void,
    free: usize,
}

unsafe extern "C" {
    fn PyObject_GetArenaAllocator(allocator: *mut ArenaAllocator);
    fn PyObject_SetArenaAllocator(allocator: *const ArenaAllocator);
}

static STOCK: OnceLock<ArenaAllocator> = OnceLock::new();

/// # Safety
/// CPython must not be running.
pub unsafe fn hook() {
    let mut stock = MaybeUninit::uninit();
    // SAFETY: the structure has CPython's layout, and the first call fills it.
    unsafe {
        PyObject_GetArenaAllocator(stock.as_mut_ptr());
        let stock = *STOCK.get_or_init(|| stock.assume_init());
        PyObject_SetArenaAllocator(&ArenaAllocator { allocate, ..stock });
    }
}

/// Runs once. Where CPython has no arenas, that is for its first stack of frames.
unsafe extern "C" fn allocate(context: usize, size: usize) -> *mut c_void {
    let Some(stock) = STOCK.get() else {
        return std::ptr::null_mut();
    };
    // SAFETY: this is the call that CPython meant to make, and it has no other thread yet.
    let memory = unsafe {
        PyObject_SetArenaAllocator(stock);
        (stock.allocate)(context, size)
    };
    if !memory.is_null() {
        host::populate(memory.addr(), size);
    }
    memory
}
