//! What exists from the moment the importer is installed.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::python::Object;

pub struct Installed {
    /// Our entry on `sys.meta_path`.
    pub finder: Py<PyAny>,
    /// The module `importlib._bootstrap`.
    pub bootstrap: Py<PyAny>,
    /// Its `_find_spec`, which ours replaces.
    pub stock_find_spec: Py<PyAny>,
    /// Its `_load_unlocked`, likewise.
    pub stock_load: Py<PyAny>,
}

static INSTALLED: PyOnceLock<Installed> = PyOnceLock::new();

impl Installed {
    /// Called before anything in `bootstrap` is replaced.
    pub fn record(finder: &Object, bootstrap: &Object) -> PyResult<()> {
        let installed = Self {
            finder: finder.clone().unbind(),
            bootstrap: bootstrap.clone().unbind(),
            stock_find_spec: bootstrap.getattr("_find_spec")?.unbind(),
            stock_load: bootstrap.getattr("_load_unlocked")?.unbind(),
        };
        INSTALLED.get_or_init(finder.py(), || installed);
        Ok(())
    }

    pub fn get(py: Python) -> PyResult<&'static Self> {
        INSTALLED
            .get(py)
            .ok_or_else(|| PyRuntimeError::new_err("the bundle's importer is not installed"))
    }
}
