//! Our finder on `sys.meta_path`, and the loop over that list.
//!
//! The finder answers only while it stands just before `PathFinder`, whose work it does. A finder
//! that has been put between the two, or in `PathFinder`'s place, expects to be asked first.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::installed::Installed;
use super::path_search::{self, Found, Query};
use super::stock::{self, Stock};
use crate::python::{self, Object};

/// The spec of a module in the bundle, or `None`.
#[pyfunction]
#[pyo3(signature = (fullname, path=None, target=None))]
pub fn find_spec<'py>(
    fullname: &Object<'py>,
    path: Option<&Object<'py>>,
    target: Option<&Object<'py>>,
) -> PyResult<Option<Object<'py>>> {
    let py = fullname.py();
    let Some(stock) = stock::get(py)? else {
        return Ok(None);
    };
    let finders = python::to_tuple(&python::sys(py, c"meta_path")?)?;
    let ours = &Installed::get(py)?.finder;
    let is_in_place = finders
        .iter()
        .enumerate()
        .any(|(place, finder)| finder.is(ours) && is_before_path_finder(stock, &finders, place));
    if !is_in_place {
        return Ok(None);
    }
    match path_search::search(
        stock,
        &Query {
            name: fullname,
            path,
            target,
        },
    )? {
        Found::Spec(spec) => Ok(Some(spec)),
        Found::Nothing | Found::Unknown => Ok(None),
    }
}

fn is_before_path_finder(stock: &Stock, finders: &Bound<PyTuple>, place: usize) -> bool {
    place + 1 < finders.len()
        && finders
            .get_item(place + 1)
            .is_ok_and(|next| next.is(&stock.path_finder))
}

/// Asks each finder on `sys.meta_path` for a module's spec.
#[pyfunction(name = "_find_spec")]
#[pyo3(signature = (name, path, target=None))]
pub fn search<'py>(
    name: &Object<'py>,
    path: Option<&Object<'py>>,
    target: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let py = name.py();
    let installed = Installed::get(py)?;
    if let Some(finders) = usual_meta_path(py, installed)
        && let Some(stock) = stock::get(py)?
        && stock.finding.are_unchanged(py)
    {
        match ask_each(stock, installed, &finders, &Query { name, path, target })? {
            Found::Spec(spec) => return Ok(spec),
            Found::Nothing => return Ok(py.None().into_bound(py)),
            Found::Unknown => {}
        }
    }
    installed
        .stock_find_spec
        .bind(py)
        .call1((name, path, target))
}

/// A copy of `sys.meta_path`, if that is a plain list with our finder in it.
fn usual_meta_path<'py>(py: Python<'py>, installed: &Installed) -> Option<Bound<'py, PyTuple>> {
    // The stock function reports what is wrong with any other.
    let finders = python::sys(py, c"meta_path")
        .ok()?
        .cast_into_exact::<PyList>()
        .ok()?;
    finders
        .iter()
        .any(|finder| finder.is(&installed.finder))
        .then(|| finders.to_tuple())
}

fn ask_each<'py>(
    stock: &Stock,
    installed: &Installed,
    finders: &Bound<'py, PyTuple>,
    query: &Query<'_, 'py>,
) -> PyResult<Found<'py>> {
    let py = finders.py();
    let modules = python::sys(py, c"modules")?;
    let is_reload = modules.contains(query.name)?;
    let mut needless_place = None;
    for (place, finder) in finders.iter().enumerate() {
        if needless_place == Some(place) || cannot_have(stock, &finder, query.name)? {
            continue;
        }
        let spec = if finder.is(&installed.finder) {
            if !is_before_path_finder(stock, finders, place) {
                continue;
            }
            match path_search::search(stock, query)? {
                Found::Spec(spec) => spec,
                Found::Unknown => continue,
                Found::Nothing => {
                    needless_place = Some(place + 1);
                    continue;
                }
            }
        } else {
            // What becomes of a finder without this method depends on the version.
            let Some(find_spec) = finder.getattr_opt(intern!(py, "find_spec"))? else {
                return Ok(Found::Unknown);
            };
            stock.with_import_lock(py, || {
                find_spec.call1((query.name, query.path, query.target))
            })?
        };
        if spec.is_none() {
            continue;
        }
        let imported = if is_reload {
            None
        } else {
            spec_of_imported(&modules, query.name)?
        };
        return Ok(Found::Spec(imported.unwrap_or(spec)));
    }
    Ok(Found::Nothing)
}

/// Whether this is the finder of built-in or of frozen modules, and `name` is not one of those.
fn cannot_have(stock: &Stock, finder: &Object, name: &Object) -> PyResult<bool> {
    let py = name.py();
    let question = if finder.is(&stock.builtin_importer) {
        intern!(py, "is_builtin")
    } else if finder.is(&stock.frozen_importer) {
        intern!(py, "is_frozen")
    } else {
        return Ok(false);
    };
    Ok(!stock
        .imp
        .bind(py)
        .call_method1(question, (name,))?
        .is_truthy()?)
}

/// A finder may have imported the module as a side effect.
fn spec_of_imported<'py>(
    modules: &Object<'py>,
    name: &Object<'py>,
) -> PyResult<Option<Object<'py>>> {
    let Some(module) = python::item(modules, name)? else {
        return Ok(None);
    };
    let spec = module.getattr_opt("__spec__")?;
    Ok(spec.filter(|spec| !spec.is_none()))
}
