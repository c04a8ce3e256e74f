//! Gives `re` the regular expressions that were compiled with the module that is being imported.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyInt, PyString, PyTuple};
use pyo3::wrap_pyfunction;

use crate::optimisation::Optimisation;
use crate::python::Object;

/// The module of the standard library that turns a pattern into the engine's instructions.
pub const COMPILER: &str = "re._compiler";

/// The table of the running module, as `packager/python/patterns.py` makes it. Threads may mix
/// tables up, and then only miss some patterns.
static TABLE: Mutex<Option<Py<PyDict>>> = Mutex::new(None);
static STOCK: PyOnceLock<StockFunctions> = PyOnceLock::new();

struct StockFunctions {
    /// Takes a pattern and its flags.
    compiler: Py<PyAny>,
    /// Takes a pattern and what the compiler has made of it.
    engine: Py<PyAny>,
}

fn table() -> MutexGuard<'static, Option<Py<PyDict>>> {
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Replaces `compile` in the [`COMPILER`] module, the first time that is loaded.
pub fn install(compiler: &Object) -> PyResult<()> {
    let py = compiler.py();
    if !Optimisation::Patterns.is_on() || STOCK.get(py).is_some() {
        return Ok(());
    }
    let stock = StockFunctions {
        compiler: compiler.getattr("compile")?.unbind(),
        engine: compiler.getattr("_sre")?.getattr("compile")?.unbind(),
    };
    STOCK.get_or_init(py, || stock);
    compiler.setattr("compile", wrap_pyfunction!(compile, py)?)
}

/// Offers a module's patterns while `run` runs it.
pub fn offering<T>(patterns: Option<Bound<PyDict>>, run: impl FnOnce() -> T) -> T {
    let Some(patterns) = patterns else {
        return run();
    };
    let outer = table().replace(patterns.unbind());
    let result = run();
    // The table is freed only once the lock has been let go.
    let _own = std::mem::replace(&mut *table(), outer);
    result
}

#[pyfunction]
#[pyo3(signature = (p, flags=None))]
fn compile<'py>(p: &Object<'py>, flags: Option<&Object<'py>>) -> PyResult<Object<'py>> {
    let py = p.py();
    let stock = STOCK
        .get(py)
        .expect("it is set before this function is installed");
    let Some(flags) = flags else {
        return stock.compiler.bind(py).call1((p,));
    };
    match precompiled(p, flags)? {
        Some(rest) => {
            let arguments = PyTuple::new(py, [p])?.add(rest)?.cast_into::<PyTuple>()?;
            stock.engine.bind(py).call1(arguments)
        }
        None => stock.compiler.bind(py).call1((p, flags)),
    }
}

/// The engine's arguments after the pattern, if the table has them.
fn precompiled<'py>(pattern: &Object<'py>, flags: &Object<'py>) -> PyResult<Option<Object<'py>>> {
    let is_bytes = pattern.is_exact_instance_of::<PyBytes>();
    // A subclass could compare equal to a key and still mean something else.
    let is_plain = (is_bytes || pattern.is_exact_instance_of::<PyString>())
        && flags.is_exact_instance_of::<PyInt>();
    let patterns = match &*table() {
        Some(patterns) if is_plain => patterns.bind(pattern.py()).clone(),
        _ => return Ok(None),
    };
    patterns.get_item((is_bytes, flags, pattern))
}
