//! Finds and loads the bundle's modules without the file system, and mostly without Python code.
//!
//! The stock importer also works in a bundle. This one gives the same results sooner, and stands aside wherever
//! a program has changed what the stock one would do.

mod collection;
mod finder;
mod load;
mod loader;
mod locks;
pub mod patterns;
mod pruned;
mod stock;

use pyembed_format::{Bundle, Entry, raw_settings as settings};
use pyembed_vfs::intact;
use pyembed_vfs::resolve::{self, Lookup};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyType};
use pyo3::wrap_pyfunction;

use crate::support::{self, Optimisation};
pub use load::defer_site;

/// The module in which the finder's class can be found by name, as `pickle` needs.
const MODULE: &str = "_pyembed";

/// What exists from the moment the importer is installed.
struct Importer {
    bundle: &'static Bundle<'static>,
    root: Entry<'static>,
    /// Such as `cpython-313`.
    cache_tag: &'static [u8],
    finder: Py<PyAny>,
    bootstrap: Py<PyAny>,
    stock_find_spec: Py<PyAny>,
    stock_load: Py<PyAny>,
}

static IMPORTER: PyOnceLock<Importer> = PyOnceLock::new();

fn importer(py: Python) -> PyResult<&'static Importer> {
    IMPORTER
        .get(py)
        .ok_or_else(|| PyRuntimeError::new_err("the bundle's importer is not installed"))
}

fn with_importer<T>(read: impl FnOnce(&'static Importer) -> Option<T>) -> Option<T> {
    // SAFETY: every caller in this crate is attached.
    read(IMPORTER.get(unsafe { Python::assume_attached() })?)
}

/// Called while `importlib` sets itself up, just before it appends `PathFinder` to `sys.meta_path`.
pub fn install(py: Python, bundle: &'static Bundle<'static>) -> PyResult<()> {
    let modules = support::sys(py, c"modules")?;
    let bootstrap = modules.get_item("_frozen_importlib")?;
    let members = PyDict::new(py);
    members.set_item("find_spec", wrap_pyfunction!(finder::find_spec, py)?)?;
    members.set_item("__module__", MODULE)?;
    let finder = py
        .get_type::<PyType>()
        .call1(("BundleFinder", (), members))?;
    let module = PyModule::new(py, MODULE)?;
    module.setattr("BundleFinder", &finder)?;
    modules.set_item(MODULE, module)?;

    let importer = Importer {
        bundle,
        root: intact(bundle.root()),
        cache_tag: bundle
            .raw_settings()
            .get(settings::CACHE_TAG)
            .unwrap_or_default(),
        finder: finder.clone().unbind(),
        stock_find_spec: bootstrap.getattr("_find_spec")?.unbind(),
        stock_load: bootstrap.getattr("_load_unlocked")?.unbind(),
        bootstrap: bootstrap.clone().unbind(),
    };
    IMPORTER.get_or_init(py, || importer);
    if Optimisation::Importer.is_on() {
        support::sys(py, c"meta_path")?.call_method1("append", (finder,))?;
        // `-v` reports each step, which only the stock functions do.
        if !support::sys(py, c"flags")?
            .getattr("verbose")?
            .is_truthy()?
        {
            bootstrap.setattr(
                "_find_spec",
                wrap_pyfunction!(finder::search_meta_path, py)?,
            )?;
            bootstrap.setattr("_load_unlocked", wrap_pyfunction!(load::load_unlocked, py)?)?;
            locks::install(&bootstrap)?;
        }
    }
    pruned::install(&bootstrap, bundle)
}

/// What an absolute path names, if it is in the bundle.
fn look_up(path: &[u8]) -> Option<Lookup<'static>> {
    with_importer(|importer| intact(resolve::absolute(importer.root, path)))
}

pub fn find_file(path: &[u8]) -> Option<Entry<'static>> {
    look_up(path)?.entry().ok().filter(|entry| entry.is_file())
}

/// The entry with this id.
pub fn entry(id: u32) -> Option<Entry<'static>> {
    with_importer(|importer| importer.bundle.entry(id).ok())
}

/// The name of the bytecode file for a source file of this name. A script's must not be that of a module beside it.
fn bytecode_name(source: &[u8]) -> Option<Vec<u8>> {
    let (stem, suffix) = match source.strip_suffix(b".py") {
        Some(stem) => (stem, &b".pyc"[..]),
        None => (source, &b".script"[..]),
    };
    with_importer(|importer| Some([stem, b".", importer.cache_tag, suffix].concat()))
}

/// The bytecode that was compiled from a source file when the bundle was built.
pub fn bytecode_of(source: Entry<'static>) -> Option<Entry<'static>> {
    let cache = intact(intact(source.parent())?.child(b"__pycache__"))?;
    intact(cache.child(&bytecode_name(source.name())?))
}

/// A loader for a bundled source file.
pub fn new_loader<'py>(name: &str, path: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    match stock::get(path.py())? {
        Some(stock) => stock.loader_class.bind(path.py()).call1((name, path)),
        None => Ok(path.py().None().into_bound(path.py())),
    }
}
