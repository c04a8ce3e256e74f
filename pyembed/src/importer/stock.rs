//! The parts of `importlib` that the importer builds on, and whether they still are as CPython made them.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyString};

use super::{importer, loader};
use crate::support;

/// A class's attribute as it was at the start.
struct Original {
    /// The class's `__dict__`, which is a live view.
    members: Py<PyAny>,
    name: Py<PyString>,
    value: Option<Py<PyAny>>,
}

pub struct Originals(Vec<Original>);

impl Originals {
    fn record(attributes: &[(&Bound<PyAny>, &str)]) -> PyResult<Self> {
        let record = |&(class, name): &(&Bound<PyAny>, &str)| {
            let (members, name) = (
                class.getattr("__dict__")?,
                PyString::intern(class.py(), name),
            );
            let value = members
                .contains(&name)?
                .then(|| members.get_item(&name))
                .transpose()?;
            Ok(Original {
                members: members.unbind(),
                name: name.unbind(),
                value: value.map(Bound::unbind),
            })
        };
        attributes
            .iter()
            .map(record)
            .collect::<PyResult<_>>()
            .map(Self)
    }

    pub fn are_unchanged(&self, py: Python) -> bool {
        self.0.iter().all(
            |Original {
                 members,
                 name,
                 value,
             }| match value {
                Some(value) => members
                    .bind(py)
                    .get_item(name)
                    .is_ok_and(|current| current.is(value)),
                None => members
                    .bind(py)
                    .contains(name)
                    .is_ok_and(|present| !present),
            },
        )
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
    /// The same, with the suffixes as bytes.
    pub suffixes: Vec<(Vec<u8>, Py<PyAny>)>,
    /// The lists from which new `FileFinder`s take their suffixes.
    suffix_lists: [Py<PyList>; 3],
    pub loader_class: Py<PyAny>,
    pub spec_class: Py<PyAny>,
    pub imp: Py<PyAny>,
    pub call_with_frames_removed: Py<PyAny>,
    pub exec: Py<PyAny>,
    /// Whether the bundle's bytecode is what the stock importer would use, which `-O` and a cache prefix change.
    pub uses_bytecode: bool,
    /// 3.15 no longer gives modules a `__cached__`.
    pub sets_cached: bool,
    pub finding: Originals,
    pub loading: Originals,
}

/// `None` until `importlib` has finished setting itself up.
pub fn get(py: Python) -> PyResult<Option<&'static Stock>> {
    static STOCK: PyOnceLock<Stock> = PyOnceLock::new();
    if let Some(stock) = STOCK.get(py) {
        return Ok(Some(stock));
    }
    let hooks = support::sys(py, c"path_hooks")?.cast_into::<PyList>()?;
    let Some(hook) = hooks.iter().last() else {
        return Ok(None);
    };
    let stock = Stock::gather(py, hook)?;
    Ok(Some(STOCK.get_or_init(py, || stock)))
}

impl Stock {
    fn gather(py: Python, file_finder_hook: Bound<PyAny>) -> PyResult<Self> {
        let modules = support::sys(py, c"modules")?;
        let (bootstrap, external) = (
            importer(py)?.bootstrap.bind(py),
            modules.get_item("_frozen_importlib_external")?,
        );
        let (builtin_importer, frozen_importer) = (
            bootstrap.getattr("BuiltinImporter")?,
            bootstrap.getattr("FrozenImporter")?,
        );
        let (path_finder, file_finder) = (
            external.getattr("PathFinder")?,
            external.getattr("FileFinder")?,
        );
        let loader_class = external.getattr("SourceFileLoader")?;
        loader::extend(&loader_class)?;

        let (file_types, mut suffixes) = (PyList::empty(py), Vec::new());
        for pair in support::to_vec(&external.call_method0("_get_supported_file_loaders")?)? {
            let (class, list): (Bound<PyAny>, Bound<PyList>) = pair.extract()?;
            for suffix in &list {
                file_types.append((&suffix, &class))?;
                suffixes.push((suffix.extract::<&str>()?.into(), class.clone().unbind()));
            }
        }
        let list = |name| Ok::<_, PyErr>(external.getattr(name)?.cast_into::<PyList>()?.unbind());

        let loader_classes = support::to_vec(&loader_class.getattr("__mro__")?)?;
        let methods = ["create_module", "exec_module", "get_code", "get_data"];
        let ancestors = loader_classes.iter().take(loader_classes.len() - 1);
        let loading: Vec<_> = ancestors
            .flat_map(|class| methods.map(|method| (class, method)))
            .collect();
        let finding = [
            &builtin_importer,
            &frozen_importer,
            &path_finder,
            &file_finder,
        ]
        .map(|class| (class, "find_spec"));
        Ok(Self {
            finding: Originals::record(&finding)?,
            loading: Originals::record(&loading)?,
            builtin_importer: builtin_importer.unbind(),
            frozen_importer: frozen_importer.unbind(),
            path_finder: path_finder.unbind(),
            file_finder: file_finder.unbind(),
            file_finder_hook: file_finder_hook.unbind(),
            file_types: file_types.unbind(),
            suffixes,
            suffix_lists: [
                list("EXTENSION_SUFFIXES")?,
                list("SOURCE_SUFFIXES")?,
                list("BYTECODE_SUFFIXES")?,
            ],
            loader_class: loader_class.unbind(),
            spec_class: bootstrap.getattr("ModuleSpec")?.unbind(),
            imp: modules.get_item("_imp")?.unbind(),
            call_with_frames_removed: bootstrap.getattr("_call_with_frames_removed")?.unbind(),
            exec: modules.get_item("builtins")?.getattr("exec")?.unbind(),
            uses_bytecode: !support::sys(py, c"flags")?
                .getattr("optimize")?
                .is_truthy()?
                && support::sys(py, c"pycache_prefix")?.is_none(),
            sets_cached: support::minor_version() < 15,
        })
    }

    /// Whether nobody has taught the stock finders a new kind of file.
    pub fn has_default_suffixes(&self, py: Python) -> bool {
        self.suffix_lists
            .iter()
            .map(|list| list.bind(py).len())
            .sum::<usize>()
            == self.suffixes.len()
    }
}
