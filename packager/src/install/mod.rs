//! Has uv install an app's requirements into a cached prefix. It gives [`Packages`].

mod archives;
mod attempt;
mod fill;
mod find_uv;
mod local;
mod locked;
mod packages;
mod pip_config;
mod resolve;
mod settings;
#[cfg(test)]
mod tests;
mod uv;
mod uv_config;

use std::path::Path;

use anyhow::Result;

use self::archives::LocalArchives;
use self::local::Watched;
pub use self::packages::Packages;
use self::settings::IndexSettings;
use self::uv::Uv;
use crate::config::App;
use crate::python::{BuildPython, TargetPython};
use crate::snapshot::Key;
use crate::{Context, cache};

/// Beside the prefix: the local wheels and projects that it was installed from, as they were then.
const WATCHED: &str = "watched.json";

/// Returns `None` for an app with no requirements.
pub fn install(
    app: &App,
    distribution: &TargetPython,
    build_python: &BuildPython,
    context: &Context,
) -> Result<Option<Packages>> {
    if app.requirements.is_empty() {
        return Ok(None);
    }
    let _phase = context.report.phase("Installing requirements");
    for warning in &app.requirements.warnings {
        context.report.warn(warning);
    }
    let settings = IndexSettings::discover(app)?;
    let archives = LocalArchives::find(&settings.local_sources, app.requirements.lock.as_ref())?;
    let key = key(app, distribution, build_python, &settings, &archives)?;
    let entry = context.cache.entry("installs", &key)?;
    if let Some(generation) = entry.get(&context.report)?
        && !context.refresh
        && is_current(&generation, app)
    {
        return Ok(Some(Packages::at(&generation, distribution)));
    }
    let generation = entry.replace(|generation| {
        let uv = Uv::new(app, distribution, build_python, &settings, context)?;
        let watched = fill::fill(&uv, &Packages::at(generation, distribution), &archives)?;
        cache::write_json(&generation.join(WATCHED), &watched)
    })?;
    Ok(Some(Packages::at(&generation, distribution)))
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
    key.add_path(build_python.path());
    key.add(distribution.target.to_string());
    key.add(distribution.version.to_string());
    key.add(format!("{:?}", app.glibc));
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
