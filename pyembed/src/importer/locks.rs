//! Takes a module's lock without `importlib`'s bookkeeping for deadlocks, where there is nothing to wait for.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyList;
use pyo3::{intern, wrap_pyfunction};

use crate::support;

static STOCK_ACQUIRE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

pub fn install(bootstrap: &Bound<PyAny>) -> PyResult<()> {
    let (py, class) = (bootstrap.py(), bootstrap.getattr("_ModuleLock")?);
    // In 3.11 the lock is of another kind, which is cheap as it is.
    if support::minor_version() < 12 {
        return Ok(());
    }
    let stock = class.getattr("acquire")?;
    STOCK_ACQUIRE.get_or_init(py, || stock.unbind());
    class.setattr("acquire", support::method(&wrap_pyfunction!(acquire, py)?)?)
}

#[pyfunction]
fn acquire(lock: &Bound<PyAny>) -> PyResult<bool> {
    let py = lock.py();
    let guard = lock.getattr(intern!(py, "lock"))?;
    if guard
        .call_method1(intern!(py, "acquire"), (false,))?
        .is_truthy()?
    {
        let taken = take_if_free(lock);
        guard.call_method0(intern!(py, "release"))?;
        if taken? {
            return Ok(true);
        }
    }
    STOCK_ACQUIRE
        .get(py)
        .expect("it is set before this is installed")
        .bind(py)
        .call1((lock,))?
        .is_truthy()
}

fn take_if_free(lock: &Bound<PyAny>) -> PyResult<bool> {
    let py = lock.py();
    // As `release` asks for it, since libraries of green threads replace this function.
    let threads = super::importer(py)?
        .bootstrap
        .bind(py)
        .getattr(intern!(py, "_thread"))?;
    let thread = threads.call_method0(intern!(py, "get_ident"))?;
    let holds = lock.getattr(intern!(py, "count"))?.cast_into::<PyList>()?;
    let is_free = holds.is_empty() || lock.getattr(intern!(py, "owner"))?.eq(&thread)?;
    if is_free {
        lock.setattr(intern!(py, "owner"), thread)?;
        holds.append(true)?;
    }
    Ok(is_free)
}
