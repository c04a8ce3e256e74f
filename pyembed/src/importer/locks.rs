//! Takes a module's lock without `importlib`'s bookkeeping for deadlocks, where there is nothing to
//! wait for.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyList;
use pyo3::{intern, wrap_pyfunction};

use super::installed::Installed;
use crate::python::{self, Object};

static STOCK_ACQUIRE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

pub fn install(bootstrap: &Object) -> PyResult<()> {
    // In 3.11 the lock is of another kind, which is cheap as it is.
    if python::minor_version() < 12 {
        return Ok(());
    }
    let py = bootstrap.py();
    let class = bootstrap.getattr("_ModuleLock")?;
    let stock = class.getattr("acquire")?;
    STOCK_ACQUIRE.get_or_init(py, || stock.unbind());
    class.setattr("acquire", python::method(&wrap_pyfunction!(acquire, py)?)?)
}

#[pyfunction]
fn acquire(module_lock: &Object) -> PyResult<bool> {
    let py = module_lock.py();
    // This inner lock guards the module lock's owner and count.
    let guard = module_lock.getattr(intern!(py, "lock"))?;
    if guard
        .call_method1(intern!(py, "acquire"), (false,))?
        .is_truthy()?
    {
        let taken = take_if_free(module_lock);
        guard.call_method0(intern!(py, "release"))?;
        if taken? {
            return Ok(true);
        }
    }
    let stock = STOCK_ACQUIRE
        .get(py)
        .expect("it is set before this function is installed");
    stock.bind(py).call1((module_lock,))?.is_truthy()
}

fn take_if_free(module_lock: &Object) -> PyResult<bool> {
    let py = module_lock.py();
    // Libraries of green threads replace `get_ident`, and `release` will ask theirs.
    let threads = Installed::get(py)?
        .bootstrap
        .bind(py)
        .getattr(intern!(py, "_thread"))?;
    let thread = threads.call_method0(intern!(py, "get_ident"))?;
    // The list has one item for each time that the owner has taken the lock.
    let holds = module_lock
        .getattr(intern!(py, "count"))?
        .cast_into::<PyList>()?;
    let is_free = holds.is_empty() || module_lock.getattr(intern!(py, "owner"))?.eq(&thread)?;
    if is_free {
        module_lock.setattr(intern!(py, "owner"), thread)?;
        holds.append(true)?;
    }
    Ok(is_free)
}
