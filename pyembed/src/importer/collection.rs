//! Spares the garbage collector from walking what imports create, nearly all of which lives to the end.
//!
//! Freezing and at once unfreezing moves every object to the oldest generation without looking at it. The
//! collector stays on, its settings stay as they are, and a full collection still finds all garbage.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyembed_format::Entry;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::importer;
use crate::support::{self, Optimisation};

/// 3.12 keeps a few hundred immortal objects among the frozen; a program's `gc.freeze()` puts thousands there.
const MOST_IMMORTALS: usize = 1000;

/// One bit for each entry that has been loaded. A loop that reloads modules must not put off collection for ever.
static LOADED: Mutex<Vec<u64>> = Mutex::new(Vec::new());
static PROGRAM_FREEZES: AtomicBool = AtomicBool::new(false);

/// The `gc` module, made without importing it.
fn gc_module(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static GC: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let create = || {
        let (bootstrap, imp) = (
            importer(py)?.bootstrap.bind(py),
            support::sys(py, c"modules")?.get_item("_imp")?,
        );
        let module = imp.call_method1(
            "create_builtin",
            (bootstrap.call_method1("ModuleSpec", ("gc", py.None()))?,),
        )?;
        imp.call_method1("exec_builtin", (&module,))?;
        Ok::<_, PyErr>(module.unbind())
    };
    Ok(GC.get_or_try_init(py, create)?.bind(py))
}

fn has_frozen_objects(gc: &Bound<PyAny>) -> PyResult<bool> {
    Ok(gc
        .call_method0(intern!(gc.py(), "get_freeze_count"))?
        .extract::<usize>()?
        > MOST_IMMORTALS)
}

/// Runs `load` with an empty young generation, and leaves it empty.
pub fn sparing<T>(py: Python, module: Entry, load: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    if !Optimisation::Collection.is_on() || !is_first_load(module) {
        return load();
    }
    promote(py)?;
    let loaded = load()?;
    promote(py)?;
    Ok(loaded)
}

fn is_first_load(module: Entry) -> bool {
    let (word, bit) = (module.id() as usize / 64, 1 << (module.id() % 64));
    let Ok(mut loaded) = LOADED.lock() else {
        return false;
    };
    if loaded.len() <= word {
        loaded.resize(word + 1, 0);
    }
    let is_first = loaded[word] & bit == 0;
    loaded[word] |= bit;
    is_first
}

fn promote(py: Python) -> PyResult<()> {
    if PROGRAM_FREEZES.load(Relaxed) {
        return Ok(());
    }
    let gc = gc_module(py)?;
    // Unfreezing would undo what the program asked for.
    if has_frozen_objects(gc)? {
        PROGRAM_FREEZES.store(true, Relaxed);
    // A program that has turned the collector off may be running it by hand, a generation at a time.
    } else if gc.call_method0(intern!(py, "isenabled"))?.is_truthy()? {
        gc.call_method0(intern!(py, "freeze"))?;
        gc.call_method0(intern!(py, "unfreeze"))?;
    }
    Ok(())
}
