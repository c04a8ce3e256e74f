//! Swaps the C functions of a built-in module. Their objects, which programs may hold, stay the same.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::ffi;
use pyo3::prelude::*;

/// No calling convention of a built-in function has more arguments, and any may be given more.
pub type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> *mut ffi::PyObject;

pub struct Swap {
    name: &'static CStr,
    stand_in: Function,
    /// The address of the definition's pointer to its function, while that is swapped.
    place: AtomicUsize,
    stock: AtomicUsize,
}

impl Swap {
    pub const fn new(name: &'static CStr, stand_in: Function) -> Self {
        Self {
            name,
            stand_in,
            place: AtomicUsize::new(0),
            stock: AtomicUsize::new(0),
        }
    }

    /// Does nothing if it is in place already, or the module has no such function.
    pub fn apply(&self, module: &Bound<PyModule>) {
        // SAFETY: a definition has a writable table of functions, which ends with a null name, and
        // each member of the union in an entry is an address.
        unsafe {
            let Some(definition) = ffi::PyModule_GetDef(module.as_ptr()).as_ref() else {
                return;
            };
            let mut entry = definition.m_methods;
            while self.place.load(Relaxed) == 0 && !(*entry).ml_name.is_null() {
                if CStr::from_ptr((*entry).ml_name) == self.name {
                    let place = (&raw mut (*entry).ml_meth).cast::<usize>();
                    self.stock
                        .store(place.replace(self.stand_in as usize), Relaxed);
                    self.place.store(place as usize, Relaxed);
                }
                entry = entry.add(1);
            }
        }
    }

    pub fn undo(&self) {
        let place = self.place.swap(0, Relaxed) as *mut usize;
        if !place.is_null() {
            // SAFETY: this is where the function was taken from.
            unsafe { place.write(self.stock.load(Relaxed)) };
        }
    }

    /// # Safety
    /// The arguments must be those that CPython has given to the stand-in.
    pub unsafe fn call_stock(&self, [a, b, c, d]: [usize; 4]) -> *mut ffi::PyObject {
        // SAFETY: the stand-in is called only after `apply` has stored the function.
        unsafe { std::mem::transmute::<usize, Function>(self.stock.load(Relaxed))(a, b, c, d) }
    }
}
