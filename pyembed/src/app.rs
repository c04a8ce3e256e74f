//! Runs the app's entry point as `python` would run a script or a module.

use pyembed_format::{Bundle, raw_settings as settings};
use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

use crate::bytecode::Compiled;
use crate::exit::{self, Outcome};
use crate::{importer, support};

pub fn has_entry_point(bundle: &Bundle) -> bool {
    bundle.raw_settings().has(settings::SCRIPT) || bundle.raw_settings().has(settings::MODULE)
}

/// Runs the app as the whole of a process. After `SystemExit`, this does not return.
pub fn run_to_exit(py: Python, bundle: &Bundle) -> Outcome {
    let result = run(py, bundle);
    if bundle.raw_settings().has(settings::FAST_EXIT) {
        // If that cannot be set up, as when memory has run out, the whole teardown is still right.
        let _ = exit::shorten(py);
    }
    conclude(py, bundle, result)
}

/// Runs the app inside a host that goes on afterwards. Returns the status that `python` would exit with.
pub fn run_in_host(py: Python, bundle: &Bundle) -> i32 {
    match run(py, bundle) {
        Err(exit) if exit.is_instance_of::<PySystemExit>(py) => status_of(py, &exit),
        result => conclude(py, bundle, result).status(),
    }
}

fn run(py: Python, bundle: &Bundle) -> PyResult<()> {
    let settings = bundle.raw_settings();
    if let Some(exceptions) = settings.get(settings::LAZY_IMPORTS) {
        support::own_module(py, "lazy_imports")?
            .call_method1("install", (support::decode(py, exceptions)?,))?;
    }
    if let Some(name) = settings.get(settings::MODULE) {
        py.import("runpy")?
            .call_method1("_run_module_as_main", (support::decode(py, name)?, false))?;
        return Ok(());
    }
    let result = run_script(
        py,
        &support::absolute(settings.get(settings::SCRIPT).unwrap_or_default()),
    );
    // After a script, output comes before the traceback. Finalisation tries again, and reports a failure.
    for stream in [c"stderr", c"stdout"] {
        let _ = support::sys(py, stream).and_then(|stream| stream.call_method0("flush"));
    }
    result
}

fn conclude(py: Python, bundle: &Bundle, result: PyResult<()>) -> Outcome {
    let outcome = match result {
        Ok(()) => Outcome::Returned,
        Err(error) => exit::report(py, error),
    };
    if bundle.raw_settings().has(settings::SCRIPT)
        && let Some(main) = support::loaded_module(py, "__main__")
    {
        // `python` takes these back once a script has run. The script may have deleted them itself.
        for name in ["__file__", "__cached__"] {
            let _ = main.delattr(name);
        }
    }
    outcome
}

fn run_script(py: Python, path: &[u8]) -> PyResult<()> {
    let file = support::decode(py, path)?;
    let directory = support::decode(
        py,
        &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)],
    )?;
    let search_path = support::sys(py, c"path")?.cast_into::<PyList>()?;
    if !search_path
        .get_item(0)
        .is_ok_and(|first| first.eq(&directory).unwrap_or(false))
    {
        search_path.insert(0, directory)?;
    }

    let main = py.import("__main__")?;
    let loader = importer::new_loader("__main__", &file)?;
    main.setattr("__file__", &file)?;
    if support::minor_version() < 15 {
        main.setattr("__cached__", py.None())?;
    }
    main.setattr("__loader__", &loader)?;
    let is_optimised = support::sys(py, c"flags")?
        .getattr("optimize")?
        .is_truthy()?;
    let Compiled { code, patterns } =
        match importer::find_file(path).and_then(importer::bytecode_of) {
            Some(bytecode) if !is_optimised => crate::bytecode::load(py, bytecode)?,
            _ => {
                let code = loader.call_method1(
                    "source_to_code",
                    (loader.call_method1("get_data", (&file,))?, &file),
                )?;
                Compiled {
                    code,
                    patterns: None,
                }
            }
        };
    py.import("_imp")?
        .call_method1("_fix_co_filename", (&code, &file))?;
    importer::patterns::offering(patterns, || support::execute(&code, &main))
}

fn status_of(py: Python, exit: &PyErr) -> i32 {
    let code = exit
        .value(py)
        .getattr("code")
        .unwrap_or_else(|_| exit.value(py).clone().into_any());
    if code.is_none() {
        return 0;
    }
    if code.is_instance_of::<PyInt>() {
        return code.extract::<i64>().map_or(-1, |status| status as i32);
    }
    let Ok(text) = code.str() else { return 1 };
    match support::sys(py, c"stderr")
        .ok()
        .filter(|stream| !stream.is_none())
    {
        Some(stream) => drop(
            stream
                .call_method1("write", (text,))
                .and_then(|_| stream.call_method1("write", ("\n",))),
        ),
        None => eprintln!("{text}"),
    }
    1
}
