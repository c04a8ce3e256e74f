//! Finds and loads the bundle's modules without the file system, and mostly without Python code.
//!
//! The stock importer also works in a bundle. This one gives the same results sooner, and stands
//! aside wherever a program has changed what the stock one would do.

mod installed;
mod load;
mod loader;
mod locks;
mod meta_path;
mod path_search;
mod patterns;
mod pruned;
mod stock;

use pyembed_format::Bundle;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use pyo3::wrap_pyfunction;

use crate::optimisation::Optimisation;
use crate::python::{self, Object};
use installed::Installed;
pub use load::{defer_site, sets_cached};
pub use loader::compile;
pub use patterns::offering as offering_patterns;

/// The module in which the finder's class can be found by name, as `pickle` needs.
const MODULE: &str = "_pyembed";

/// Called while `importlib` sets itself up, just before it appends `PathFinder` to `sys.meta_path`.
pub fn install(py: Python, bundle: &'static Bundle<'static>) -> PyResult<()> {
    let bootstrap = python::sys(py, c"modules")?.get_item("_frozen_importlib")?;
    let finder = new_finder(py)?;
    Installed::record(&finder, &bootstrap)?;
    if Optimisation::Importer.is_on() {
        python::sys_list(py, c"meta_path")?.append(finder)?;
        // `-v` reports each step, which only the stock functions do.
        if !python::has_flag(py, "verbose")? {
            bootstrap.setattr("_find_spec", wrap_pyfunction!(meta_path::search, py)?)?;
            bootstrap.setattr("_load_unlocked", wrap_pyfunction!(load::load_unlocked, py)?)?;
            locks::install(&bootstrap)?;
        }
    }
    pruned::install(&bootstrap, bundle)
}

/// A class, as the stock finders on `sys.meta_path` are.
fn new_finder(py: Python<'_>) -> PyResult<Object<'_>> {
    let members = PyDict::new(py);
    members.set_item("find_spec", wrap_pyfunction!(meta_path::find_spec, py)?)?;
    members.set_item("__module__", MODULE)?;
    let finder = py
        .get_type::<PyType>()
        .call1(("BundleFinder", (), members))?;
    let module = PyModule::new(py, MODULE)?;
    module.setattr("BundleFinder", &finder)?;
    python::sys(py, c"modules")?.set_item(MODULE, module)?;
    Ok(finder)
}

/// A loader for a bundled source file.
pub fn new_loader<'py>(name: &str, path: &Object<'py>) -> PyResult<Object<'py>> {
    let py = path.py();
    let stock =
        stock::get(py)?.ok_or_else(|| PyRuntimeError::new_err("`importlib` is not set up"))?;
    stock.loader_class.bind(py).call1((name, path))
}
