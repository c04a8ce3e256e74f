//! The parts of `importlib` that the importer builds on, and whether they still are as CPython made
//! them.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyString};

use super::installed::Installed;
use super::loader;
use crate::python::{self, Object};

/// A class's attribute as it was at the start.
struct Original {
    /// The class's `__dict__`, which is a live view.
    members: Py<PyAny>,
    name: Py<PyString>,
    value: Option<Py<PyAny>>,
}

impl Original {
    fn is_unchanged(&self, py: Python) -> PyResult<bool> {
        let members = self.members.bind(py);
        match &self.value {
            Some(value) => Ok(members.get_item(&self.name)?.is(value)),
            None => Ok(!members.contains(&self.name)?),
        }
    }
}

/// Attributes that a program may replace, to change how modules are found or loaded.
pub struct Originals(Vec<Original>);

impl Originals {
    /// Records each of `names` in each of `classes`.
    fn record(classes: &[Object], names: &[&str]) -> PyResult<Self> {
        let mut originals = Vec::new();
        for class in classes {
            let members = class.getattr("__dict__")?;
            for name in names {
                let name = PyString::intern(class.py(), name);
                let value = if members.contains(&name)? {
                    Some(members.get_item(&name)?.unbind())
                } else {
                    None
                };
                originals.push(Original {
                    members: members.clone().unbind(),
                    name: name.unbind(),
                    value,
                });
            }
        }
        Ok(Self(originals))
    }

    pub fn are_unchanged(&self, py: Python) -> bool {
        // Reading an attribute fails if it has been deleted, which is a change.
        self.0
            .iter()
            .all(|original| original.is_unchanged(py).unwrap_or(false))
    }
}

pub struct Stock {
    pub builtin_importer: Py<PyAny>,
    pub frozen_importer: Py<PyAny>,
    pub path_finder: Py<PyAny>,
    pub file_finder: Py<PyAny>,
    pub file_finder_hook: Py<PyAny>,
    /// What a default `FileFinder` tries, in order: pairs of a suffix and a loader class.
    pub file_types: Py<PyList>,
    /// The suffixes of those pairs.
    pub suffixes: Vec<Vec<u8>>,
    /// And their classes.
    pub loaders: Vec<Py<PyAny>>,
    /// The lists from which new `FileFinder`s take their suffixes.
    suffix_lists: Vec<Py<PyList>>,
    /// `SourceFileLoader`.
    pub loader_class: Py<PyAny>,
    pub spec_class: Py<PyAny>,
    pub imp: Py<PyAny>,
    pub call_with_frames_removed: Py<PyAny>,
    pub exec: Py<PyAny>,
    /// Whether the stock importer would use the bundle's bytecode. A cache prefix makes it look for
    /// other files.
    pub uses_bytecode: bool,
    pub finding: Originals,
    pub loading: Originals,
}

/// `None` until `importlib` has finished setting itself up.
pub fn get(py: Python) -> PyResult<Option<&'static Stock>> {
    static STOCK: PyOnceLock<Stock> = PyOnceLock::new();
    if let Some(stock) = STOCK.get(py) {
        return Ok(Some(stock));
    }
    let Some(file_finder_hook) = python::sys_list(py, c"path_hooks")?.iter().last() else {
        return Ok(None);
    };
    let stock = Stock::gather(py, file_finder_hook)?;
    Ok(Some(STOCK.get_or_init(py, || stock)))
}

impl Stock {
    fn gather(py: Python, file_finder_hook: Object) -> PyResult<Self> {
        let modules = python::sys(py, c"modules")?;
        let bootstrap = Installed::get(py)?.bootstrap.bind(py);
        let external = modules.get_item("_frozen_importlib_external")?;
        let finders = [
            bootstrap.getattr("BuiltinImporter")?,
            bootstrap.getattr("FrozenImporter")?,
            external.getattr("PathFinder")?,
            external.getattr("FileFinder")?,
        ];
        let finding = Originals::record(&finders, &["find_spec"])?;
        let [builtin_importer, frozen_importer, path_finder, file_finder] =
            finders.map(Bound::unbind);

        let loader_class = external.getattr("SourceFileLoader")?;
        loader::extend(&loader_class)?;
        let mut loader_classes: Vec<_> = python::to_tuple(&loader_class.getattr("__mro__")?)?
            .into_iter()
            .collect();
        // Nobody can change `object`.
        loader_classes.pop();
        let loading_methods = ["create_module", "exec_module", "get_code", "get_data"];

        let mut stock = Self {
            builtin_importer,
            frozen_importer,
            path_finder,
            file_finder,
            file_finder_hook: file_finder_hook.unbind(),
            file_types: PyList::empty(py).unbind(),
            suffixes: Vec::new(),
            loaders: Vec::new(),
            suffix_lists: Vec::new(),
            loader_class: loader_class.unbind(),
            spec_class: bootstrap.getattr("ModuleSpec")?.unbind(),
            imp: modules.get_item("_imp")?.unbind(),
            call_with_frames_removed: bootstrap.getattr("_call_with_frames_removed")?.unbind(),
            exec: modules.get_item("builtins")?.getattr("exec")?.unbind(),
            uses_bytecode: python::sys(py, c"pycache_prefix")?.is_none(),
            finding,
            loading: Originals::record(&loader_classes, &loading_methods)?,
        };
        stock.gather_file_types(&external)?;
        Ok(stock)
    }

    fn gather_file_types(&mut self, external: &Object) -> PyResult<()> {
        for pair in python::to_tuple(&external.call_method0("_get_supported_file_loaders")?)? {
            let (class, suffixes): (Object, Bound<PyList>) = pair.extract()?;
            for suffix in &suffixes {
                self.file_types
                    .bind(external.py())
                    .append((&suffix, &class))?;
                self.suffixes.push(suffix.extract::<&str>()?.into());
                self.loaders.push(class.clone().unbind());
            }
        }
        for name in ["EXTENSION_SUFFIXES", "SOURCE_SUFFIXES", "BYTECODE_SUFFIXES"] {
            self.suffix_lists
                .push(external.getattr(name)?.cast_into()?.unbind());
        }
        Ok(())
    }

    /// Finders written in Python count on being called by one thread at a time.
    pub fn with_import_lock<T>(
        &self,
        py: Python,
        work: impl FnOnce() -> PyResult<T>,
    ) -> PyResult<T> {
        let imp = self.imp.bind(py);
        imp.call_method0(intern!(py, "acquire_lock"))?;
        let result = work();
        imp.call_method0(intern!(py, "release_lock"))?;
        result
    }

    /// Whether nobody has taught the stock finders a new kind of file.
    pub fn has_default_suffixes(&self, py: Python) -> bool {
        let count: usize = self
            .suffix_lists
            .iter()
            .map(|list| list.bind(py).len())
            .sum();
        count == self.suffixes.len()
    }
}
