//! Learns a distribution's facts from its files, without running it.

mod binary;
mod interpreter;
mod layout;
mod libraries;
#[cfg(test)]
mod tests;
mod variables;

use std::path::Path;

use anyhow::Result;

use self::interpreter::Interpreter;
use self::layout::Layout;
use self::libraries::Libraries;
use self::variables::Variables;
use super::build_python::BuildPython;
use super::distribution::{Facts, TargetPython};
use super::refusal::cannot_bundle;
use super::twin::Likeness;
use crate::cache::{self, Cache};
use crate::snapshot::Key;
use crate::target::Target;

/// Raise this whenever the same files would be read differently, so that no stale record is used.
const READER_VERSION: &str = "3";

/// Reads just enough of a foreign interpreter to find its twin, which the rest of the reading needs.
pub fn likeness(executable: &Path, target: Target) -> Result<Likeness> {
    let interpreter = Interpreter::open(executable, target)?;
    Ok(Likeness {
        version: interpreter.version,
        hex_version: interpreter.hex_version,
        free_threaded: interpreter.series().free_threaded,
    })
}

/// Reads the distribution whose base interpreter is `executable`.
pub fn distribution(
    executable: &Path,
    target: Target,
    build_python: &BuildPython,
    cache: &Cache,
) -> Result<TargetPython> {
    let key = Key::default()
        .add(READER_VERSION)
        .add(target.to_string())
        .add_path(executable)
        .add_identity(&fs_err::metadata(executable)?)
        .finish();
    let record = cache.directory("probes")?.join(key);
    if let Some(distribution) = cache::read_record::<TargetPython>(&record)
        && distribution.facts.stdlib.is_dir()
    {
        return Ok(distribution);
    }

    let interpreter = Interpreter::open(executable, target)?;
    let distribution = describe(&interpreter, build_python)
        .map_err(|error| cannot_bundle(executable, error, target))?;
    cache::write_record(&record, &distribution)?;
    Ok(distribution)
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
            stdlib: layout.stdlib,
            packages: layout.packages,
            scripts: layout.scripts,
        },
        prefix: layout.prefix,
    })
}
