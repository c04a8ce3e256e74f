//! The methods with which `SourceFileLoader` reads from the mapping.
//!
//! They go on that class itself, not a subclass, because some programs compare the types of
//! loaders.

use std::borrow::Cow;

use host::Errno;
use pyembed_format::Entry;
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView};
use pyo3::wrap_pyfunction;

use crate::bytecode::{self, Parts};
use crate::files;
use crate::python::{self, Object};

pub fn extend(class: &Object) -> PyResult<()> {
    let py = class.py();
    class.setattr(
        "get_data",
        python::method(&wrap_pyfunction!(get_data, py)?)?,
    )?;
    class.setattr(
        "get_buffer",
        python::method(&wrap_pyfunction!(get_buffer, py)?)?,
    )?;
    class.setattr(
        "get_bytecode",
        python::method(&wrap_pyfunction!(get_bytecode, py)?)?,
    )
}

/// Compiles a source file as its loader would if it had no bytecode.
pub fn compile<'py>(loader: &Object<'py>, path: &Object<'py>) -> PyResult<Object<'py>> {
    loader.call_method1("source_to_code", (get_data(loader, path)?, path))
}

/// The stock loader takes whatever `str` makes of a path.
fn bundled(path: &Object) -> PyResult<Option<Entry<'static>>> {
    Ok(files::named_by(path.str()?.as_any()))
}

/// The contents of a file, as `bytes`.
#[pyfunction]
fn get_data<'py>(loader: &Object<'py>, path: &Object<'py>) -> PyResult<Object<'py>> {
    let py = loader.py();
    let Some(file) = bundled(path)? else {
        let external = python::sys(py, c"modules")?.get_item("_frozen_importlib_external")?;
        return external
            .getattr("FileLoader")?
            .call_method1("get_data", (loader, path));
    };
    if let Some(own_path) = loader.getattr_opt("path")?
        && let Some(source) = files::named_by(&own_path)
        && is_mistaken_for_bytecode(file.name(), source.name())
    {
        return Err(files::os_error(Errno::NOT_FOUND, file));
    }
    files::filled_bytes(py, file, file.size(), |buffer| {
        host::read_into(file, buffer)
    })
}

/// `importlib` looks for the bytecode of `settings.local` under the name of that of `settings.py`.
/// From disk it would notice by the date and size, but the bundle's bytecode is never checked.
fn is_mistaken_for_bytecode(file: &[u8], source: &[u8]) -> bool {
    if !file.ends_with(b".pyc") || file == source || source.ends_with(b".py") {
        return false;
    }
    match source.iter().rposition(|&byte| byte == b'.') {
        Some(dot) => file.starts_with(&source[..=dot]),
        None => false,
    }
}

/// The contents of a file, as a read-only `memoryview`: of the executable itself, unless they are
/// compressed.
#[pyfunction]
fn get_buffer<'py>(loader: &Object<'py>, path: &Object<'py>) -> PyResult<Object<'py>> {
    match bundled(path)? {
        Some(file) => view(loader.py(), file, |all| all),
        None => view_of_copy(&get_data(loader, path)?),
    }
}

/// A module's marshalled code, as a read-only `memoryview`: of the executable itself, unless it is
/// compressed.
#[pyfunction]
fn get_bytecode<'py>(loader: &Object<'py>, name: &Object<'py>) -> PyResult<Object<'py>> {
    let py = loader.py();
    let missing = || PyImportError::new_err(format!("the bundle has no bytecode for '{name}'"));
    let path = if loader.getattr("name")?.eq(name)? {
        loader.getattr("path")?
    } else {
        let spec = py
            .import("importlib.util")?
            .call_method1("find_spec", (name,))?;
        spec.getattr_opt("origin")?.ok_or_else(missing)?
    };
    let source = bundled(&path)?.ok_or_else(missing)?;
    if is_extension(source.name(), py)? {
        return Err(missing());
    }
    match bytecode::of(source) {
        Some(file) => view(py, file, |file| Parts::of(file).code),
        None => view_of_copy(
            &py.import("marshal")?
                .call_method1("dumps", (compile(loader, &path)?,))?,
        ),
    }
}

fn is_extension(name: &[u8], py: Python) -> PyResult<bool> {
    for suffix in python::to_tuple(&py.import("_imp")?.call_method0("extension_suffixes")?)? {
        if name.ends_with(suffix.extract::<&str>()?.as_bytes()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn view<'py>(
    py: Python<'py>,
    file: Entry<'static>,
    part: fn(&[u8]) -> &[u8],
) -> PyResult<Object<'py>> {
    match files::contents(file)? {
        Cow::Borrowed(bytes) => python::static_view(py, part(bytes)),
        Cow::Owned(bytes) => view_of_copy(&PyBytes::new(py, part(&bytes))),
    }
}

fn view_of_copy<'py>(bytes: &Object<'py>) -> PyResult<Object<'py>> {
    Ok(PyMemoryView::from(bytes)?.into_any())
}

#[cfg(test)]
mod tests {
    use super::is_mistaken_for_bytecode;

    #[test]
    fn only_a_modules_source_gets_the_bytecode_of_its_stem() {
        let bytecode = b"settings.cpython-313.pyc";
        assert!(is_mistaken_for_bytecode(bytecode, b"settings.local"));
        assert!(!is_mistaken_for_bytecode(bytecode, b"settings.py"));
        assert!(!is_mistaken_for_bytecode(bytecode, b"other.local"));
        assert!(!is_mistaken_for_bytecode(
            b"settings.json",
            b"settings.local"
        ));
    }
}
