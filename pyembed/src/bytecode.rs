//! Finds and loads the bytecode that was compiled when the bundle was built.
//!
//! Such a file is a `.pyc` header, the marshalled code, a marshalled table of regular expressions,
//! and the length of that table.

use std::sync::atomic::{AtomicU32, Ordering};

use host::intact;
use pyembed_format::{BundlePath, Entry};
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::files;
use crate::python::{self, Object};

const HEADER_LENGTH: usize = 16;
const DIRECTORY: &[u8] = b"__pycache__";

/// `sys.flags.optimize`, which is part of the names of bytecode files.
static LEVEL: AtomicU32 = AtomicU32::new(0);

pub struct Compiled<'py> {
    pub code: Object<'py>,
    pub patterns: Option<Bound<'py, PyDict>>,
}

/// The two marshalled parts of a file. Both are empty if it is malformed, which fails to unmarshal.
#[derive(Debug, Default, PartialEq)]
pub struct Parts<'a> {
    pub code: &'a [u8],
    /// Empty if the module has no constant patterns.
    pub patterns: &'a [u8],
}

impl<'a> Parts<'a> {
    pub fn of(file: &'a [u8]) -> Self {
        Self::of_intact(file).unwrap_or_default()
    }

    fn of_intact(file: &'a [u8]) -> Option<Self> {
        let (both, length) = file.get(HEADER_LENGTH..)?.split_last_chunk()?;
        let code_length = both
            .len()
            .checked_sub(u32::from_le_bytes(*length) as usize)?;
        let (code, patterns) = both.split_at(code_length);
        Some(Self { code, patterns })
    }
}

/// Unmarshals a file straight from the mapping, unless it is compressed.
pub fn load<'py>(py: Python<'py>, file: Entry) -> PyResult<Compiled<'py>> {
    let bytes = files::contents(file)?;
    let parts = Parts::of(&bytes);
    let patterns = match parts.patterns {
        [] => None,
        table => Some(python::unmarshal(py, table)?.cast_into()?),
    };
    Ok(Compiled {
        code: python::unmarshal(py, parts.code)?,
        patterns,
    })
}

/// From now on, finds the bytecode that suits the interpreter's `-O`.
pub fn match_interpreter(py: Python) -> PyResult<()> {
    let level = python::sys(py, c"flags")?.getattr("optimize")?.extract()?;
    LEVEL.store(level, Ordering::Relaxed);
    Ok(())
}

/// The bytecode of a source file, unless that did not compile, has been left as source alone, or
/// was not compiled for this level of `-O`.
pub fn of(source: Entry<'static>) -> Option<Entry<'static>> {
    at_level(source, LEVEL.load(Ordering::Relaxed))
}

fn at_level(source: Entry<'static>, level: u32) -> Option<Entry<'static>> {
    let cache = intact(intact(source.parent())?.child(DIRECTORY))?;
    intact(cache.child(&name_for(source.name(), cache_tag()?, level)))
}

/// What `importlib.util.cache_from_source` gives for the path of a module's source.
pub fn path_for_module(source: &[u8]) -> Option<Vec<u8>> {
    let (directory, name) = files::split(source);
    if !name.ends_with(b".py") {
        return None;
    }
    let name = name_for(name, cache_tag()?, LEVEL.load(Ordering::Relaxed));
    Some(files::join(&[directory, DIRECTORY, &name]))
}

fn cache_tag() -> Option<&'static str> {
    Some(host::bundle()?.settings().cache_tag)
}

/// The bytecode of a script such as `tool` must not take the name of that of `tool.py` beside it.
fn name_for(source: &[u8], cache_tag: &str, level: u32) -> Vec<u8> {
    let (stem, suffix) = match source.strip_suffix(b".py") {
        Some(stem) => (stem, "pyc"),
        None => (source, "script"),
    };
    let (tag, suffix) = (cache_tag.as_bytes(), suffix.as_bytes());
    match level {
        0 => [stem, tag, suffix].join(&b'.'),
        _ => [stem, tag, format!("opt-{level}").as_bytes(), suffix].join(&b'.'),
    }
}

/// Runs one of the modules in `pyembed/python`, which every bundle carries. It stays out of
/// `sys.modules`, and is never compiled with `-O`.
pub fn run_own_module<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyModule>> {
    let path = files::absolute(BundlePath::new(&format!(".packager/{name}.py")));
    let Some(bytecode) = files::find(&path).and_then(|source| at_level(source, 0)) else {
        return Err(PyImportError::new_err(format!(
            "the bundle lacks its `{name}` module"
        )));
    };
    let module = PyModule::new(py, &format!("_pyembed.{name}"))?;
    python::execute(&load(py, bytecode)?.code, &module)?;
    Ok(module)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_length_at_the_end_splits_code_from_patterns() {
        let file = |rest: &[u8]| [&[0; HEADER_LENGTH], rest].concat();
        assert_eq!(
            Parts::of(&file(b"codeab\x02\0\0\0")),
            Parts {
                code: b"code",
                patterns: b"ab"
            }
        );
        assert_eq!(
            Parts::of(&file(b"code\0\0\0\0")),
            Parts {
                code: b"code",
                patterns: b""
            }
        );
        assert_eq!(Parts::of(&file(b"code\x05\0\0\0")), Parts::default());
        assert_eq!(Parts::of(b"short"), Parts::default());
    }

    #[test]
    fn a_script_and_a_module_of_one_name_have_different_bytecode() {
        assert_eq!(
            name_for(b"tool.py", "cpython-313", 0),
            b"tool.cpython-313.pyc"
        );
        assert_eq!(
            name_for(b"tool", "cpython-313", 0),
            b"tool.cpython-313.script"
        );
        assert_eq!(
            name_for(b"tool.pyw", "cpython-313", 2),
            b"tool.pyw.cpython-313.opt-2.script"
        );
    }
}
