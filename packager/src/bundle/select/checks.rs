//! Proves at build time that what the bundle will import at its start is there.

use anyhow::Result;

use super::modules::{Module, Modules};
use crate::bundle::job::Job;
use crate::config::Start;
use crate::report::hinted;

pub fn entry_point(job: &Job, modules: &Modules) -> Result<()> {
    match &job.app.start {
        Start::Module(name) => check_runnable(modules, name),
        Start::Entry { module, attribute } => check_defines(modules, module, attribute),
        Start::Interpreter | Start::Script(_) | Start::Command(_) => Ok(()),
    }
}

/// Refuses an `exclude` that would break the runtime only later, such as when the app first opens
/// a large file.
pub fn runtime_imports(job: &Job, modules: &Modules) -> Result<()> {
    let stdlib = &job.distribution.facts.stdlib;
    for name in modules.runtime_imports() {
        let is_standard = stdlib.join(format!("{name}.py")).is_file();
        if is_standard && modules.find(&name).is_none() {
            let cause = format!("a module that the runtime imports is excluded: `{name}`");
            return Err(hinted(cause, "change `exclude` under `[bundle]`"));
        }
    }
    Ok(())
}

fn check_runnable(modules: &Modules, name: &str) -> Result<()> {
    let module = find(modules, name)?;
    if !module.is_package() {
        return check_compiles(modules, name, &module);
    }
    match modules.find(&format!("{name}.__main__")) {
        Some(main) => check_compiles(modules, name, &main),
        None => Err(hinted(
            format!("the package has no `__main__.py` to run: `{name}`"),
            "add one, or name a function with `entry`",
        )),
    }
}

fn check_defines(modules: &Modules, name: &str, attribute: &str) -> Result<()> {
    let module = find(modules, name)?;
    check_compiles(modules, name, &module)?;
    let global = attribute.split('.').next().unwrap_or(attribute);
    let may_define_it = match module.file().and_then(|file| modules.summary(file)) {
        Some(summary) => summary.globals.may_include(global),
        // Nothing is known of native code, and a namespace package has no code at all.
        None => !matches!(module, Module::Namespace(_)),
    };
    if !may_define_it {
        return Err(hinted(
            format!("the entry point does not exist: `{name}` defines no `{global}`"),
            "correct the name after the `:`",
        ));
    }
    Ok(())
}

fn find(modules: &Modules, name: &str) -> Result<Module> {
    modules.find(name).ok_or_else(|| {
        hinted(
            format!("the entry point's module does not exist: `{name}`"),
            "list the directory that holds it in `sources`, or its package in `requirements`",
        )
    })
}

fn check_compiles(modules: &Modules, name: &str, module: &Module) -> Result<()> {
    match module.file() {
        Some(file) if file.has_suffix(".py") && modules.summary(file).is_none() => Err(hinted(
            format!("the entry point's module has a syntax error: `{name}`"),
            "check that it supports this version of Python",
        )),
        _ => Ok(()),
    }
}
