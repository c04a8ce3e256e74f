//! What the bundle runs, and proof at build time that it is there.

use anyhow::Result;
use pyembed_format::{Flags, ROOT, raw_settings as settings};

use super::Inputs;
use super::collect::Roots;
use super::modules::{Found, Modules};
use super::tree::{self, Body, File, Origin, Tree};
use crate::config::Start;
use crate::report::hinted;

const MISSING_HINT: &str =
    "list the directory that holds it in `sources`, or its package in `requirements`";

/// Every kind of start becomes a script or a module.
pub fn add_entry_point(tree: &mut Tree, inputs: &Inputs, roots: &Roots) -> Result<()> {
    let scripts = inputs.distribution.facts.scripts.as_bytes();
    let shebang = format!("#!{ROOT}/{}\n", String::from_utf8_lossy(&inputs.python()));
    let (path, text) = match &inputs.app.start {
        Start::Interpreter => return Ok(()),
        Start::Module(module) => {
            tree.set(settings::MODULE, module);
            return Ok(());
        }
        Start::Script(script) => {
            let path = roots
                .script
                .clone()
                .filter(|path| tree.file(path).is_some());
            (
                path.ok_or_else(|| {
                    hinted(
                        format!("the script is excluded: `{}`", script.display()),
                        "change `exclude` under `[bundle]`",
                    )
                })?,
                None,
            )
        }
        Start::Entry { module, attribute } => {
            let first = attribute.split('.').next().unwrap_or(attribute);
            let body = format!(
                "import sys\nfrom {module} import {first}\nif __name__ == \"__main__\":\n    sys.exit({attribute}())\n"
            );
            (tree::join(scripts, b"app-entry"), Some(body))
        }
        Start::Command(command) => {
            let path = tree::join(scripts, command.as_bytes());
            let Some(file) = tree.file(&path) else {
                let known: Vec<_> = tree
                    .children(scripts)
                    .map(|name| format!("`{}`", tree::as_path(name).display()))
                    .collect();
                let hint = if known.is_empty() {
                    "they install no commands; use `entry` or `module`".into()
                } else {
                    format!("they install {}", known.join(", "))
                };
                return Err(hinted(
                    format!("the requirements install no command `{command}`"),
                    hint,
                ));
            };
            // Scripts for our Python have been rewritten by now. Anything else is a program in its own right.
            let handover = format!(
                "import os, sys\nos.execv({:?}, sys.argv)\n",
                format!("{ROOT}/{}", String::from_utf8_lossy(&path))
            );
            if file.source.is_none() {
                (path, None)
            } else {
                (tree::join(scripts, b"app-entry"), Some(handover))
            }
        }
    };
    if let Some(text) = text {
        tree.insert(
            path.clone(),
            Body::File(File::made(shebang + &text, Origin::Packager)),
            Flags::EXECUTABLE,
        );
    }
    tree.set(settings::SCRIPT, path);
    Ok(())
}

pub fn check(modules: &Modules, inputs: &Inputs) -> Result<()> {
    let (module, attribute) = match &inputs.app.start {
        Start::Module(module) => (module, None),
        Start::Entry { module, attribute } => (module, attribute.split('.').next()),
        _ => return Ok(()),
    };
    let found = modules.find(module).ok_or_else(|| {
        hinted(
            format!("the entry point's module does not exist: `{module}`"),
            MISSING_HINT,
        )
    })?;
    let Some(attribute) = attribute else {
        let runs = if found.locations.is_empty() {
            Some(found)
        } else {
            modules.find(&format!("{module}.__main__"))
        };
        let runs = runs.ok_or_else(|| {
            hinted(
                format!("the package has no `__main__.py` to run: `{module}`"),
                "add one, or name a function with `entry`",
            )
        })?;
        return check_compiles(modules, module, &runs);
    };
    check_compiles(modules, module, &found)?;
    let names = found
        .file
        .as_ref()
        .and_then(|file| modules.compiled.get(file))
        .map(|compiled| &compiled.names);
    let lacks_it = names.map_or(
        found.file.is_none() && !found.locations.is_empty(),
        |names| {
            !names
                .split(' ')
                .any(|name| name == attribute || name == "*")
        },
    );
    if lacks_it {
        return Err(hinted(
            format!("the entry point does not exist: `{module}` defines no `{attribute}`"),
            "correct the name after the `:`",
        ));
    }
    Ok(())
}

/// Refuses an `exclude` that would break the runtime only later, such as when the app first opens a large file.
pub fn check_runtime_imports(modules: &Modules, inputs: &Inputs) -> Result<()> {
    for module in modules.runtime_imports() {
        let is_standard = inputs
            .distribution
            .facts
            .stdlib
            .join(format!("{module}.py"))
            .is_file();
        if is_standard && modules.find(&module).is_none() {
            let cause = format!("a module that the runtime imports is excluded: `{module}`");
            return Err(hinted(cause, "change `exclude` under `[bundle]`"));
        }
    }
    Ok(())
}

fn check_compiles(modules: &Modules, module: &str, found: &Found) -> Result<()> {
    match &found.file {
        Some(file) if file.ends_with(b".py") && !modules.compiled.contains_key(file) => {
            Err(hinted(
                format!("the entry point's module has a syntax error: `{module}`"),
                "check that it supports this version of Python",
            ))
        }
        _ => Ok(()),
    }
}
