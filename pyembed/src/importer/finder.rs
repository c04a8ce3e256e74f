//! Does what `PathFinder` and `FileFinder` would, from the bundle's index.

use pyembed_format::Entry;
use pyembed_vfs::intact;
use pyembed_vfs::resolve::Lookup;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use super::stock::{self, Stock};
use super::{importer, look_up};
use crate::support;

type Object<'py> = Bound<'py, PyAny>;

enum Found<'py> {
    Spec(Object<'py>),
    /// `PathFinder` would find nothing either.
    Nothing,
    /// `PathFinder` must decide.
    Unknown,
}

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
    let finders = support::to_vec(&support::sys(py, c"meta_path")?)?;
    // A finder that has been put just before `PathFinder`, or in its place, expects to be asked first.
    let ours = &importer(py)?.finder;
    if !finders
        .windows(2)
        .any(|pair| pair[0].is(ours) && pair[1].is(&stock.path_finder))
    {
        return Ok(None);
    }
    Ok(match search_path(stock, fullname, path, target)? {
        Found::Spec(spec) => Some(spec),
        Found::Nothing | Found::Unknown => None,
    })
}

/// Asks each finder on `sys.meta_path` for a module's spec.
#[pyfunction(name = "_find_spec")]
#[pyo3(signature = (name, path, target=None))]
pub fn search_meta_path<'py>(
    name: &Object<'py>,
    path: Option<&Object<'py>>,
    target: Option<&Object<'py>>,
) -> PyResult<Option<Object<'py>>> {
    let py = name.py();
    let importer = importer(py)?;
    let ask_stock = || {
        importer
            .stock_find_spec
            .bind(py)
            .call1((name, path, target))
            .map(|spec| Some(spec).filter(|spec| !spec.is_none()))
    };
    let finders = support::sys(py, c"meta_path")
        .ok()
        .and_then(|finders| finders.cast_into_exact::<PyList>().ok());
    let Some(finders) =
        finders.filter(|finders| finders.iter().any(|finder| finder.is(&importer.finder)))
    else {
        return ask_stock();
    };
    let Some(stock) = stock::get(py)?.filter(|stock| stock.finding.are_unchanged(py)) else {
        return ask_stock();
    };

    let (imp, modules) = (stock.imp.bind(py), support::sys(py, c"modules")?);
    let is_reload = modules.contains(name)?;
    let mut finders = finders.to_tuple().into_iter().peekable();
    while let Some(finder) = finders.next() {
        let spec = if finder.is(&importer.finder) {
            if !finders
                .peek()
                .is_some_and(|next| next.is(&stock.path_finder))
            {
                continue;
            }
            match with_import_lock(imp, || search_path(stock, name, path, target))? {
                Found::Spec(spec) => spec,
                Found::Nothing => {
                    finders.next();
                    continue;
                }
                Found::Unknown => continue,
            }
        } else if (finder.is(&stock.builtin_importer)
            && !imp
                .call_method1(intern!(py, "is_builtin"), (name,))?
                .is_truthy()?)
            || (finder.is(&stock.frozen_importer)
                && !imp
                    .call_method1(intern!(py, "is_frozen"), (name,))?
                    .is_truthy()?)
        {
            continue;
        } else {
            // What becomes of a finder without this method depends on the version.
            let Some(find_spec) = finder.getattr_opt(intern!(py, "find_spec"))? else {
                return ask_stock();
            };
            with_import_lock(imp, || find_spec.call1((name, path, target)))?
        };
        if !spec.is_none() {
            // A finder may have imported the module as a side effect.
            let imported = if is_reload || !modules.contains(name)? {
                None
            } else {
                modules.get_item(name)?.getattr_opt("__spec__")?
            };
            return Ok(Some(
                imported.filter(|spec| !spec.is_none()).unwrap_or(spec),
            ));
        }
    }
    Ok(None)
}

fn with_import_lock<T>(imp: &Object, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    imp.call_method0(intern!(imp.py(), "acquire_lock"))?;
    let result = work();
    imp.call_method0(intern!(imp.py(), "release_lock"))?;
    result
}

/// One entry of a search path.
struct Place<'py> {
    text: Object<'py>,
    /// The entry's bytes and the directory it names, if it is in the bundle.
    bundled: Option<(Bound<'py, PyBytes>, Lookup<'static>)>,
}

fn search_path<'py>(
    stock: &Stock,
    name: &Object<'py>,
    path: Option<&Object<'py>>,
    target: Option<&Object<'py>>,
) -> PyResult<Found<'py>> {
    let py = name.py();
    let (Some(encoded), Ok(entries)) = (
        encode(name),
        support::to_vec(
            &path
                .cloned()
                .map_or_else(|| support::sys(py, c"path"), Ok)?,
        ),
    ) else {
        return Ok(Found::Unknown);
    };
    let place = |text: Object<'py>| {
        let bundled =
            encode(&text).and_then(|bytes| look_up(bytes.as_bytes()).map(|lookup| (bytes, lookup)));
        Place { text, bundled }
    };
    let places: Vec<_> = entries.into_iter().map(place).collect();
    if places.iter().all(|place| place.bundled.is_none())
        || !stock.has_default_suffixes(py)
        || !stock.finding.are_unchanged(py)
    {
        return Ok(Found::Unknown);
    }

    let tail = encoded
        .as_bytes()
        .rsplit(|&byte| byte == b'.')
        .next()
        .unwrap_or_default();
    let mut is_namespace = false;
    for Place { text, bundled } in &places {
        match bundled {
            Some((path, Lookup::Found(directory)))
                if directory.is_directory() && has_default_finder(stock, text)? =>
            {
                let package = intact(directory.child(tail))
                    .map(|entry| intact(entry.follow()))
                    .filter(|entry| entry.is_directory());
                let path = path.as_bytes();
                let path = &path[..path
                    .iter()
                    .rposition(|&byte| byte != b'/')
                    .map_or(0, |last| last + 1)];
                if let Some((file, loader)) =
                    package.and_then(|package| module_file(stock, package, b"__init__"))
                {
                    return new_spec(
                        stock,
                        name,
                        loader,
                        &[path, b"/", tail].concat(),
                        file,
                        true,
                    )
                    .map(Found::Spec);
                }
                if let Some((file, loader)) = module_file(stock, *directory, tail) {
                    return new_spec(stock, name, loader, path, file, false).map(Found::Spec);
                }
                is_namespace |= package.is_some();
            }
            Some((_, Lookup::Absent | Lookup::Failed(libc::ENOENT)))
                if has_default_finder(stock, text)? => {}
            _ => {
                let spec = stock
                    .path_finder
                    .bind(py)
                    .call_method1(intern!(py, "_get_spec"), (name, [text], target))?;
                if !spec.getattr(intern!(py, "loader"))?.is_none() {
                    return Ok(Found::Spec(spec));
                }
                is_namespace |= spec
                    .getattr(intern!(py, "submodule_search_locations"))?
                    .is_truthy()?;
            }
        }
    }
    Ok(if is_namespace {
        Found::Unknown
    } else {
        Found::Nothing
    })
}

fn encode<'py>(text: &Object<'py>) -> Option<Bound<'py, PyBytes>> {
    support::encode(text.cast().ok()?).ok()
}

/// Whether `PathFinder` has, or would make, a plain `FileFinder` for this entry.
fn has_default_finder(stock: &Stock, entry: &Object) -> PyResult<bool> {
    let py = entry.py();
    let Ok(cache) = support::sys(py, c"path_importer_cache")?.cast_into::<PyDict>() else {
        return Ok(false);
    };
    if let Some(finder) = cache.get_item(entry)? {
        return Ok(finder.get_type().is(&stock.file_finder)
            && finder
                .getattr(intern!(py, "_loaders"))?
                .eq(&stock.file_types)?);
    }
    let is_zip_importer = |hook: &Object| {
        hook.getattr(intern!(py, "__module__"))
            .is_ok_and(|module| module.eq(intern!(py, "zipimport")).unwrap_or(false))
    };
    let Ok(hooks) = support::sys(py, c"path_hooks")?.cast_into::<PyList>() else {
        return Ok(false);
    };
    Ok(hooks
        .iter()
        .find(|hook| !is_zip_importer(hook))
        .is_some_and(|hook| hook.is(&stock.file_finder_hook)))
}

/// The file in `directory` that is the module `stem`, and the class that loads it.
fn module_file<'a>(
    stock: &'a Stock,
    directory: Entry<'static>,
    stem: &[u8],
) -> Option<(&'static [u8], &'a Py<PyAny>)> {
    let prefix = [stem, b"."].concat();
    let candidates = intact(directory.children_from(&prefix))
        .map(intact)
        .take_while(|entry| entry.name().starts_with(&prefix));
    let ranked = candidates
        .filter(|entry| intact(entry.follow()).is_file())
        .filter_map(|entry| {
            Some((
                stock
                    .suffixes
                    .iter()
                    .position(|(suffix, _)| entry.name()[stem.len()..] == **suffix)?,
                entry.name(),
            ))
        });
    ranked
        .min()
        .map(|(rank, file)| (file, &stock.suffixes[rank].1))
}

fn new_spec<'py>(
    stock: &Stock,
    name: &Object<'py>,
    loader: &Py<PyAny>,
    directory: &[u8],
    file: &[u8],
    is_package: bool,
) -> PyResult<Object<'py>> {
    let py = name.py();
    let origin = support::decode(py, &[directory, b"/", file].concat())?;
    let spec = stock
        .spec_class
        .bind(py)
        .call1((name, loader.call1(py, (name, &origin))?))?;
    spec.setattr(intern!(py, "origin"), origin)?;
    spec.setattr(intern!(py, "_set_fileattr"), true)?;
    if is_package {
        spec.setattr(
            intern!(py, "submodule_search_locations"),
            [support::decode(py, directory)?],
        )?;
    }
    Ok(spec)
}
