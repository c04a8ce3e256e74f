//! Explains the absence of a standard module that `stdlib = "used"` left out.

use std::ffi::CStr;

use host::intact;
use pyembed_format::{Bundle, Entry};
use pyo3::exceptions::PyModuleNotFoundError;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyDict, PyTuple};

use crate::files;
use crate::python::Object;

/// Only the import statement goes through this function of `importlib`'s.
/// `importlib.util.find_spec` must still answer `None`.
const WRAPPED: &CStr = c"_find_and_load_unlocked";

pub fn install(bootstrap: &Object, bundle: &'static Bundle<'static>) -> PyResult<()> {
    let Some(path) = bundle.settings().pruned else {
        return Ok(());
    };
    let Some(list) = intact(bundle.get(path)) else {
        return Ok(());
    };
    let name = WRAPPED.to_string_lossy();
    let stock = bootstrap.getattr(&*name)?.unbind();
    let explaining = move |arguments: &Bound<PyTuple>, keywords: Option<&Bound<PyDict>>| {
        let result = stock.call(arguments.py(), arguments, keywords);
        if let Err(error) = &result {
            explain(error, &arguments.get_item(0)?, list)?;
        }
        result
    };
    let function = PyCFunction::new_closure(bootstrap.py(), Some(WRAPPED), None, explaining)?;
    bootstrap.setattr(&*name, function)
}

/// Rewrites the error's message, if it is about `module` and `list` has that.
fn explain(error: &PyErr, module: &Object, list: Entry) -> PyResult<()> {
    let py = module.py();
    if !error.is_instance_of::<PyModuleNotFoundError>(py) {
        return Ok(());
    }
    let exception = error.value(py);
    let name = module.to_string();
    if exception.getattr("name")?.ne(module)? || !is_listed(&name, &files::contents(list)?) {
        return Ok(());
    }
    let message = format!(
        "No module named '{name}': it was left out of this program by `stdlib = \"used\"`; \
         add \"{name}\" to `include` under `[bundle]` and build again"
    );
    exception.setattr("msg", &message)?;
    exception.setattr("args", (message,))
}

fn is_listed(name: &str, list: &[u8]) -> bool {
    list.split(|&byte| byte == b'\n')
        .any(|line| line == name.as_bytes())
}
