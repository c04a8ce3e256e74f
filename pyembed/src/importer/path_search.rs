//! Does what `PathFinder` and `FileFinder` would, from the bundle's index.
//!
//! The index never changes, so the import lock is taken only around what `importlib` does.

use host::{Lookup, intact};
use pyembed_format::Entry;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use super::stock::Stock;
use crate::files;
use crate::python::{self, Object};

/// The arguments of `find_spec`.
pub struct Query<'a, 'py> {
    pub name: &'a Object<'py>,
    pub path: Option<&'a Object<'py>>,
    pub target: Option<&'a Object<'py>>,
}

pub enum Found<'py> {
    Spec(Object<'py>),
    /// The stock code would find nothing either.
    Nothing,
    /// The stock code must decide.
    Unknown,
}

/// One entry of a search path.
struct Place<'py> {
    entry: Object<'py>,
    /// The entry's bytes and what they name, if that is in the bundle.
    bundled: Option<(Bound<'py, PyBytes>, Lookup<'static>)>,
}

impl<'py> Place<'py> {
    fn new(entry: Object<'py>) -> Self {
        let bundled = python::encode(&entry).and_then(|bytes| {
            let lookup = host::look_up(bytes.as_bytes())?;
            Some((bytes, lookup))
        });
        Self { entry, bundled }
    }
}

/// What one place has of a module.
enum Portion<T> {
    Module(T),
    /// A directory that may be part of a namespace package.
    Namespace,
    None,
}

pub fn search<'py>(stock: &Stock, query: &Query<'_, 'py>) -> PyResult<Found<'py>> {
    let py = query.name.py();
    let entries = match query.path {
        Some(path) if path.is_exact_instance_of::<PyList>() => python::to_tuple(path),
        // A namespace package's path searches again as it is read.
        Some(path) => stock.with_import_lock(py, || python::to_tuple(path)),
        None => python::sys(py, c"path").and_then(|path| python::to_tuple(&path)),
    };
    // `PathFinder` reports what is wrong with either.
    let (Some(name), Ok(entries)) = (python::encode(query.name), entries) else {
        return Ok(Found::Unknown);
    };
    let places: Vec<Place> = entries.into_iter().map(Place::new).collect();
    let is_ours = places.iter().any(|place| place.bundled.is_some());
    if !is_ours || !stock.has_default_suffixes(py) || !stock.finding.are_unchanged(py) {
        return Ok(Found::Unknown);
    }

    let last_name = name
        .as_bytes()
        .rsplit(|&byte| byte == b'.')
        .next()
        .unwrap_or_default();
    // Some packages write modules among their own, which only the disk then has.
    let may_be_added = !host::IS_READ_ONLY && query.path.is_some();
    let mut found = if may_be_added {
        Found::Unknown
    } else {
        Found::Nothing
    };
    for place in &places {
        match search_place(stock, query, place, last_name)? {
            Portion::Module(spec) => return Ok(Found::Spec(spec)),
            // Namespace packages are rare, and their paths are live objects of `importlib`'s.
            Portion::Namespace => found = Found::Unknown,
            Portion::None => {}
        }
    }
    Ok(found)
}

fn search_place<'py>(
    stock: &Stock,
    query: &Query<'_, 'py>,
    place: &Place<'py>,
    last_name: &[u8],
) -> PyResult<Portion<Object<'py>>> {
    let Some((path, lookup)) = &place.bundled else {
        return ask_path_finder(stock, query, &place.entry);
    };
    if !has_default_finder(stock, &place.entry)? {
        return ask_path_finder(stock, query, &place.entry);
    }
    let directory = match *lookup {
        Lookup::Found(directory) if directory.is_directory() => directory,
        missing if missing.is_missing() => return Ok(Portion::None),
        // It may be a zip file, or a path inside one.
        _ => return ask_path_finder(stock, query, &place.entry),
    };
    Ok(match find_in(directory, last_name, &stock.suffixes) {
        Portion::Module(file) => {
            Portion::Module(new_spec(stock, query.name, path.as_bytes(), &file)?)
        }
        Portion::Namespace => Portion::Namespace,
        Portion::None => Portion::None,
    })
}

fn ask_path_finder<'py>(
    stock: &Stock,
    query: &Query<'_, 'py>,
    entry: &Object<'py>,
) -> PyResult<Portion<Object<'py>>> {
    let py = entry.py();
    let finder = stock.path_finder.bind(py);
    let arguments = (query.name, [entry], query.target);
    let spec = stock.with_import_lock(py, || {
        finder.call_method1(intern!(py, "_get_spec"), arguments)
    })?;
    if !spec.getattr(intern!(py, "loader"))?.is_none() {
        Ok(Portion::Module(spec))
    } else if spec
        .getattr(intern!(py, "submodule_search_locations"))?
        .is_truthy()?
    {
        Ok(Portion::Namespace)
    } else {
        Ok(Portion::None)
    }
}

/// Whether `PathFinder` has, or would make, a plain `FileFinder` for this entry.
fn has_default_finder(stock: &Stock, entry: &Object) -> PyResult<bool> {
    let py = entry.py();
    let Ok(cache) = python::sys(py, c"path_importer_cache")?.cast_into::<PyDict>() else {
        return Ok(false);
    };
    if let Some(finder) = cache.get_item(entry)? {
        let is_file_finder = finder.get_type().is(&stock.file_finder);
        return Ok(is_file_finder
            && finder
                .getattr(intern!(py, "_loaders"))?
                .eq(&stock.file_types)?);
    }
    let Ok(hooks) = python::sys(py, c"path_hooks")?.cast_into::<PyList>() else {
        return Ok(false);
    };
    for hook in hooks {
        // The importer of zip files refuses a directory, so the hook after it decides.
        let is_for_zip_files = match hook.getattr_opt(intern!(py, "__module__"))? {
            Some(module) => module.eq(intern!(py, "zipimport"))?,
            None => false,
        };
        if !is_for_zip_files {
            return Ok(hook.is(&stock.file_finder_hook));
        }
    }
    Ok(false)
}

/// The file that is a module.
#[derive(Debug, PartialEq)]
struct ModuleFile<'a> {
    /// The name of the directory that holds it, if it is a package's `__init__`.
    package: Option<&'a [u8]>,
    name: &'a [u8],
    /// The place of its suffix among those that are tried.
    file_type: usize,
}

/// A package beats a module, which beats a directory with no `__init__`.
fn find_in<'a>(
    directory: Entry<'a>,
    name: &'a [u8],
    suffixes: &[Vec<u8>],
) -> Portion<ModuleFile<'a>> {
    let child = intact(directory.child(name)).map(|child| intact(child.follow()));
    let package = child.filter(|child| child.is_directory());
    if let Some(package) = package
        && let Some(file) = best_file(package, b"__init__", suffixes)
    {
        return Portion::Module(ModuleFile {
            package: Some(name),
            ..file
        });
    }
    match best_file(directory, name, suffixes) {
        Some(file) => Portion::Module(file),
        None if package.is_some() => Portion::Namespace,
        None => Portion::None,
    }
}

/// The file in `directory` whose name is `stem` and the earliest of the suffixes.
fn best_file<'a>(
    directory: Entry<'a>,
    stem: &[u8],
    suffixes: &[Vec<u8>],
) -> Option<ModuleFile<'a>> {
    let prefix = [stem, b"."].concat();
    let mut best: Option<ModuleFile> = None;
    for child in intact(directory.children_from(&prefix)) {
        let child = intact(child);
        if !child.name().starts_with(&prefix) {
            break;
        }
        let suffix = &child.name()[stem.len()..];
        if let Some(file_type) = suffixes.iter().position(|known| known == suffix)
            && best.as_ref().is_none_or(|best| file_type < best.file_type)
            && intact(child.follow()).is_file()
        {
            best = Some(ModuleFile {
                package: None,
                name: child.name(),
                file_type,
            });
        }
    }
    best
}

/// `directory` is the entry of the search path, as the program spelled it.
fn new_spec<'py>(
    stock: &Stock,
    name: &Object<'py>,
    mut directory: &[u8],
    file: &ModuleFile,
) -> PyResult<Object<'py>> {
    let py = name.py();
    while let [shorter @ .., last] = directory
        && files::is_separator(last)
    {
        directory = shorter;
    }
    let directory = match file.package {
        Some(package) => &files::join(&[directory, package]),
        None => directory,
    };
    let origin = python::decode(py, &files::join(&[directory, file.name]))?;
    let loader = stock.loaders[file.file_type].call1(py, (name, &origin))?;
    let spec = stock.spec_class.bind(py).call1((name, loader))?;
    spec.setattr(intern!(py, "origin"), origin)?;
    spec.setattr(intern!(py, "_set_fileattr"), true)?;
    if file.package.is_some() {
        spec.setattr(
            intern!(py, "submodule_search_locations"),
            [python::decode(py, directory)?],
        )?;
    }
    Ok(spec)
}

#[cfg(test)]
mod tests {
    use pyembed_format::Bundle;
    use pyembed_format::write::{Builder, sample};

    use super::*;

    fn found(files: &[&str]) -> String {
        let files: Vec<_> = files
            .iter()
            .map(|path| (path.as_bytes(), &b""[..]))
            .collect();
        let bytes = sample(Builder::default(), &files).unwrap();
        let bundle = Bundle::open(&bytes).unwrap();
        let suffixes = [".abi3.so", ".so", ".py", ".pyc"].map(Vec::from);
        match find_in(bundle.root().unwrap(), b"m", &suffixes) {
            Portion::Module(file) => String::from_utf8_lossy(file.name).into_owned(),
            Portion::Namespace => "namespace".to_owned(),
            Portion::None => "nothing".to_owned(),
        }
    }

    #[test]
    fn a_package_beats_a_module_which_beats_a_namespace() {
        assert_eq!(found(&["m/__init__.py", "m.so"]), "__init__.py");
        assert_eq!(found(&["m/data", "m.py"]), "m.py");
        assert_eq!(found(&["m/data"]), "namespace");
    }

    #[test]
    fn the_earliest_suffix_wins_and_only_on_a_file() {
        assert_eq!(found(&["m.py", "m.so", "m.abi3.so"]), "m.abi3.so");
        assert_eq!(found(&["m.so/data", "m.pyc", "m.py"]), "m.py");
        assert_eq!(found(&["m", "m.pyi", "m2.py", "m.x.py"]), "nothing");
    }
}
