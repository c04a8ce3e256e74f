//! Some versions of CPython read the monotonic clock for each lock or collection, and keep nothing of
//! it. That must not end an image, so only what the `time` module reads counts as the app's.

use host::image::clock;
use pyo3::ffi;
use pyo3::prelude::*;

use super::swap::Swap;
use crate::python;

static READERS: [Swap; 6] = [
    Swap::new(c"clock_gettime", read::<0>),
    Swap::new(c"clock_gettime_ns", read::<1>),
    Swap::new(c"monotonic", read::<2>),
    Swap::new(c"monotonic_ns", read::<3>),
    Swap::new(c"perf_counter", read::<4>),
    Swap::new(c"perf_counter_ns", read::<5>),
];

fn interpreter() -> usize {
    ffi::Py_FinalizeEx as *const () as usize
}

pub fn hide_own_readings(py: Python) -> PyResult<()> {
    // CPython would print how long each import took, and every start would repeat those figures.
    let times_imports = python::sys(py, c"_xoptions")?.contains("importtime")?
        || std::env::var_os("PYTHONPROFILEIMPORTTIME").is_some();
    if !times_imports {
        clock::hide_readings_of(interpreter());
    }
    Ok(())
}

/// Only its entry among the known modules lets `time` be imported, and that calls this.
#[pyfunction]
pub fn watch_clocks(time: &Bound<PyModule>) {
    for reader in &READERS {
        reader.apply(time);
    }
}

pub fn restore() {
    READERS.iter().for_each(Swap::undo);
    clock::restore(interpreter());
}

unsafe extern "C" fn read<const PLACE: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
) -> *mut ffi::PyObject {
    // SAFETY: CPython has given these arguments.
    clock::for_the_app(|| unsafe { READERS[PLACE].call_stock([a, b, c, d]) })
}
