//! Gives `re` the regular expressions that were compiled with the module that is being imported.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyInt, PyString, PyTuple};
use pyo3::wrap_pyfunction;

use crate::support::Optimisation;

type Object<'py> = Bound<'py, PyAny>;

/// The module of the standard library that turns a pattern into the engine's instructions.
pub const COMPILER: &str = "re._compiler";

/// See `packager/python/patterns.py`. Threads may mix these up, and then only miss some patterns.
static TABLE: Mutex<Option<Py<PyDict>>> = Mutex::new(None);
/// The compiler's own `compile`, and the engine's.
static STOCK: PyOnceLock<[Py<PyAny>; 2]> = PyOnceLock::new();

pub fn install(compiler: &Object) -> PyResult<()> {
    let py = compiler.py();
    let stock = [
        compiler.getattr("compile")?,
        compiler.getattr("_sre")?.getattr("compile")?,
    ];
    if Optimisation::Patterns.is_on() && STOCK.set(py, stock.map(Bound::unbind)).is_ok() {
        compiler.setattr("compile", wrap_pyfunction!(compile, py)?)?;
    }
    Ok(())
}

/// Offers a module's patterns while `run` runs it.
pub fn offering<T>(table: Option<Bound<PyDict>>, run: impl FnOnce() -> T) -> T {
    let Some(table) = table else { return run() };
    let swap = |table| {
        std::mem::replace(
            &mut *TABLE.lock().unwrap_or_else(PoisonError::into_inner),
            table,
        )
    };
    let outer = swap(Some(table.unbind()));
    let result = run();
    swap(outer);
    result
}

#[pyfunction]
#[pyo3(signature = (p, flags=None))]
fn compile<'py>(p: &Object<'py>, flags: Option<&Object<'py>>) -> PyResult<Object<'py>> {
    let py = p.py();
    let [compiler, engine] = STOCK
        .get(py)
        .expect("it is set before this is installed")
        .each_ref()
        .map(|it| it.bind(py));
    let Some(flags) = flags else {
        return compiler.call1((p,));
    };
    let is_bytes = p.is_exact_instance_of::<PyBytes>();
    let is_plain =
        (is_bytes || p.is_exact_instance_of::<PyString>()) && flags.is_exact_instance_of::<PyInt>();
    let table = TABLE
        .lock()
        .ok()
        .filter(|_| is_plain)
        .and_then(|table| Some(table.as_ref()?.bind(py).clone()));
    match table
        .map(|table| table.get_item((is_bytes, flags, p)))
        .transpose()?
        .flatten()
    {
        Some(rest) => engine.call1(PyTuple::new(py, [p])?.add(rest)?.cast_into::<PyTuple>()?),
        None => compiler.call1((p, flags)),
    }
}
