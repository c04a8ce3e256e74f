//! With `fast-exit`, the objects in an image are frozen, since a collection or the exit would
//! otherwise copy each of its pages. This thaws them before the app can tell.

use pyo3::ffi;
use pyo3::prelude::*;

use super::swap::Swap;
use crate::exit;

/// The functions of `gc` that would show it.
static TELLING: [Swap; 6] = [
    Swap::new(c"collect", thaw_and_call::<0>),
    Swap::new(c"freeze", thaw_and_call::<1>),
    Swap::new(c"get_freeze_count", thaw_and_call::<2>),
    Swap::new(c"get_objects", thaw_and_call::<3>),
    Swap::new(c"get_referrers", thaw_and_call::<4>),
    Swap::new(c"unfreeze", thaw_and_call::<5>),
];

pub fn on_use_of(gc: &Bound<PyModule>) {
    for function in &TELLING {
        function.apply(gc);
    }
}

/// Gives `gc` its own functions back, as the exit needs them.
pub fn stop_watching() {
    TELLING.iter().for_each(Swap::undo);
}

unsafe extern "C" fn thaw_and_call<const PLACE: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
) -> *mut ffi::PyObject {
    stop_watching();
    // Without memory for that, the objects stay frozen, which costs only memory.
    let _ = Python::try_attach(exit::thaw);
    // SAFETY: CPython has given these arguments.
    unsafe { TELLING[PLACE].call_stock([a, b, c, d]) }
}
