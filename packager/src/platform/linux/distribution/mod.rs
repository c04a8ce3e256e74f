//! Learns a distribution's facts from its files, without running it.

mod binary;
mod interpreter;
mod layout;
mod libraries;
mod variables;

use std::path::Path;

use anyhow::Result;

use self::interpreter::Interpreter;
use self::layout::Layout;
use self::libraries::Libraries;
use self::variables::Variables;
use crate::interpreter::{BuildPython, Facts, Likeness, TargetPython, cannot_bundle};
use crate::target::Target;

pub fn likeness(executable: &Path, target: Target) -> Result<Likeness> {
    let interpreter = Interpreter::open(executable, target)?;
    Ok(Likeness {
        version: interpreter.version,
        hex_version: interpreter.hex_version,
        free_threaded: interpreter.series().free_threaded,
    })
}

pub fn read(executable: &Path, target: Target, build_python: &BuildPython) -> Result<TargetPython> {
    let interpreter = Interpreter::open(executable, target)?;
    describe(&interpreter, build_python).map_err(|error| cannot_bundle(executable, error, target))
}

fn describe(interpreter: &Interpreter, build_python: &BuildPython) -> Result<TargetPython> {
    let by_running = build_python.knowledge_of(&interpreter.executable);
    let layout = Layout::of(interpreter, by_running.as_ref().map(|known| known.prefix))?;
    let variables = Variables::read(&layout.sysconfig_data, build_python)?;
    let extension_suffixes = interpreter.extension_suffixes(&variables);
    let libraries = Libraries::new(interpreter, &layout, &extension_suffixes);

    let mut library_versions = libraries.versions()?;
    if let Some(known) = by_running {
        for (module, version) in known.library_versions {
            library_versions.insert(module.clone(), Some(version.clone()));
        }
    }
    Ok(TargetPython {
        target: interpreter.target,
        executable: interpreter.executable.clone(),
        version: interpreter.version,
        free_threaded: interpreter.series().free_threaded,
        python_json: layout.python_json(),
        facts: Facts {
            library_versions,
            ca_file: libraries.ca_file()?,
            tcl_library: libraries.tcl_library()?,
            time_zones: variables.time_zones(),
            configured_prefix: variables.prefix(),
            config_directory: variables.config_directory(),
            header_directory: variables.header_directory(),
            multiarch: variables.multiarch(),
            wheels: variables.wheels(),
            link_options: variables.link_options(),
            is_standalone: variables.is_standalone(),
            builtin_modules: interpreter.builtin_modules.clone(),
            extension_suffixes,
            parts: Vec::new(),
            stdlib: layout.stdlib,
            packages: layout.packages,
            scripts: layout.scripts,
        },
        prefix: layout.prefix,
    })
}
