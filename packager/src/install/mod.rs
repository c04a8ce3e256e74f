//! Installs an app's requirements into a cached prefix.

mod archives;
mod local;
mod pip_config;
mod resolve;
mod settings;
#[cfg(test)]
mod tests;
mod uv;
mod uv_config;

use std::path::{Path, PathBuf};

use anyhow::Result;

use self::archives::LocalArchives;
use self::local::Watched;
use self::settings::IndexSettings;
use self::uv::{Export, Uv};
use crate::config::{App, Lock, project_name};
use crate::python::{BuildPython, TargetPython};
use crate::report::{Report, hinted};
use crate::snapshot::Key;
use crate::{Context, cache, process};

const PREFIX: &str = "prefix";
/// Beside the prefix: the local wheels and projects that it was installed from, as they were then.
const WATCHED: &str = "watched.json";

#[derive(Debug)]
pub struct Packages {
    pub prefix: PathBuf,
    pub site_packages: PathBuf,
    pub scripts: PathBuf,
}

impl Packages {
    fn at(generation: &Path, distribution: &TargetPython) -> Self {
        let prefix = generation.join(PREFIX);
        let crate::config::python::PythonVersion { major, minor, .. } = distribution.version;
        Self {
            site_packages: prefix.join(format!("lib/python{major}.{minor}/site-packages")),
            scripts: prefix.join("bin"),
            prefix,
        }
    }
}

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
    let entry = context
        .cache
        .entry("installs", &key(app, distribution, &settings, &archives)?)?;
    let is_current = |generation: &PathBuf| {
        cache::read_json::<Vec<Watched>>(&generation.join(WATCHED))
            .is_some_and(|all| all.iter().all(|it| it.is_unchanged(app)))
    };
    let generation = match entry
        .get(&context.report)?
        .filter(|generation| !context.refresh && is_current(generation))
    {
        Some(generation) => generation,
        None => entry.replace(|generation| {
            let uv = Uv::new(app, distribution, build_python, &settings, context)?;
            let watched = fill(
                app,
                &uv,
                &Packages::at(generation, distribution),
                &archives,
                &context.report,
            )?;
            cache::write_json(&generation.join(WATCHED), &watched)
        })?,
    };
    Ok(Some(Packages::at(&generation, distribution)))
}

/// Covers all inputs but the contents of local requirements. An edit to those replaces the entry instead of adding one.
fn key(
    app: &App,
    distribution: &TargetPython,
    settings: &IndexSettings,
    archives: &LocalArchives,
) -> Result<String> {
    let mut key = Key::default();
    key.add(env!("CARGO_PKG_VERSION"))
        .add_path(&distribution.executable);
    key.add(format!("{:?}", (distribution.version, app.glibc)));
    for text in app.requirements.declarations()? {
        key.add(text);
    }
    settings.add_to(&mut key);
    archives.add_to(&mut key)?;
    Ok(key.finish())
}

fn fill(
    app: &App,
    uv: &Uv,
    installation: &Packages,
    archives: &LocalArchives,
    report: &Report,
) -> Result<Vec<Watched>> {
    // Taken first, so that an edit made while uv runs is noticed by the next build.
    let named = &app.requirements.local_paths;
    let mut watched = named
        .iter()
        .map(|path| Watched::take(path, app))
        .collect::<Result<Vec<_>>>()?;

    let mut rebuild: Vec<_> = named.iter().filter_map(|path| project_name(path)).collect();
    let attempt = |rebuild: &[String]| {
        let outcome = run_installs(app, uv, installation, rebuild, archives, report);
        let installed = local::installed(&installation.site_packages);
        for path in named
            .iter()
            .chain(installed.iter().map(|package| &package.path))
        {
            local::remove_build_litter(path, uv.scratch());
        }
        outcome.map(|log| (log, installed))
    };
    let (log, installed) = attempt(&rebuild)?;

    // uv reuses its wheel of a directory until the metadata changes, whatever happens to the code. Some directories
    // are known only now, having been named by a lock file or by another project.
    let reused = installed
        .iter()
        .filter(|it| it.path.is_dir() && !log.contains(&format!("Built {} @", it.name)));
    let reused: Vec<_> = reused
        .map(|it| it.name.clone())
        .filter(|name| !rebuild.contains(name))
        .collect();
    if !reused.is_empty() {
        rebuild.extend(reused);
        fs_err::remove_dir_all(&installation.prefix)?;
        attempt(&rebuild)?;
    }
    for package in installed {
        if package.is_editable {
            let cause = format!(
                "uv installed `{}` as editable, which cannot be bundled",
                package.name
            );
            return Err(hinted(
                cause,
                format!("use uv {} or later", uv::PINNED_VERSION),
            ));
        }
        if !named.contains(&package.path) {
            watched.push(Watched::take(&package.path, app)?);
        }
    }
    fs_err::create_dir_all(&installation.site_packages)?;
    fs_err::create_dir_all(&installation.scripts)?;
    let _ = fs_err::remove_file(installation.prefix.join(".lock"));
    Ok(watched)
}

/// Returns what uv printed.
fn run_installs(
    app: &App,
    uv: &Uv,
    installation: &Packages,
    rebuild: &[String],
    archives: &LocalArchives,
    report: &Report,
) -> Result<String> {
    let requirements = &app.requirements;
    let unpack_again = archives.projects_with_wheels();
    let install = || {
        let mut command = uv.pip_install(&installation.prefix);
        command.args(
            rebuild
                .iter()
                .chain(&unpack_again)
                .flat_map(|name| ["--reinstall-package", name]),
        );
        command
    };
    match &requirements.lock {
        Some(Lock::Uv(lock)) if uv.disagrees_on_python(lock) => {
            let log = uv.run(install().arg("-r").arg(uv.export(Export::TrustLock)?))?;
            check_lock_is_current(app, uv, lock, installation).map(|()| log)
        }
        Some(Lock::Uv(_)) => uv.run(install().arg("-r").arg(uv.export(Export::CheckLock)?)),
        Some(Lock::Standard(lock)) => {
            let mut log = uv.run(install().arg("-r").arg(lock))?;
            check_lock_is_current(app, uv, lock, installation)?;
            let is_installed = |path: &PathBuf| {
                local::installed(&installation.site_packages)
                    .iter()
                    .any(|it| it.path == *path)
            };
            if requirements
                .package
                .as_ref()
                .is_some_and(|path| !is_installed(path))
            {
                log += &uv.run(install().arg("--no-deps").args(requirements.package_url()))?;
            }
            Ok(log)
        }
        // `uv pip` would ignore the script's `[tool.uv]`.
        None if requirements.is_script_with_uv_settings() => {
            uv.run(install().arg("-r").arg(uv.export(Export::Resolve)?))
        }
        None => resolve::install(app, uv, &install, rebuild, report),
    }
}

/// For a lock that uv cannot check, such as a `pylock.toml`: it is stale if it leaves a dependency unmet.
fn check_lock_is_current(app: &App, uv: &Uv, lock: &Path, installation: &Packages) -> Result<()> {
    let Some(manifest) = &app.requirements.manifest else {
        return Ok(());
    };
    let mut command = uv.pip_install(&installation.prefix);
    let finished = process::run(
        command
            .args(["--dry-run", "--no-index", "--no-sources", "-r"])
            .arg(manifest),
    )?;
    if finished.succeeded && !finished.stderr.contains("Would install") {
        return Ok(());
    }
    let cause = format!(
        "the lock file does not satisfy the dependencies: `{}`{}",
        lock.display(),
        process::quote(&finished.stderr)
    );
    Err(hinted(cause, "write it again with the tool that made it"))
}
