//! Creates and runs a module from the bundle's bytecode, in place of `importlib`'s `_load_unlocked`.

use std::sync::Mutex;

use pyembed_format::Entry;
use pyo3::prelude::*;
use pyo3::{ffi, intern};

use super::stock::{self, Stock};
use super::{bytecode_name, collection, find_file, importer, patterns};
use crate::bytecode::Compiled;
use crate::support;

type Object<'py> = Bound<'py, PyAny>;

/// While `site` has been skipped, the function that imports it without repeating its effects.
static LATE_SITE: Mutex<Option<Py<PyAny>>> = Mutex::new(None);

/// Applies what `site` did when the bundle was built, instead of importing it and with it `os`.
pub fn defer_site(py: Python) -> PyResult<()> {
    let import_late = support::own_module(py, "deferred_site")?.getattr("import_late")?;
    LATE_SITE
        .lock()
        .map(|mut late| *late = Some(import_late.unbind()))
        .ok();
    Ok(())
}

/// Loads a module whose lock is held.
#[pyfunction(name = "_load_unlocked")]
pub fn load_unlocked<'py>(spec: &Object<'py>) -> PyResult<Object<'py>> {
    let py = spec.py();
    let stock_load = importer(py)?.stock_load.bind(py);
    let Some(stock) = stock::get(py)? else {
        return stock_load.call1((spec,));
    };
    if let Some(bytecode) = plain_bytecode(stock, spec)? {
        return collection::sparing(py, bytecode, || load(stock, spec, bytecode));
    }
    let is_site = spec.getattr(intern!(py, "name"))?.eq(intern!(py, "site"))?;
    match LATE_SITE
        .lock()
        .ok()
        .filter(|_| is_site)
        .and_then(|mut late| late.take())
    {
        Some(import_late) => import_late.bind(py).call1((stock_load, spec)),
        None => stock_load.call1((spec,)),
    }
}

/// The bytecode that the stock loader would use, if nothing about the spec or its loader has been customised.
/// This sets the spec's `cached`, as loading it would.
fn plain_bytecode(stock: &Stock, spec: &Object) -> PyResult<Option<Entry<'static>>> {
    let py = spec.py();
    let loader = spec.getattr(intern!(py, "loader"))?;
    if !stock.uses_bytecode
        || !spec.get_type().is(&stock.spec_class)
        || !loader.get_type().is(&stock.loader_class)
    {
        return Ok(None);
    }
    let origin = spec.getattr(intern!(py, "origin"))?;
    // Its name and path, and no method put there by an import hook.
    let is_plain = loader.getattr(intern!(py, "__dict__"))?.len()? == 2
        && loader.getattr(intern!(py, "path"))?.is(&origin)
        && loader
            .getattr(intern!(py, "name"))?
            .eq(spec.getattr(intern!(py, "name"))?)?
        && spec.getattr(intern!(py, "_set_fileattr"))?.is_truthy()?
        && stock.loading.are_unchanged(py);
    let (true, Ok(origin)) = (is_plain, origin.cast()) else {
        return Ok(None);
    };
    let Some(path) = bytecode_path(support::encode(origin)?.as_bytes()) else {
        return Ok(None);
    };
    let Some(bytecode) = find_file(&path) else {
        return Ok(None);
    };
    if spec.getattr(intern!(py, "_cached"))?.is_none() {
        spec.setattr(intern!(py, "_cached"), support::decode(py, &path)?)?;
    }
    Ok(Some(bytecode))
}

/// What `importlib.util.cache_from_source` gives for a module's source.
fn bytecode_path(source: &[u8]) -> Option<Vec<u8>> {
    let (directory, name) = source.split_at(source.iter().rposition(|&byte| byte == b'/')? + 1);
    name.ends_with(b".py")
        .then_some([directory, b"__pycache__/", &bytecode_name(name)?].concat())
}

fn load<'py>(stock: &Stock, spec: &Object<'py>, bytecode: Entry) -> PyResult<Object<'py>> {
    let py = spec.py();
    let (name, origin) = (
        spec.getattr(intern!(py, "name"))?,
        spec.getattr(intern!(py, "origin"))?,
    );
    let Compiled { code, patterns } = crate::bytecode::load(py, bytecode)?;
    // The path may be spelled differently from when the file was compiled. This also checks that it is code.
    stock
        .imp
        .bind(py)
        .call_method1(intern!(py, "_fix_co_filename"), (&code, &origin))?;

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
    if stock.sets_cached {
        globals.set_item(
            intern!(py, "__cached__"),
            spec.getattr(intern!(py, "_cached"))?,
        )?;
    }

    // Other threads read this to know that they must wait for the module's lock.
    spec.setattr(intern!(py, "_initializing"), true)?;
    let loaded = patterns::offering(patterns, || run(stock, &name, &module, &code));
    spec.setattr(intern!(py, "_initializing"), false)?;
    if loaded.is_ok() && name.eq(intern!(py, patterns::COMPILER))? {
        patterns::install(&module)?;
    }
    loaded
}

fn run<'py>(
    stock: &Stock,
    name: &Object<'py>,
    module: &Bound<'py, PyModule>,
    code: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = name.py();
    let modules = || support::sys(py, c"modules");
    modules()?.set_item(name, module)?;
    // CPython drops importlib's frames from a traceback where they end in this function.
    if let Err(error) = stock
        .call_with_frames_removed
        .call1(py, (&stock.exec, code, module.dict()))
    {
        let _ = modules()?.del_item(name);
        return Err(error);
    }
    // The module may have replaced itself. It moves to the end, since modules are torn down in this order.
    let module = modules()?.call_method1(intern!(py, "pop"), (name,))?;
    modules()?.set_item(name, &module)?;
    Ok(module)
}
