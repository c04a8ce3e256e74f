//! Has uv install an app's requirements into a cached prefix. It gives [`Packages`].

mod archives;
mod attempt;
mod export;
mod fill;
mod find_uv;
mod foreign;
mod local;
mod locked;
mod own;
mod packages;
mod pip_config;
mod provenance;
mod record;
mod resolve;
mod scripts;
mod settings;
#[cfg(test)]
mod tests;
mod tools;
mod uv;
mod uv_config;

use std::path::Path;

use anyhow::Result;

use self::archives::LocalArchives;
use self::local::Watched;
pub use self::packages::Packages;
#[cfg(feature = "cli")]
pub use self::provenance::PackageOrigin;
pub use self::provenance::{Archive, Provenances, read as read_provenances};
use self::settings::IndexSettings;
use self::uv::Uv;
use crate::config::{App, Installed, Requirements};
use crate::interpreter::{BuildPython, TargetPython};
use crate::report::Report;
use crate::snapshot::Key;
use crate::{Context, cache, host};

/// Beside the prefix: the local wheels and projects that it was installed from, as they were then.
const WATCHED: &str = "watched.json";
/// Raise this whenever an installation needs more beside its prefix, so that none is stale.
const REVISION: &str = "3";

/// Installs the requirements, and completes `app` with what only its tools and its wheel can tell.
/// Returns `None` for an app with no requirements.
pub fn install(
    app: &mut App,
    distribution: &TargetPython,
    build_python: &BuildPython,
    context: &Context,
) -> Result<Option<Packages>> {
    export::add_exported(app, distribution, build_python, context)?;
    tell(&mut app.requirements, &context.report);
    if app.requirements.is_empty() {
        return Ok(None);
    }
    let packages = install_or_reuse(app, distribution, build_python, context)?;
    locked::warn_of_unlocked(&packages, &app.requirements, &context.report);
    if let Some(installed) = own::find(&packages, &app.requirements, distribution.target)? {
        warn_of_unused_file(&installed, &app.requirements, &context.report);
        app.complete(&installed)?;
    }
    tell(&mut app.requirements, &context.report);
    Ok(Some(packages))
}

fn warn_of_unused_file(installed: &Installed, requirements: &Requirements, report: &Report) {
    if let Some(file) = &requirements.unused_file
        && !installed.has_dependencies
        && requirements.files.is_empty()
    {
        report.warn(format_args!(
            "the project declares no dependencies, and `{}` is not used\n\
             hint: if the app needs them, name it with `requirements-file` \
             in `[tool.packager.app]`",
            file.display()
        ));
    }
}

/// Shows each remark once, however many Pythons are tried.
fn tell(requirements: &mut Requirements, report: &Report) {
    for warning in requirements.warnings.drain(..) {
        report.warn(warning);
    }
    for note in requirements.notes.drain(..) {
        report.note(note);
    }
}

fn install_or_reuse(
    app: &App,
    distribution: &TargetPython,
    build_python: &BuildPython,
    context: &Context,
) -> Result<Packages> {
    let _phase = context.report.phase("Installing requirements");
    let settings = IndexSettings::discover(app)?;
    let archives = LocalArchives::find(&settings.local_sources, app.requirements.lock.as_ref())?;
    let key = key(app, distribution, build_python, &settings, &archives)?;
    let entry = context.cache.entry("installs", &key)?;
    if let Some(generation) = entry.get(&context.report)?
        && !context.refresh
        && is_current(&generation, app)
    {
        return Ok(Packages::at(&generation, distribution));
    }
    let generation = entry.replace(|generation| {
        let packages = Packages::at(generation, distribution);
        let mut watched = Vec::new();
        if app.requirements.needs_uv() {
            let uv = Uv::new(app, distribution, build_python, &settings, context)?;
            watched = fill::fill(&uv, &packages, &archives)?;
            if host::INSTALLS_LAUNCHERS {
                scripts::replace_launchers(&packages, build_python.path())?;
            }
        }
        if let Some(record) = &app.requirements.record {
            record::write(record, &packages, build_python.path())?;
        }
        cache::write_json(&generation.join(WATCHED), &watched)
    })?;
    Ok(Packages::at(&generation, distribution))
}

/// Covers all inputs but the contents of local requirements.
/// An edit to those replaces the cache's entry instead of adding one.
fn key(
    app: &App,
    distribution: &TargetPython,
    build_python: &BuildPython,
    settings: &IndexSettings,
    archives: &LocalArchives,
) -> Result<String> {
    let mut key = Key::default();
    key.add(env!("CARGO_PKG_VERSION"));
    key.add(REVISION);
    key.add_path(build_python.path());
    key.add(distribution.target.to_string());
    key.add(distribution.version.to_string());
    key.add(format!("{:?}", app.glibc_for_wheels()));
    for text in app.requirements.declarations()? {
        key.add(text);
    }
    settings.add_to(&mut key);
    archives.add_to(&mut key)?;
    Ok(key.finish())
}

/// Whether the local requirements are still as they were installed.
fn is_current(generation: &Path, app: &App) -> bool {
    match cache::read_json::<Vec<Watched>>(&generation.join(WATCHED)) {
        Some(watched) => watched.iter().all(|local| local.is_unchanged(app)),
        None => false,
    }
}
