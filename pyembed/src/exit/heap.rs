//! What `fast_exit.py` needs to know about the heap, and Python cannot tell it, or only slowly.
//!
//! The walks need every other thread to stand still. CPython has stopped them for good by then,
//! with or without a GIL.

use std::ffi::{c_int, c_void};

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyType, PyWeakref, PyWeakrefReference};
use pyo3::{Borrowed, ffi};

use super::components::{self, Node, NodeMap};
use crate::python::Object;

#[cfg_attr(windows, link(name = "python3XX", kind = "raw-dylib"))]
unsafe extern "C" {
    fn PyObject_CallFinalizer(object: *mut ffi::PyObject);
    fn PyObject_IS_GC(object: *mut ffi::PyObject) -> c_int;
}

#[derive(Clone, Copy)]
enum Role {
    HasFinaliser,
    WeakReference,
    Other,
}

impl Role {
    fn of(object: &Object) -> Self {
        // SAFETY: this reads a slot of a live type.
        let finaliser = unsafe { ffi::PyType_GetSlot(object.get_type_ptr(), ffi::Py_tp_finalize) };
        if !finaliser.is_null() {
            Self::HasFinaliser
        } else if object.is_instance_of::<PyWeakref>() {
            Self::WeakReference
        } else {
            Self::Other
        }
    }
}

/// Those objects that have a finaliser to run, the weak references that have a callback, and those
/// callbacks.
#[pyfunction]
pub fn survey<'py>(objects: &Bound<'py, PyList>) -> PyResult<[Bound<'py, PyList>; 3]> {
    let [pending, references, callbacks] = std::array::from_fn(|_| PyList::empty(objects.py()));
    let mut roles = NodeMap::default();
    for object in objects {
        match *roles
            .entry(object.get_type_ptr() as Node)
            .or_insert_with(|| Role::of(&object))
        {
            // SAFETY: the object is live.
            Role::HasFinaliser if unsafe { ffi::PyObject_GC_IsFinalized(object.as_ptr()) } == 0 => {
                pending.append(object)?;
            }
            Role::WeakReference => {
                if let Some(callback) = callback_of(&object) {
                    references.append(object)?;
                    callbacks.append(callback)?;
                }
            }
            Role::HasFinaliser | Role::Other => {}
        }
    }
    Ok([pending, references, callbacks])
}

/// A weak proxy has no `__callback__`. But the `tp_traverse` of plain weak references visits only
/// the callback.
fn callback_of<'py>(reference: &Object<'py>) -> Option<Object<'py>> {
    let py = reference.py();
    let mut callback = std::ptr::null_mut();
    // SAFETY: every kind of weak reference starts with the layout of a plain one, and the callback
    // is live.
    unsafe {
        traverse_as(
            py.get_type::<PyWeakrefReference>().as_type_ptr(),
            reference.as_ptr(),
            &mut |found| callback = found,
        );
        Bound::from_borrowed_ptr_or_opt(py, callback)
    }
}

/// Numbers `objects` as [`components::number`] does. References through `walls`, and perhaps
/// classes, do not count.
#[pyfunction]
pub fn groups(
    objects: &Bound<PyList>,
    walls: &Bound<PyList>,
    stop_at_classes: bool,
) -> PyResult<Vec<usize>> {
    let py = objects.py();
    let roots: Vec<Node> = objects
        .iter()
        .map(|object| object.as_ptr() as Node)
        .collect();
    let walls: NodeMap<()> = walls
        .iter()
        .map(|wall| (wall.as_ptr() as Node, ()))
        .collect();
    let successors = |node: Node, visit: &mut dyn FnMut(Node)| {
        // SAFETY: no Python code runs during the walk, so every object that was found is still
        // live.
        let object = unsafe { Borrowed::from_ptr(py, node as *mut ffi::PyObject) };
        if walls.contains_key(&node) || (stop_at_classes && object.is_instance_of::<PyType>()) {
            return;
        }
        for_each_referent(&object, &mut |referent| {
            // SAFETY: the referent is live. What is not tracked holds nothing that is.
            if unsafe { ffi::PyObject_GC_IsTracked(referent) } != 0 {
                visit(referent as Node);
            }
        });
    };
    components::number(&roots, successors).map_err(|_| PyMemoryError::new_err(()))
}

/// Those of `objects` to which something refers that is not among them, such as the stack of a
/// thread. Without the GIL, shared objects such as functions have no true count, and seem held.
#[pyfunction]
pub fn held_from_outside<'py>(objects: &Bound<'py, PyList>) -> PyResult<Bound<'py, PyList>> {
    /// The list's reference, and the one through which it is counted.
    const OURS: isize = 2;
    let mut outside = NodeMap::default();
    outside
        .try_reserve(objects.len())
        .map_err(|_| PyMemoryError::new_err(()))?;
    for object in objects {
        // SAFETY: the object is live.
        outside.insert(
            object.as_ptr() as Node,
            unsafe { ffi::Py_REFCNT(object.as_ptr()) } - OURS,
        );
    }
    for holder in objects {
        for_each_referent(&holder, &mut |referent| {
            if let Some(count) = outside.get_mut(&(referent as Node)) {
                *count -= 1;
            }
        });
    }
    let held = PyList::empty(objects.py());
    for object in objects {
        if outside[&(object.as_ptr() as Node)] > 0 {
            held.append(object)?;
        }
    }
    Ok(held)
}

/// Runs the object's finaliser, unless it has run. CPython prints what that raises.
#[pyfunction]
pub fn finalise(target: &Object) {
    // SAFETY: the object is live.
    unsafe { PyObject_CallFinalizer(target.as_ptr()) };
}

/// Keeps the object alive for good.
#[pyfunction]
pub fn pin(target: Object) {
    std::mem::forget(target);
}

/// Moves an object to the collector's youngest generation, also out of the frozen one.
#[pyfunction]
pub fn make_young(target: &Object) {
    // SAFETY: the object is live, and is tracked before and after.
    unsafe {
        if ffi::PyObject_GC_IsTracked(target.as_ptr()) != 0 {
            ffi::PyObject_GC_UnTrack(target.as_ptr().cast());
            ffi::PyObject_GC_Track(target.as_ptr().cast());
        }
    }
}

fn for_each_referent(object: &Object, visit: &mut dyn FnMut(*mut ffi::PyObject)) {
    // SAFETY: the object is live and of that type. The collector's objects are the ones that may be
    // traversed.
    unsafe {
        if PyObject_IS_GC(object.as_ptr()) != 0 {
            traverse_as(object.get_type_ptr(), object.as_ptr(), visit);
        }
    }
}

/// # Safety
/// The `tp_traverse` of `class` must suit `object`.
unsafe fn traverse_as(
    class: *mut ffi::PyTypeObject,
    object: *mut ffi::PyObject,
    mut visit: &mut dyn FnMut(*mut ffi::PyObject),
) {
    unsafe extern "C" fn call(referent: *mut ffi::PyObject, visit: *mut c_void) -> c_int {
        // SAFETY: this is the `visit` that is passed below.
        unsafe { (*visit.cast::<&mut dyn FnMut(*mut ffi::PyObject)>())(referent) };
        0
    }
    // SAFETY: the slot holds null or a function of this signature, and the caller vouches for the
    // object.
    unsafe {
        let slot = ffi::PyType_GetSlot(class, ffi::Py_tp_traverse);
        if let Some(traverse) = std::mem::transmute::<*mut c_void, Option<ffi::traverseproc>>(slot)
        {
            traverse(object, call, (&raw mut visit).cast());
        }
    }
}
