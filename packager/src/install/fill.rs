//! Fills a new prefix, making sure that local projects go in as they are now.

use anyhow::Result;

use super::archives::LocalArchives;
use super::attempt::Attempt;
use super::find_uv::PINNED_VERSION;
use super::local::{self, LocalPackage, Watched};
use super::packages::Packages;
use super::resolve::Part;
use super::uv::{Export, Uv};
use super::{foreign, locked, provenance, resolve};
use crate::config::{Lock, project_name};
use crate::report::hinted;

struct Outcome {
    log: String,
    installed: Vec<LocalPackage>,
}

/// Returns the local requirements, for the next build to check for edits.
pub fn fill(uv: &Uv, packages: &Packages, archives: &LocalArchives) -> Result<Vec<Watched>> {
    let named = &uv.app.requirements.local_paths;
    uv.write_stand_in()?;
    // Taken first, so that an edit made while uv runs is noticed by the next build.
    let mut watched = Vec::new();
    for path in named {
        watched.push(Watched::take(path, uv.app)?);
    }

    let mut attempt = Attempt {
        uv,
        packages,
        rebuild: named.iter().filter_map(|path| project_name(path)).collect(),
        unpack_again: archives.projects_with_wheels(),
    };
    let outcome = run(&attempt)?;
    // uv reuses its wheel of a directory until the metadata changes, whatever happens to the code.
    // Some directories are known only now, having been named by a lock file or by another project.
    let known = attempt.rebuild.len();
    attempt.rebuild.extend(outcome.reused_projects());
    if attempt.rebuild.len() > known {
        fs_err::remove_dir_all(&packages.prefix)?;
        run(&attempt)?;
    }

    for package in outcome.installed {
        if package.is_editable {
            let name = package.name;
            return Err(hinted(
                format!("uv installed `{name}` as editable, which cannot be bundled"),
                format!("use uv {PINNED_VERSION} or later"),
            ));
        }
        if !named.contains(&package.path) {
            watched.push(Watched::take(&package.path, uv.app)?);
        }
    }
    provenance::record(packages, None)?;
    foreign::check_installed(packages, uv.app, uv.distribution.target)?;
    tidy(packages)?;
    Ok(watched)
}

impl Outcome {
    /// The projects in local directories that uv installed without building them.
    fn reused_projects(&self) -> Vec<String> {
        let mut names = Vec::new();
        for package in &self.installed {
            let was_built = self.log.contains(&format!("Built {} @", package.name));
            if package.path.is_dir() && !was_built {
                names.push(package.name.clone());
            }
        }
        names
    }
}

/// Installs, and cleans up the local projects whether or not that worked.
fn run(attempt: &Attempt) -> Result<Outcome> {
    let uv = attempt.uv;
    let log = install(attempt);
    attempt.name_real_project()?;
    let installed = local::installed(&attempt.packages.site_packages)?;
    let mut projects = Vec::from_iter(&uv.app.requirements.local_paths);
    projects.extend(installed.iter().map(|package| &package.path));
    for project in projects {
        local::remove_build_litter(project, uv.scratch());
    }
    Ok(Outcome {
        log: log?,
        installed,
    })
}

/// Returns uv's log.
fn install(attempt: &Attempt) -> Result<String> {
    let requirements = &attempt.uv.app.requirements;
    match &requirements.lock {
        Some(Lock::Uv(lock)) => locked::install_uv_lock(attempt, lock),
        Some(Lock::Standard(lock)) => locked::install_standard_lock(attempt, lock),
        Some(Lock::Exported(lock)) => locked::install_exported_lock(attempt, lock),
        // `uv pip` would ignore the script's `[tool.uv]`.
        None if requirements.is_script_with_uv_settings() => {
            attempt.install_lock(&attempt.uv.export(Export::Resolve)?)
        }
        None => resolve::install(attempt, Part::All),
    }
}

/// Gives the prefix the same shape, whatever uv had to install.
fn tidy(packages: &Packages) -> Result<()> {
    fs_err::create_dir_all(&packages.site_packages)?;
    fs_err::create_dir_all(&packages.scripts)?;
    let uvs_lock = packages.prefix.join(".lock");
    if uvs_lock.exists() {
        fs_err::remove_file(uvs_lock)?;
    }
    Ok(())
}
