//! Spares a teardown the work that only gives memory back, where no finaliser could tell.

use std::ffi::{c_int, c_void};

use pyo3::ffi;
use pyo3::prelude::*;

/// `PyMemAllocatorEx`.
#[repr(C)]
struct Allocator {
    unchanged: [usize; 4],
    free: Option<extern "C" fn(*mut c_void, *mut c_void)>,
}

/// `PYMEM_DOMAIN_MEM` and `PYMEM_DOMAIN_OBJ`.
const DOMAINS: [c_int; 2] = [1, 2];

unsafe extern "C" {
    static mut PyFunction_Type: ffi::PyTypeObject;
    fn PyFunction_GetCode(function: *mut ffi::PyObject) -> *mut ffi::PyObject;
    fn PyMem_GetAllocator(domain: c_int, allocator: *mut Allocator);
    fn PyMem_SetAllocator(domain: c_int, allocator: *const Allocator);
}

/// The code of the functions that have been seen.
#[derive(Default)]
pub struct Shortcuts<'py>(Vec<Bound<'py, PyAny>>);

impl<'py> Shortcuts<'py> {
    #[inline(always)]
    pub fn see(&mut self, object: &Bound<'py, PyAny>) {
        if object.get_type_ptr() == &raw mut PyFunction_Type {
            // SAFETY: a function always has code, which this borrows.
            self.0.push(unsafe { Bound::from_borrowed_ptr(object.py(), PyFunction_GetCode(object.as_ptr())) });
        }
    }

    /// Every object but code is still deallocated, so native destructors and exit hooks all run.
    pub fn take(self, _attached: Python) {
        extern "C" fn keep(_: *mut c_void, _: *mut c_void) {}
        std::mem::forget(self);
        // SAFETY: this thread is attached, and an allocator that never frees is a sound one.
        unsafe {
            // This skips only the collection that lets finalisers run while modules are whole. The later ones are forced.
            ffi::PyGC_Disable();
            for domain in DOMAINS {
                let mut allocator = Allocator { unchanged: [0; 4], free: None };
                PyMem_GetAllocator(domain, &mut allocator);
                PyMem_SetAllocator(domain, &Allocator { free: Some(keep), ..allocator });
            }
        }
    }
}
