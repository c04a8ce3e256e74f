//! Works out what freeing every object would do besides freeing memory. In any doubt, the answer is "anything".

use std::ffi::{c_int, c_void};

use pyembed_format::Bundle;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple, PyType, PyWeakref};
use pyo3::{Borrowed, ffi, intern};

use super::heap::{self, TypeCache};
use super::shortcuts::Shortcuts;
use crate::{importer, support};

type Object<'py> = Bound<'py, PyAny>;

/// Modules whose C types, unless they declare a finaliser, hold only memory or what the kernel releases anyway.
const INERT_MODULES: &str = "builtins _abc _ast ast _blake2 _bz2 _collections collections _contextvars _csv _ctypes \
    ctypes _datetime datetime _decimal decimal _functools functools _hashlib _io _json _lzma _md5 _multibytecodec \
    _operator operator _pickle _queue _random _sha1 _sha2 _sha256 _sha3 _sha512 _sre re _struct _thread _typing typing \
    _weakref weakref array itertools pyexpat select string.templatelib sys.monitoring Token types unicodedata \
    xml.etree.ElementTree zlib zoneinfo";

/// The standard library's weak reference callbacks that only remove the dead reference from a container.
const INERT_CALLBACKS: [(&str, &str); 6] = [
    ("_weakrefset", "WeakSet.__init__.<locals>._remove"),
    ("weakref", "WeakKeyDictionary.__init__.<locals>.remove"),
    ("weakref", "WeakValueDictionary.__init__.<locals>.remove"),
    ("logging", "_removeHandlerRef"),
    ("_frozen_importlib", "_get_module_lock.<locals>.cb"),
    ("importlib._bootstrap", "_get_module_lock.<locals>.cb"),
];
/// The same in C: those of `_abc` and of `_thread._local`.
const INERT_BUILTIN_CALLBACKS: [&str; 3] = ["_destroy", "_localdummy_destroyed", "clear_locals"];

/// What tearing the interpreter down could do.
pub enum Effects<'py> {
    /// It would only free memory.
    None,
    /// It may run native destructors, but no finaliser or callback.
    Native(Shortcuts<'py>),
    Any,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Inert,
    /// It has no finaliser, but a deallocator that we know nothing about.
    Native,
    Effectful,
    /// A tuple or a dict, which the collector stops tracking if it holds only objects that cannot be tracked.
    Container,
    /// Each of these depends on the object's state.
    WeakReference,
    Stream,
    /// Its finaliser does nothing while this attribute is `None`.
    IdleWithout(&'static str),
    IdleWith(&'static str),
}

struct Scan<'py> {
    py: Python<'py>,
    types: TypeCache<(Verdict, bool, Option<ffi::traverseproc>)>,
    standard_streams: Vec<Object<'py>>,
    /// Untracked containers can share members, so walking them could take very long.
    budget: usize,
}

pub fn of_teardown<'py>(py: Python<'py>, bundle: &Bundle) -> PyResult<Effects<'py>> {
    let gc = importer::gc_module(py)?;
    let flags = support::sys(py, c"flags")?;
    let is_watched = flags.getattr("dev_mode")?.is_truthy()?
        || flags.getattr("verbose")?.is_truthy()?
        || gc.getattr("callbacks")?.is_truthy()?
        || gc.call_method0("get_debug")?.is_truthy()?;
    let has_other_interpreters =
        ["_interpreters", "_xxsubinterpreters"].iter().any(|name| support::loaded_module(py, name).is_some());
    if is_watched || has_other_interpreters || importer::has_frozen_objects(gc)? {
        return Ok(Effects::Any);
    }
    let standard_streams = with_layers(super::standard_streams(py));
    let mut scan = Scan { py, types: TypeCache::default(), standard_streams, budget: 0 };
    if super::libraries::only_cpython_uses_python(bundle) && heap::all(py, |object| scan.is_wholly_inert(object))? {
        return Ok(Effects::None);
    }
    let mut shortcuts = Shortcuts::default();
    let has_no_finaliser = heap::all(py, |object| {
        shortcuts.see(object);
        let (verdict, ..) = scan.types.get(object, describe);
        verdict == Verdict::Native || scan.does_nothing(object, verdict)
    })?;
    Ok(if has_no_finaliser { Effects::Native(shortcuts) } else { Effects::Any })
}

/// The text streams of CPython's own class among these, with the buffers and files below them.
pub fn with_layers(streams: Vec<Object>) -> Vec<Object> {
    let is_builtin = |stream: &Object| stream.get_type().module().is_ok_and(|module| module == "_io");
    let mut layers = Vec::new();
    for stream in streams {
        let lower = |layer: &Object| ["buffer", "raw"].into_iter().find(|name| layer.hasattr(name).unwrap_or(false));
        let mut next = Some(stream);
        while let Some(layer) = next.filter(is_builtin) {
            next = lower(&layer).and_then(|name| layer.getattr(name).ok());
            layers.push(layer);
        }
    }
    layers
}

fn slot(class: &Bound<PyType>, slot: c_int) -> *mut c_void {
    // SAFETY: this reads a slot of a live type.
    unsafe { ffi::PyType_GetSlot(class.as_type_ptr(), slot) }
}

/// The type's verdict, whether the collector can track its objects, and how to visit what they refer to.
fn describe(class: &Bound<PyType>) -> (Verdict, bool, Option<ffi::traverseproc>) {
    // SAFETY: the type is live, and the slot holds null or a function of this signature.
    let (is_collected, traverse) = unsafe {
        let traverse = std::mem::transmute::<*mut c_void, Option<ffi::traverseproc>>(slot(class, ffi::Py_tp_traverse));
        (ffi::PyType_GetFlags(class.as_type_ptr()) & ffi::Py_TPFLAGS_HAVE_GC != 0, traverse)
    };
    (judge(class).unwrap_or(Verdict::Effectful), is_collected, traverse.filter(|_| is_collected))
}

fn judge(class: &Bound<PyType>) -> PyResult<Verdict> {
    let py = class.py();
    if class.is(py.get_type::<PyTuple>()) || class.is(py.get_type::<PyDict>()) {
        return Ok(Verdict::Container);
    }
    // Classes written in Python share one deallocator, which leaves the work to that of their first C base.
    let shared_deallocator = slot(importer::python_class(py)?.cast()?, ffi::Py_tp_dealloc);
    let mut base = class.clone();
    while slot(&base, ffi::Py_tp_dealloc) == shared_deallocator {
        // SAFETY: only `object`, which has its own deallocator, lacks a base.
        base = unsafe { PyType::from_borrowed_type_ptr(py, slot(&base, ffi::Py_tp_base).cast()) };
    }
    let (module, name) = (base.module()?, base.name()?);
    let (module, name) = (module.to_str()?, name.to_str()?);
    if !slot(class, ffi::Py_tp_finalize).is_null() || !slot(class, ffi::Py_tp_del).is_null() {
        return Ok(match (module, name) {
            _ if !base.is(class) => match (class.module()?.to_str()?, class.qualname()?.to_str()?) {
                ("multiprocessing.resource_tracker", "ResourceTracker") => Verdict::IdleWithout("_fd"),
                ("subprocess", "Popen") => Verdict::IdleWith("returncode"),
                _ => Verdict::Effectful,
            },
            ("_io", "BytesIO" | "StringIO") => Verdict::Inert,
            ("_io", _) => Verdict::Stream,
            ("builtins", "generator") => Verdict::IdleWithout("gi_frame"),
            ("builtins", "coroutine") => Verdict::IdleWithout("cr_frame"),
            ("builtins", "async_generator") => Verdict::IdleWithout("ag_frame"),
            _ => Verdict::Effectful,
        });
    }
    Ok(if matches!(module, "weakref" | "_weakref") {
        Verdict::WeakReference
    } else if INERT_MODULES.split(' ').any(|inert| inert == module) || base.is_subclass_of::<PyTuple>()? {
        Verdict::Inert
    } else {
        Verdict::Native
    })
}

impl<'py> Scan<'py> {
    fn is_wholly_inert(&mut self, tracked: &Object<'py>) -> bool {
        self.budget += 16;
        self.is_inert(tracked)
    }

    /// Judges the object alone.
    #[inline(always)]
    fn does_nothing(&self, object: &Object<'py>, verdict: Verdict) -> bool {
        match verdict {
            Verdict::Inert | Verdict::Container => true,
            Verdict::Native | Verdict::Effectful => false,
            Verdict::WeakReference => {
                callback_of(object).is_none_or(|callback| is_inert_callback(&callback).unwrap_or(false))
            }
            Verdict::Stream => self.standard_streams.iter().any(|stream| stream.is(object)) || super::is_closed(object),
            Verdict::IdleWithout(name) => object.getattr(name).is_ok_and(|value| value.is_none()),
            Verdict::IdleWith(name) => object.getattr(name).is_ok_and(|value| !value.is_none()),
        }
    }

    /// Judges the object, and all that it refers to which the collector does not list.
    fn is_inert(&mut self, object: &Object<'py>) -> bool {
        let (verdict, _, traverse) = self.types.get(object, describe);
        let is_inert = self.does_nothing(object, verdict);
        // SAFETY: this is the object's own `tp_traverse`, and `visit` expects this scan.
        is_inert
            && traverse.is_none_or(|traverse| unsafe {
                traverse(object.as_ptr(), visit, std::ptr::from_mut(self).cast()) == 0
            })
    }
}

unsafe extern "C" fn visit(object: *mut ffi::PyObject, scan: *mut c_void) -> c_int {
    // SAFETY: `is_inert` passes its scan, and `tp_traverse` a live object.
    let (scan, object) = unsafe {
        let scan = &mut *scan.cast::<Scan>();
        let object = Borrowed::from_ptr(scan.py, object);
        (scan, object)
    };
    let is_inert = match scan.types.get(&object, describe) {
        (Verdict::Inert, ..) => true,
        // SAFETY: the object is live, and of a type that the collector can track.
        (_, true, _) if unsafe { ffi::PyObject_GC_IsTracked(object.as_ptr()) } != 0 => true,
        _ => scan.budget.checked_sub(1).is_some_and(|left| {
            scan.budget = left;
            scan.is_inert(&object)
        }),
    };
    c_int::from(!is_inert)
}

/// A proxy has no attribute for this, but every weak reference visits its callback and nothing else.
fn callback_of<'py>(reference: &Object<'py>) -> Option<Object<'py>> {
    unsafe extern "C" fn note(callback: *mut ffi::PyObject, found: *mut c_void) -> c_int {
        // SAFETY: `found` is the variable below.
        unsafe { found.cast::<*mut ffi::PyObject>().write(callback) };
        0
    }
    let py = reference.py();
    reference.cast::<PyWeakref>().ok()?;
    let mut found = std::ptr::null_mut::<ffi::PyObject>();
    // SAFETY: proxies and references have the same layout and the same `tp_traverse`.
    unsafe {
        let traverse = ffi::PyType_GetSlot(&raw mut ffi::_PyWeakref_RefType, ffi::Py_tp_traverse);
        std::mem::transmute::<*mut c_void, ffi::traverseproc>(traverse)(
            reference.as_ptr(),
            note,
            (&raw mut found).cast(),
        );
        Bound::from_borrowed_ptr_or_opt(py, found)
    }
}

fn is_inert_callback(callback: &Object) -> PyResult<bool> {
    let py = callback.py();
    let text = |name| Ok::<_, PyErr>(callback.getattr(name)?.cast_into::<PyString>()?);
    if callback.is_instance_of::<pyo3::types::PyCFunction>() {
        return Ok(INERT_BUILTIN_CALLBACKS.contains(&text(intern!(py, "__name__"))?.to_str()?));
    }
    let class = callback.get_type();
    // This only removes an array type from the cache of `ctypes`.
    if class.name()? == "DictRemover" && class.module()? == "_ctypes" {
        return Ok(true);
    }
    if class.name()? == "function" {
        let (module, name) = (text(intern!(py, "__module__"))?, text(intern!(py, "__qualname__"))?);
        return Ok(INERT_CALLBACKS.contains(&(module.to_str()?, name.to_str()?)));
    }
    // `weakref.finalize` objects do nothing once their `atexit` handler has run.
    let finalize = support::loaded_module(py, "weakref").map(|module| module.getattr("finalize")).transpose()?;
    finalize
        .filter(|class| callback.get_type().is(class))
        .map_or(Ok(false), |class| class.getattr("_shutdown")?.is_truthy())
}
