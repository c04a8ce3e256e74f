//! Runs the app's entry point as `python` would run a script or a module.

use pyembed_format::{BundlePath, Settings, Start};
use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use crate::bytecode::{self, Compiled};
use crate::exit::{self, Outcome};
use crate::python::{self, Object};
use crate::{files, image, importer};

/// Runs the app as the whole of a process. After `SystemExit`, this does not return.
pub fn run_to_exit(py: Python, settings: &Settings) -> Outcome {
    python::set_running_main(py, true);
    let result = run(py, settings);
    python::set_running_main(py, false);
    image::end_of_app();
    if settings.fast_exit {
        // If that cannot be set up, as when memory has run out, the whole teardown is still right.
        let _ = exit::shorten(py);
    }
    conclude(py, settings, result)
}

/// Runs the app inside a host that goes on afterwards. Returns the status that `python` would exit
/// with.
pub fn run_in_host(py: Python, settings: &Settings) -> i32 {
    match run(py, settings) {
        Err(exit) if exit.is_instance_of::<PySystemExit>(py) => status_of(exit.value(py)),
        result => conclude(py, settings, result).status(),
    }
}

fn run(py: Python, settings: &Settings) -> PyResult<()> {
    if let Some(exceptions) = settings.lazy_imports {
        bytecode::run_own_module(py, "lazy_imports")?.call_method1("install", (exceptions,))?;
    }
    match settings.start {
        Start::Interpreter => Ok(()),
        Start::Module(name) => {
            py.import("runpy")?
                .call_method1("_run_module_as_main", (name, false))?;
            Ok(())
        }
        Start::Script(path) => {
            let result = run_script(py, path, settings.safe_path);
            flush_standard_streams(py);
            result
        }
    }
}

/// After a script, output comes before the traceback.
fn flush_standard_streams(py: Python) {
    for name in [c"stderr", c"stdout"] {
        // Finalisation tries again, and reports a failure.
        let _ = python::sys(py, name).and_then(|stream| stream.call_method0("flush"));
    }
}

fn conclude(py: Python, settings: &Settings, result: PyResult<()>) -> Outcome {
    // Before 3.14, `python` reports an exception first, and so keeps the names after `SystemExit`.
    if python::minor_version() >= 14 {
        forget_script(py, settings);
    }
    let outcome = match result {
        Ok(()) => Outcome::Returned,
        Err(error) => exit::report(py, error),
    };
    forget_script(py, settings);
    outcome
}

/// `python` takes back the names that say where a script came from, once it has run.
fn forget_script(py: Python, settings: &Settings) {
    if let Start::Script(_) = settings.start {
        for name in ["__file__", "__cached__"] {
            // The name may be gone already.
            let _ = main_module(py).and_then(|main| main.delattr(name));
        }
    }
}

fn main_module(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    Ok(python::sys(py, c"modules")?
        .get_item("__main__")?
        .cast_into()?)
}

fn run_script(py: Python, script: &BundlePath, safe_path: bool) -> PyResult<()> {
    let path = files::absolute(script);
    let directory = python::decode(py, files::split(&path).0)?;
    let search_path = python::sys_list(py, c"path")?;
    if !safe_path && (search_path.is_empty() || search_path.get_item(0)?.ne(&directory)?) {
        search_path.insert(0, directory)?;
    }

    let file = python::decode(py, &path)?;
    let loader = importer::new_loader("__main__", &file)?;
    let main = main_module(py)?;
    main.setattr("__file__", &file)?;
    if importer::sets_cached() {
        main.setattr("__cached__", py.None())?;
    }
    main.setattr("__loader__", &loader)?;

    let Compiled { code, patterns } = match files::find(&path).and_then(bytecode::of) {
        Some(bytecode) => bytecode::load(py, bytecode)?,
        None => Compiled {
            code: importer::compile(&loader, &file)?,
            patterns: None,
        },
    };
    py.import("_imp")?
        .call_method1("_fix_co_filename", (&code, &file))?;
    importer::offering_patterns(patterns, || python::execute(&code, &main))
}

/// What `python` makes of a `SystemExit`. A code that is no number is printed.
fn status_of(exit: &Object) -> i32 {
    let code = exit.getattr("code").unwrap_or_else(|_| exit.clone());
    if code.is_none() {
        return 0;
    }
    if code.is_instance_of::<PyInt>() {
        return code.extract::<i64>().map_or(-1, |status| status as i32);
    }
    // If the message cannot be printed, there is nowhere to say so.
    let _ = print_message(&code);
    1
}

fn print_message(message: &Object) -> PyResult<()> {
    let text = message.str()?;
    match python::sys(message.py(), c"stderr") {
        Ok(stream) if !stream.is_none() => {
            stream.call_method1("write", (text,))?;
            stream.call_method1("write", ("\n",))?;
        }
        _ => eprintln!("{text}"),
    }
    Ok(())
}
