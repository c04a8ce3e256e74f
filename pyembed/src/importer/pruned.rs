//! Explains the absence of a standard module that `stdlib = "used"` left out.

use pyembed_format::{Bundle, raw_settings as settings};
use pyembed_vfs::intact;
use pyo3::exceptions::PyModuleNotFoundError;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyDict, PyTuple};

/// Wraps the import statement's path alone: `importlib.util.find_spec` must still answer `None`.
pub fn install(bootstrap: &Bound<PyAny>, bundle: &'static Bundle<'static>) -> PyResult<()> {
    let Some(list) = bundle
        .raw_settings()
        .get(settings::PRUNED)
        .and_then(|path| intact(bundle.get(path)))
    else {
        return Ok(());
    };
    let stock = bootstrap.getattr("_find_and_load_unlocked")?.unbind();
    let explaining = move |arguments: &Bound<PyTuple>, keywords: Option<&Bound<PyDict>>| {
        let py = arguments.py();
        stock.call(py, arguments, keywords).or_else(|error| {
            let name = arguments.get_item(0)?;
            let is_listed = || {
                let (names, name) = (pyembed_vfs::read(list).unwrap_or_default(), name.to_string());
                names.split(|&byte| byte == b'\n').any(|listed| listed == name.as_bytes())
            };
            if error.is_instance_of::<PyModuleNotFoundError>(py)
                && error.value(py).getattr("name")?.eq(&name)?
                && is_listed()
            {
                let message = format!(
                    "No module named '{name}': it was left out of this program by `stdlib = \"used\"`; \
                     add \"{name}\" to `include` under `[bundle]` and build again"
                );
                error.value(py).setattr("msg", &message)?;
                error.value(py).setattr("args", (message,))?;
            }
            Err::<Py<PyAny>, _>(error)
        })
    };
    let function = PyCFunction::new_closure(
        bootstrap.py(),
        Some(c"_find_and_load_unlocked"),
        None,
        explaining,
    )?;
    bootstrap.setattr("_find_and_load_unlocked", function)
}
