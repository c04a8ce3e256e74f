//! With `fast-exit`, the objects in an image are frozen, since a collection or the exit would
//! otherwise copy each of its pages. This thaws them before the app can tell.
//!
//! The C functions of `gc` are swapped, so that the objects, which programs may hold, stay the same.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::ffi;
use pyo3::prelude::*;

use crate::exit;

/// No calling convention of a built-in function has more arguments, and any may be given more.
type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> *mut ffi::PyObject;

const TELLING: [(&CStr, Function); 6] = [
    (c"collect", thaw_and_call::<0>),
    (c"freeze", thaw_and_call::<1>),
    (c"get_freeze_count", thaw_and_call::<2>),
    (c"get_objects", thaw_and_call::<3>),
    (c"get_referrers", thaw_and_call::<4>),
    (c"unfreeze", thaw_and_call::<5>),
];

struct Swapped {
    /// The address of the definition's pointer to its function.
    place: AtomicUsize,
    stock: AtomicUsize,
}

static SWAPPED: [Swapped; TELLING.len()] = [const {
    Swapped {
        place: AtomicUsize::new(0),
        stock: AtomicUsize::new(0),
    }
}; TELLING.len()];

pub fn on_use_of(gc: &Bound<PyModule>) {
    // SAFETY: `gc` is built in, so it has a definition. That has a writable table of functions,
    // which ends with a null name, and each member of the union in an entry is an address.
    unsafe {
        let mut entry = (*ffi::PyModule_GetDef(gc.as_ptr())).m_methods;
        while !(*entry).ml_name.is_null() {
            let name = CStr::from_ptr((*entry).ml_name);
            if let Some(number) = TELLING.iter().position(|(telling, _)| *telling == name) {
                let place = (&raw mut (*entry).ml_meth).cast::<usize>();
                let stock = place.replace(TELLING[number].1 as usize);
                SWAPPED[number].stock.store(stock, Relaxed);
                SWAPPED[number].place.store(place as usize, Relaxed);
            }
            entry = entry.add(1);
        }
    }
}

/// Gives `gc` its own functions back, as the exit needs them.
pub fn stop_watching() {
    for swapped in &SWAPPED {
        let place = swapped.place.swap(0, Relaxed) as *mut usize;
        if !place.is_null() {
            // SAFETY: this is where the function was taken from.
            unsafe { place.write(swapped.stock.load(Relaxed)) };
        }
    }
}

unsafe extern "C" fn thaw_and_call<const PLACE: usize>(
    first: usize,
    second: usize,
    third: usize,
    fourth: usize,
) -> *mut ffi::PyObject {
    stop_watching();
    // Without memory for that, the objects stay frozen, which costs only memory.
    let _ = Python::try_attach(exit::thaw);
    // SAFETY: this is the function that CPython meant to call, with the same arguments.
    unsafe {
        let stock = std::mem::transmute::<usize, Function>(SWAPPED[PLACE].stock.load(Relaxed));
        stock(first, second, third, fourth)
    }
}
