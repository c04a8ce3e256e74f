//! Goes through the objects that the garbage collector tracks.

use std::ffi::{c_int, c_void};

use pyo3::prelude::*;
use pyo3::types::{PyList, PyType};
use pyo3::{Borrowed, ffi};

use crate::importer;

type Object<'py> = Bound<'py, PyAny>;

/// Whether `test` holds for every object. Making a list of them first, as 3.11 needs, takes twice as long.
pub fn all<'py, Test: FnMut(&Object<'py>) -> bool>(py: Python<'py>, mut test: Test) -> PyResult<bool> {
    type Visit = unsafe extern "C" fn(*mut ffi::PyObject, *mut c_void) -> c_int;
    unsafe extern "C" fn visit<'py, Test: FnMut(&Object<'py>) -> bool>(
        object: *mut ffi::PyObject,
        state: *mut c_void,
    ) -> c_int {
        // SAFETY: CPython passes a live object, and the state below.
        unsafe {
            let (py, test, holds) = &mut *state.cast::<(Python<'py>, Test, bool)>();
            *holds = *holds && test(&Borrowed::from_ptr(*py, object));
            c_int::from(*holds)
        }
    }
    // SAFETY: the name ends with a zero.
    let walk = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"PyUnstable_GC_VisitObjects".as_ptr()) };
    if walk.is_null() {
        let objects = importer::gc_module(py)?.call_method0("get_objects")?.cast_into::<PyList>()?;
        return Ok(objects.iter().all(|object| test(&object)));
    }
    let mut state = (py, test, true);
    // SAFETY: this is the function's signature since 3.12 brought it, and `visit` expects this state.
    unsafe {
        let walk = std::mem::transmute::<*mut c_void, unsafe extern "C" fn(Visit, *mut c_void)>(walk);
        walk(visit::<Test>, (&raw mut state).cast());
    }
    Ok(state.2)
}

/// Remembers an answer for each type. A heap has many objects, and mostly of the same few types.
pub struct TypeCache<T>(Box<[Option<(*mut ffi::PyTypeObject, T)>]>);

impl<T: Copy> Default for TypeCache<T> {
    fn default() -> Self {
        Self(vec![None; 1021].into())
    }
}

impl<T: Copy> TypeCache<T> {
    #[inline(always)]
    pub fn get(&mut self, object: &Object, judge: impl FnOnce(&Bound<PyType>) -> T) -> T {
        let class = object.get_type_ptr();
        let slot = &mut self.0[class as usize % 1021];
        match *slot {
            Some((cached, answer)) if cached == class => answer,
            _ => slot.insert((class, judge(&object.get_type()))).1,
        }
    }
}
