//! Creates and runs a module from the bundle's bytecode, in place of `importlib`'s
//! `_load_unlocked`.

use std::sync::{Mutex, PoisonError};

use pyembed_format::Entry;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::{ffi, intern};

use super::installed::Installed;
use super::patterns;
use super::stock::{self, Stock};
use crate::bytecode::{self, Compiled};
use crate::files;
use crate::python::{self, Object};

/// While `site` has been skipped, the function that imports it without repeating its effects.
static LATE_SITE: Mutex<Option<Py<PyAny>>> = Mutex::new(None);

/// Applies what `site` did when the bundle was built, instead of importing it and with it `os`.
pub fn defer_site(py: Python) -> PyResult<()> {
    let import_late = bytecode::run_own_module(py, "deferred_site")?.getattr("import_late")?;
    *LATE_SITE.lock().unwrap_or_else(PoisonError::into_inner) = Some(import_late.unbind());
    Ok(())
}

/// Whether modules have a `__cached__`, which 3.15 has dropped.
pub fn sets_cached() -> bool {
    python::minor_version() < 15
}

/// Loads a module whose lock is held.
#[pyfunction(name = "_load_unlocked")]
pub fn load_unlocked<'py>(spec: &Object<'py>) -> PyResult<Object<'py>> {
    let py = spec.py();
    if let Some(stock) = stock::get(py)?
        && is_plain(stock, spec)?
        && let Some(bytecode) = claim_bytecode(spec)?
    {
        return load(stock, spec, bytecode);
    }
    let stock_load = Installed::get(py)?.stock_load.bind(py);
    if spec.getattr(intern!(py, "name"))?.eq(intern!(py, "site"))? {
        let import_late = LATE_SITE
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        if let Some(import_late) = import_late {
            return import_late.bind(py).call1((stock_load, spec));
        }
    }
    stock_load.call1((spec,))
}

/// Whether the spec is for a source file, and nothing about it or its loader has been customised.
fn is_plain(stock: &Stock, spec: &Object) -> PyResult<bool> {
    let py = spec.py();
    let loader = spec.getattr(intern!(py, "loader"))?;
    Ok(stock.uses_bytecode
        && spec.get_type().is(&stock.spec_class)
        && loader.get_type().is(&stock.loader_class)
        // The loader has its name and path, and no method that an import hook has put there.
        && loader.getattr(intern!(py, "__dict__"))?.len()? == 2
        && loader.getattr(intern!(py, "path"))?.is(spec.getattr(intern!(py, "origin"))?)
        && loader.getattr(intern!(py, "name"))?.eq(spec.getattr(intern!(py, "name"))?)?
        && spec.getattr(intern!(py, "_set_fileattr"))?.is_truthy()?
        && stock.loading.are_unchanged(py))
}

/// The bundled bytecode of the spec's origin. This sets the spec's `cached`, as loading it would.
fn claim_bytecode(spec: &Object) -> PyResult<Option<Entry<'static>>> {
    let py = spec.py();
    let Some(origin) = python::encode(&spec.getattr(intern!(py, "origin"))?) else {
        return Ok(None);
    };
    let Some(path) = bytecode::path_for_module(origin.as_bytes()) else {
        return Ok(None);
    };
    let Some(bytecode) = files::find(&path) else {
        return Ok(None);
    };
    if spec.getattr(intern!(py, "_cached"))?.is_none() {
        spec.setattr(intern!(py, "_cached"), python::decode(py, &path)?)?;
    }
    Ok(Some(bytecode))
}

fn load<'py>(stock: &Stock, spec: &Object<'py>, bytecode: Entry) -> PyResult<Object<'py>> {
    let py = spec.py();
    let name = spec.getattr(intern!(py, "name"))?;
    let origin = spec.getattr(intern!(py, "origin"))?;
    let Compiled { code, patterns } = bytecode::load(py, bytecode)?;
    // The path may be spelled differently from when the file was compiled. This call also checks
    // that the file held code.
    stock
        .imp
        .bind(py)
        .call_method1(intern!(py, "_fix_co_filename"), (&code, &origin))?;
    let module = new_module(spec, &name, &origin)?;

    // Other threads read this to know that they must wait for the module's lock.
    spec.setattr(intern!(py, "_initializing"), true)?;
    let loaded = patterns::offering(patterns, || run(stock, &name, &module, &code));
    spec.setattr(intern!(py, "_initializing"), false)?;
    if loaded.is_ok() && name.eq(intern!(py, patterns::COMPILER))? {
        patterns::install(&module)?;
    }
    loaded
}

/// What `importlib.util.module_from_spec` does, with the attributes in the same order.
fn new_module<'py>(
    spec: &Object<'py>,
    name: &Object<'py>,
    origin: &Object<'py>,
) -> PyResult<Bound<'py, PyModule>> {
    let py = spec.py();
    // SAFETY: this returns a new reference to a module.
    let module: Bound<PyModule> = unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyModule_NewObject(name.as_ptr()))?
            .cast_into_unchecked()
    };
    let globals = module.dict();
    globals.set_item(
        intern!(py, "__loader__"),
        spec.getattr(intern!(py, "loader"))?,
    )?;
    globals.set_item(
        intern!(py, "__package__"),
        spec.getattr(intern!(py, "parent"))?,
    )?;
    globals.set_item(intern!(py, "__spec__"), spec)?;
    let locations = spec.getattr(intern!(py, "submodule_search_locations"))?;
    if !locations.is_none() {
        globals.set_item(intern!(py, "__path__"), locations)?;
    }
    globals.set_item(intern!(py, "__file__"), origin)?;
    if sets_cached() {
        globals.set_item(
            intern!(py, "__cached__"),
            spec.getattr(intern!(py, "_cached"))?,
        )?;
    }
    Ok(module)
}

fn run<'py>(
    stock: &Stock,
    name: &Object<'py>,
    module: &Bound<'py, PyModule>,
    code: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = name.py();
    python::sys(py, c"modules")?.set_item(name, module)?;
    // CPython drops `importlib`'s frames from a traceback where they end in this function.
    let executed = stock
        .call_with_frames_removed
        .call1(py, (&stock.exec, code, module.dict()));
    // The module may have rebound `sys.modules`, or replaced or removed its entry there.
    let modules = python::sys(py, c"modules")?;
    if let Err(error) = executed {
        return match modules.del_item(name) {
            Err(other) if !other.is_instance_of::<PyKeyError>(py) => Err(other),
            _ => Err(error),
        };
    }
    // The entry moves to the end, since modules are torn down in this order.
    let module = modules.call_method1(intern!(py, "pop"), (name,))?;
    modules.set_item(name, &module)?;
    Ok(module)
}
