//! The functions that `image.py` is given. It says what each does.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use host::image::{ALLOWANCES, Allowance, Input, Recording};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};
use pyo3::{ffi, wrap_pyfunction};

use super::{MODULE, clock, thaw};
use crate::python::Object;
use crate::{exit, start};

const NAMES: [(&str, Allowance); ALLOWANCES] = [
    ("clock", Allowance::Clock),
    ("year", Allowance::Year),
    ("random", Allowance::Random),
    ("own_id", Allowance::OwnId),
    ("threads", Allowance::Thread),
    ("directory", Allowance::Directory),
    ("stream_copies", Allowance::StreamCopy),
    ("stream_lengths", Allowance::StreamLength),
    ("own_proc", Allowance::OwnProc),
];

static HAS_ALLOWED_THREADS: AtomicBool = AtomicBool::new(false);

pub fn add_to(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(is_cut_here, module)?)?;
    module.add_function(wrap_pyfunction!(stop, module)?)?;
    module.add_function(wrap_pyfunction!(enter, module)?)?;
    module.add_function(wrap_pyfunction!(allow, module)?)?;
    module.add_function(wrap_pyfunction!(given_variable, module)?)?;
    module.add_function(wrap_pyfunction!(depend_on_program, module)?)?;
    module.add_function(wrap_pyfunction!(depend_on_stream, module)?)?;
    module.add_function(wrap_pyfunction!(clock::watch_clocks, module)?)?;
    module.add_function(wrap_pyfunction!(may_tidy, module)?)?;
    module.add_function(wrap_pyfunction!(prepare_fast_exit, module)?)?;
    module.add_function(wrap_pyfunction!(save, module)?)?;
    module.add_function(wrap_pyfunction!(become_list, module)?)?;
    module.add_function(wrap_pyfunction!(load_between_offers, module)?)
}

fn recording() -> PyResult<Recording> {
    Recording::find().ok_or_else(|| PyRuntimeError::new_err("no image is being recorded"))
}

#[pyfunction]
fn is_cut_here(modules: usize) -> PyResult<bool> {
    Ok(recording()?.offer(modules))
}

#[pyfunction]
fn stop(cause: &str) -> PyResult<()> {
    recording()?.stop(cause)
}

#[pyfunction]
fn enter(module: &Bound<pyo3::types::PyString>) -> PyResult<()> {
    recording()?.enter(&module.to_string_lossy());
    Ok(())
}

#[pyfunction]
fn allow<'py>(counts: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
    let mut allowed = [0; ALLOWANCES];
    for (name, count) in counts {
        let name: &str = name.extract()?;
        let known = NAMES.iter().find(|(other, _)| *other == name);
        let (_, kind) = known.ok_or_else(|| PyValueError::new_err("no such allowance"))?;
        allowed[*kind as usize] = count.extract()?;
    }
    HAS_ALLOWED_THREADS.fetch_or(allowed[Allowance::Thread as usize] > 0, Relaxed);
    let before = recording()?.allow(allowed);
    let left = PyDict::new(counts.py());
    for (name, kind) in NAMES {
        left.set_item(name, before[kind as usize])?;
    }
    Ok(left)
}

#[pyfunction]
fn given_variable(name: &[u8]) -> PyResult<Option<&'static [u8]>> {
    Ok(recording()?.given_variable(name).map(|it| it.to_bytes()))
}

#[pyfunction]
fn depend_on_program() -> PyResult<()> {
    recording()?.declare(Input::Program);
    Ok(())
}

#[pyfunction]
fn depend_on_stream(stream: u8) -> PyResult<()> {
    recording()?.declare(Input::Stream(stream));
    Ok(())
}

#[pyfunction]
fn may_tidy() -> PyResult<bool> {
    Ok(recording()?.may_tidy())
}

#[pyfunction]
fn prepare_fast_exit(gc: &Bound<PyModule>) -> PyResult<()> {
    exit::prepare_image(gc.py())?;
    thaw::on_use_of(gc);
    Ok(())
}

#[pyfunction]
fn save(adopt: &Object) -> PyResult<()> {
    let py = adopt.py();
    let native_id = native_thread_id(py);
    clock::restore();
    let resumed = recording()?.save(HAS_ALLOWED_THREADS.load(Relaxed));

    if let Some(native_id) = native_id {
        native_id.set(host::image::thread_ids()[1]);
    }
    let variables = PyDict::new(py);
    for entry in resumed.given_variables() {
        let entry = entry.to_bytes();
        if let Some(sign) = entry.iter().position(|&byte| byte == b'=') {
            // As in `posix.environ`, the first of two entries with one name counts.
            let name = PyBytes::new(py, &entry[..sign]);
            if !variables.contains(&name)? {
                variables.set_item(name, PyBytes::new(py, &entry[sign + 1..]))?;
            }
        }
    }
    resumed.change_variables();
    let adopted = set_arguments(py).and_then(|arguments| adopt.call1((arguments, variables)));
    resumed.finish();
    adopted.map(drop)
}

/// Gives the interpreter its arguments, and returns them. `sys.argv` stays what the app has made it.
fn set_arguments(py: Python<'_>) -> PyResult<Object<'_>> {
    let names = py.import("sys")?.dict();
    let present = names.get_item("argv")?;
    super::resumed_arguments(|arguments| start::set_arguments(py, arguments))?;
    let arguments = names.as_any().get_item("argv")?;
    match present {
        Some(present) => names.set_item("argv", present)?,
        None => names.del_item("argv")?,
    }
    Ok(arguments)
}

/// Where CPython keeps this thread's id for debuggers. In every version, that follows its handle.
fn native_thread_id(_: Python) -> Option<&'static Cell<usize>> {
    const WORDS_SEARCHED: usize = 28;
    let ids = host::image::thread_ids();
    // SAFETY: this thread is attached, its state is longer than that, and stays while it runs.
    let state = unsafe { &*ffi::PyThreadState_Get().cast::<[Cell<usize>; WORDS_SEARCHED]>() };
    let pair = state
        .windows(2)
        .find(|pair| [pair[0].get(), pair[1].get()] == ids)?;
    Some(&pair[1])
}

/// Assigning to `__class__` refuses this, though the layouts are the same.
#[pyfunction]
fn become_list(target: &Bound<PyList>) -> PyResult<()> {
    const LONGEST_HEADER: usize = 4;
    let (kind, list) = (target.get_type(), target.py().get_type::<PyList>());
    for size in ["__basicsize__", "__dictoffset__", "__weakrefoffset__"] {
        if kind.getattr(size)?.ne(list.getattr(size)?)? {
            return Err(PyValueError::new_err("its layout is not a list's"));
        }
    }
    // SAFETY: a list is longer than any object's header, in which the type's place depends on the
    // build. `list` is static, so it counts no references from its instances.
    let header = unsafe {
        &*target
            .as_ptr()
            .cast::<[Cell<*mut ffi::PyObject>; LONGEST_HEADER]>()
    };
    if let Some(place) = header.iter().find(|word| word.get() == kind.as_ptr()) {
        place.set(list.as_ptr());
    }
    Ok(())
}

/// Stands in for `importlib`'s `_load_unlocked`. It has no frame for warnings or tracebacks to see.
#[pyfunction]
fn load_between_offers<'py>(spec: &Object<'py>) -> PyResult<Object<'py>> {
    let py = spec.py();
    let module = MODULE
        .get()
        .ok_or_else(|| PyRuntimeError::new_err("no image"))?;
    let module = module.bind(py);
    let load = module.call_method1("before_load", (spec,))?;
    let loaded = load.call1((spec,));
    if Recording::find().is_some() {
        module.call_method1("after_load", (spec, loaded.as_ref().ok()))?;
    }
    loaded
}
