//! The part of `sys.path` that CPython itself has made.

use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::python;

/// CPython's own entries start with the place where a zipped standard library could be.
pub fn start_of_standard_library(search_path: &Bound<PyList>) -> usize {
    for (place, entry) in search_path.iter().enumerate() {
        if let Some(path) = python::encode(&entry)
            && path.as_bytes().starts_with(host::root())
            && path.as_bytes().ends_with(b".zip")
        {
            return place;
        }
    }
    0
}

/// On Windows, CPython adds whatever folders other installations have put in the registry.
pub fn drop_outside_entries(py: Python) -> PyResult<()> {
    let search_path = python::sys_list(py, c"path")?;
    for place in (start_of_standard_library(&search_path) + 1..search_path.len()).rev() {
        let entry = python::encode(&search_path.get_item(place)?);
        if !entry.is_some_and(|path| path.as_bytes().starts_with(host::root())) {
            search_path.del_item(place)?;
        }
    }
    Ok(())
}
