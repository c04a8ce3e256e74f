//! The app's own directories and its script.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::BundlePathBuf;

use super::neighbours::{self, Scan};
use super::own_files::{OwnFiles, without_dots};
use crate::bundle::file::Origin;
use crate::bundle::intake::{Listed, Listing};
use crate::bundle::job::Job;
use crate::bundle::layout::app_directory;
use crate::config::{App, Start};
use crate::host;

pub struct Sources {
    pub listing: Listing,
    pub directories: Vec<BundlePathBuf>,
    pub script: Option<BundlePathBuf>,
    pub neighbours: Vec<PathBuf>,
}

/// `installed` has the standard library and the packages.
pub fn list(job: &Job, installed: &Listing, scan: Scan) -> Result<Sources> {
    let places = Places::of(job.app);
    let own = OwnFiles::of(job);

    let mut listing = Listing::default();
    let mut directories = Vec::new();
    for source in &places.sources {
        let destination = places
            .in_bundle(source)
            .unwrap_or_else(|| app_directory().to_owned());
        listing.merge(own.list(source, &destination, source)?);
        if !directories.contains(&destination) {
            directories.push(destination);
        }
    }

    let mut script = None;
    let mut neighbours = Vec::new();
    if let Start::Script(source) = &job.app.start {
        let path = places.of_script(source);
        let path = listing.canonical(&path).unwrap_or(path);
        if job.app.sources.is_empty() {
            let found = neighbours::find(job, &own, source, &path, installed, scan)?;
            listing.merge(found.listing);
            neighbours = found.taken;
        } else if listing.file(&path).is_none() {
            listing.add_file(path.clone(), Listed::on_disk(source, Origin::App));
        }
        report_unused_requirements(job, source);
        script = Some(path);
    }
    own.report();

    for directory in own.incidental_directories() {
        if let Some(path) = places.in_bundle(&directory)
            && !directories.contains(&path)
            && listing.below(&path).next().is_none()
        {
            listing.remove(&path);
        }
    }
    Ok(Sources {
        listing,
        directories,
        script,
        neighbours,
    })
}

/// Other tools take a script's packages from the environment, which that file has often filled.
fn report_unused_requirements(job: &Job, script: &Path) {
    let app = job.app;
    let file = script.with_file_name("requirements.txt");
    // An input that cannot be opened any more is not this file, which can.
    let is_it = |input| same_file::is_same_file(input, &file).unwrap_or(false);
    if !file.is_file() || app.input_files.iter().any(is_it) {
        return;
    }
    let shown = file.strip_prefix(&app.base).unwrap_or(&file).display();
    let input = app.input_files.first();
    let is_lone_script = input.is_some_and(|input| input == script);
    let table = if is_lone_script {
        "`[tool.packager.app]` in the script's metadata, or run `packager init`"
    } else if input.is_some_and(|input| input.ends_with("pyproject.toml")) {
        "`[tool.packager.app]`"
    } else {
        "`[app]`"
    };
    let message = format!(
        "the requirements file beside the script is not used: `{shown}`\n\
         hint: to install it, set `requirements-file = \"{shown}\"` under {table}"
    );
    if app.requirements.is_empty() {
        job.report.warn(message);
    } else if is_lone_script {
        job.report.note(message);
    }
}

/// Says where the app's files go in the bundle.
struct Places {
    base: PathBuf,
    sources: Vec<PathBuf>,
}

impl Places {
    fn of(app: &App) -> Self {
        Self {
            base: without_dots(&app.base),
            sources: app.sources.iter().map(|it| without_dots(it)).collect(),
        }
    }

    /// What is under the base goes under `app`. The Nth source, if outside it, becomes `app-N`.
    fn in_bundle(&self, path: &Path) -> Option<BundlePathBuf> {
        let outermost = (1..)
            .zip(&self.sources)
            .filter(|(_, source)| path.starts_with(source) && !source.starts_with(&self.base))
            .min_by_key(|(_, source)| source.as_os_str().len());
        let (top, directory) = match outermost {
            Some((number, source)) => (BundlePathBuf::from(&format!("app-{number}")), source),
            None => (app_directory().to_owned(), &self.base),
        };
        match path.strip_prefix(directory) {
            Ok(rest) => Some(top.join(host::bytes_of(rest))),
            Err(_outside) => None,
        }
    }

    /// A script from outside the base and the sources goes into `app` by itself.
    fn of_script(&self, script: &Path) -> BundlePathBuf {
        self.in_bundle(&without_dots(script)).unwrap_or_else(|| {
            let name = script.file_name().unwrap_or_default().as_encoded_bytes();
            app_directory().join(name)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_between_sources_still_hold_in_the_bundle() {
        let sources = ["/srv/app/src", "/srv/shared/inner", "/srv/app/../shared"];
        let places = Places {
            base: "/srv/app".into(),
            sources: sources.map(|it| without_dots(Path::new(it))).into(),
        };
        let place = |path| places.in_bundle(Path::new(path));
        assert_eq!(place("/srv/app/src/a.py"), Some("app/src/a.py".into()));
        assert_eq!(place("/srv/shared/inner"), Some("app-3/inner".into()));
        assert_eq!(place("/elsewhere/a.py"), None);
        let script = places.of_script(Path::new("/elsewhere/a.py"));
        assert_eq!(script, "app/a.py".into());
    }
}
