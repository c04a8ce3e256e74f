//! The methods with which `SourceFileLoader` reads from the mapping.
//!
//! They go on that class itself, not a subclass, because some programs compare the types of loaders.

use std::borrow::Cow;

use pyembed_format::Entry;
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView, PyString};
use pyo3::wrap_pyfunction;

use super::{bytecode_of, find_file};
use crate::support;

type Object<'py> = Bound<'py, PyAny>;

pub fn extend(source_loader: &Object) -> PyResult<()> {
    let py = source_loader.py();
    for function in [
        wrap_pyfunction!(get_data, py)?,
        wrap_pyfunction!(get_buffer, py)?,
        wrap_pyfunction!(get_bytecode, py)?,
    ] {
        source_loader.setattr(
            function.getattr("__name__")?.cast::<PyString>()?,
            support::method(&function)?,
        )?;
    }
    Ok(())
}

fn bundled(path: &Object) -> Option<Entry<'static>> {
    find_file(support::encode(path.str().ok().as_ref()?).ok()?.as_bytes())
}

/// The contents of a file, as `bytes`.
#[pyfunction]
fn get_data<'py>(loader: &Object<'py>, path: &Object<'py>) -> PyResult<Object<'py>> {
    let py = loader.py();
    let Some(entry) = bundled(path) else {
        let external = support::sys(py, c"modules")?.get_item("_frozen_importlib_external")?;
        return external
            .getattr("FileLoader")?
            .call_method1("get_data", (loader, path));
    };
    if is_another_files_bytecode(loader, entry) {
        return Err(support::os_error(pyembed_vfs::Errno(libc::ENOENT), entry));
    }
    support::filled_bytes(py, entry, entry.size(), |buffer| {
        pyembed_vfs::read_into(entry, buffer)
    })
}

/// `importlib` looks for the bytecode of `settings.local` under the name of that of `settings.py`. From disk it would
/// notice by the date and size, but the bundle's bytecode is never checked against its source.
fn is_another_files_bytecode(loader: &Object, file: Entry) -> bool {
    if !file.name().ends_with(b".pyc") {
        return false;
    }
    let Some(source) = loader.getattr("path").ok().and_then(|path| bundled(&path)) else {
        return false;
    };
    let stem = source
        .name()
        .iter()
        .rposition(|&byte| byte == b'.')
        .map(|dot| &source.name()[..=dot]);
    source.id() != file.id()
        && !source.name().ends_with(b".py")
        && stem.is_some_and(|stem| file.name().starts_with(stem))
}

/// The contents of a file, as a read-only `memoryview`: of the executable itself, unless they are compressed.
#[pyfunction]
fn get_buffer<'py>(loader: &Object<'py>, path: &Object<'py>) -> PyResult<Object<'py>> {
    match bundled(path) {
        Some(entry) => view(loader.py(), entry, |all| all),
        None => Ok(PyMemoryView::from(&get_data(loader, path)?)?.into_any()),
    }
}

/// A module's marshalled code, as a read-only `memoryview`: of the executable itself, unless it is compressed.
#[pyfunction]
fn get_bytecode<'py>(loader: &Object<'py>, name: &Object<'py>) -> PyResult<Object<'py>> {
    let py = loader.py();
    let source = if loader.getattr("name")?.eq(name)? {
        Some(loader.getattr("path")?)
    } else {
        py.import("importlib.util")?
            .call_method1("find_spec", (name,))?
            .getattr_opt("origin")?
    };
    let source = source.and_then(|path| {
        Some((
            bundled(&path).filter(|file| !file.name().ends_with(b".so"))?,
            path,
        ))
    });
    let (file, path) = source.ok_or_else(|| {
        PyImportError::new_err(format!("the bundle has no bytecode for '{name}'"))
    })?;
    if let Some(bytecode) = bytecode_of(file) {
        return view(py, bytecode, |file| crate::bytecode::split(file).0);
    }
    let code = loader.call_method1("source_to_code", (get_data(loader, &path)?, &path))?;
    Ok(PyMemoryView::from(&py.import("marshal")?.call_method1("dumps", (code,))?)?.into_any())
}

fn view<'py>(
    py: Python<'py>,
    entry: Entry<'static>,
    part: fn(&[u8]) -> &[u8],
) -> PyResult<Object<'py>> {
    match pyembed_vfs::read(entry).map_err(|errno| support::os_error(errno, entry))? {
        Cow::Owned(bytes) => Ok(PyMemoryView::from(&PyBytes::new(py, part(&bytes)))?.into_any()),
        Cow::Borrowed(bytes) => support::static_view(py, part(bytes)),
    }
}
