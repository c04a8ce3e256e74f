//! Gives `re` the regular expressions that were compiled with the module that is being imported.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyInt, PyString, PyTuple};
use pyo3::wrap_pyfunction;

use crate::optimisation::Optimisation;
use crate::python::Object;

/// The module of the standard library that turns a pattern into the engine's instructions.
pub const COMPILER: &str = "re._compiler";

thread_local! {
    /// The table of the module that this thread is running, as `packager/python/patterns.py` makes
    /// it. A thread that ends in mid-import is no longer attached, and must not free it.
    static TABLE: ManuallyDrop<RefCell<Option<Py<PyDict>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}
static STOCK: PyOnceLock<StockFunctions> = PyOnceLock::new();

struct StockFunctions {
    /// Takes a pattern and its flags.
    compiler: Py<PyAny>,
    /// Takes a pattern and what the compiler has made of it.
    engine: Py<PyAny>,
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
    let outer = TABLE.with(|table| table.replace(Some(patterns.unbind())));
    let result = run();
    TABLE.with(|table| table.replace(outer));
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
    let patterns = TABLE.with(|table| Some(table.borrow().as_ref()?.bind(pattern.py()).clone()));
    match patterns {
        Some(patterns) if is_plain => patterns.get_item((is_bytes, flags, pattern)),
        _ => Ok(None),
    }
}
