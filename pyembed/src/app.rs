//! Runs the app's entry point as `python` would run a script or a module.

use pyembed_format::{Bundle, settings};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PySystemExit};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

use crate::bytecode::Compiled;
use crate::{importer, support};

/// How the app ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Status(i32),
    /// By an uncaught `KeyboardInterrupt`.
    Interrupted,
}

pub fn has_entry_point(bundle: &Bundle) -> bool {
    bundle.settings().has(settings::SCRIPT) || bundle.settings().has(settings::MODULE)
}

/// Reports an uncaught exception as `python` does.
pub fn run(py: Python, bundle: &Bundle) -> Outcome {
    let result = start(py, bundle);
    // Output comes before the traceback, even where both go to one file.
    for stream in [c"stderr", c"stdout"] {
        let _ = support::sys(py, stream).and_then(|stream| stream.call_method0("flush"));
    }
    match result {
        Ok(()) => Outcome::Status(0),
        Err(exit) if exit.is_instance_of::<PySystemExit>(py) => Outcome::Status(status_of(py, &exit)),
        Err(error) => {
            let is_interrupt = error.get_type(py).is(py.get_type::<PyKeyboardInterrupt>());
            error.print_and_set_sys_last_vars(py);
            if is_interrupt { Outcome::Interrupted } else { Outcome::Status(1) }
        }
    }
}

fn start(py: Python, bundle: &Bundle) -> PyResult<()> {
    let settings = bundle.settings();
    if let Some(exceptions) = settings.get(settings::LAZY_IMPORTS) {
        support::own_module(py, "lazy_imports")?.call_method1("install", (support::decode(py, exceptions)?,))?;
    }
    match settings.get(settings::MODULE) {
        Some(name) => {
            py.import("runpy")?.call_method1("_run_module_as_main", (support::decode(py, name)?, false)).map(drop)
        }
        None => run_script(py, &support::absolute(settings.get(settings::SCRIPT).unwrap_or_default())),
    }
}

fn run_script(py: Python, path: &[u8]) -> PyResult<()> {
    let file = support::decode(py, path)?;
    let directory = support::decode(py, &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)])?;
    let search_path = support::sys(py, c"path")?.cast_into::<PyList>()?;
    if !search_path.get_item(0).is_ok_and(|first| first.eq(&directory).unwrap_or(false)) {
        search_path.insert(0, directory)?;
    }

    let main = py.import("__main__")?;
    let loader = importer::new_loader("__main__", &file)?;
    main.setattr("__file__", &file)?;
    if support::minor_version() < 15 {
        main.setattr("__cached__", py.None())?;
    }
    main.setattr("__loader__", &loader)?;
    let Compiled { code, patterns } = if support::sys(py, c"flags")?.getattr("optimize")?.is_truthy()? {
        let code = loader.call_method1("source_to_code", (loader.call_method1("get_data", (&file,))?, &file))?;
        Compiled { code, patterns: None }
    } else {
        let bytecode = importer::find_file(path).and_then(importer::bytecode_of);
        crate::bytecode::load(py, bytecode.ok_or_else(|| PyRuntimeError::new_err("the bundle lacks its script"))?)?
    };
    py.import("_imp")?.call_method1("_fix_co_filename", (&code, &file))?;
    importer::patterns::offering(patterns, || support::execute(&code, &main))
}

fn status_of(py: Python, exit: &PyErr) -> i32 {
    let code = exit.value(py).getattr("code").unwrap_or_else(|_| exit.value(py).clone().into_any());
    if code.is_none() {
        return 0;
    }
    if code.is_instance_of::<PyInt>() {
        return code.extract::<i64>().map_or(-1, |status| status as i32);
    }
    let Ok(text) = code.str() else { return 1 };
    match support::sys(py, c"stderr").ok().filter(|stream| !stream.is_none()) {
        Some(stream) => drop(stream.call_method1("write", (text,)).and_then(|_| stream.call_method1("write", ("\n",)))),
        None => eprintln!("{text}"),
    }
    1
}
