//! The app's own directories and its script.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use pyembed_format::{Bundle, BundlePath, BundlePathBuf};

use crate::bundle::blob::map_file;
use crate::bundle::draft::PARTIAL_PREFIX;
use crate::bundle::file::Origin;
use crate::bundle::intake::{Listed, Listing, Walk};
use crate::bundle::job::Job;
use crate::bundle::layout::app_directory;
use crate::config::{App, Start};
use crate::path_bytes;
use crate::sources::Selection;

pub struct Sources {
    pub listing: Listing,
    pub directories: Vec<BundlePathBuf>,
    pub script: Option<BundlePathBuf>,
}

pub fn list(job: &Job) -> Result<Sources> {
    let places = Places::of(job.app);
    let outputs = Outputs::of(job.app);
    let selection = Selection::new(job.app);

    let mut listing = Listing::default();
    let mut directories = Vec::new();
    for source in &places.sources {
        let destination = places
            .in_bundle(source)
            .unwrap_or_else(|| app_directory().to_owned());
        listing.merge(list_one(job, source, &destination, &selection, &outputs)?);
        if !directories.contains(&destination) {
            directories.push(destination);
        }
    }
    selection.report(job.report);

    // A directory that was searched in vain for `include` stays left out. One that only ever held
    // our output must not make the second build differ from the first.
    let passages = selection.passages();
    let passages = passages.iter().map(PathBuf::as_path);
    for directory in passages.chain(outputs.directories()) {
        if let Some(path) = places.in_bundle(directory)
            && !directories.contains(&path)
            && listing.below(&path).next().is_none()
        {
            listing.remove(&path);
        }
    }

    let mut script = None;
    if let Start::Script(source) = &job.app.start {
        let path = places.of_script(source);
        let path = listing.canonical(&path).unwrap_or(path);
        if listing.file(&path).is_none() {
            listing.add_file(path.clone(), Listed::on_disk(source, Origin::App));
        }
        script = Some(path);
    }
    Ok(Sources {
        listing,
        directories,
        script,
    })
}

fn list_one(
    job: &Job,
    source: &Path,
    destination: &BundlePath,
    selection: &Selection,
    outputs: &Outputs,
) -> Result<Listing> {
    let is_skipped = |path: &Path, is_directory: bool| {
        let is_output = !is_directory && outputs.includes(path);
        is_output || !selection.keeps(path, is_directory, source)
    };
    let walk = Walk {
        origin: Origin::App,
        is_skipped: &is_skipped,
        report: job.report,
    };
    let listing = walk.list(source, destination)?;
    let files = listing
        .below(destination)
        .filter_map(|path| listing.file(path)?.disk_path());
    selection.review(files.collect(), source);
    Ok(listing)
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
            Ok(rest) => Some(top.join(path_bytes::of(rest))),
            Err(_outside) => None,
        }
    }

    /// A script from outside the base and the sources goes into `app` by itself.
    fn of_script(&self, script: &Path) -> BundlePathBuf {
        self.in_bundle(&without_dots(script)).unwrap_or_else(|| {
            let name = BundlePath::new(path_bytes::of(script)).name();
            app_directory().join(name)
        })
    }
}

/// Where builds of this app write, which may be among its sources.
struct Outputs {
    default: PathBuf,
    chosen: PathBuf,
}

impl Outputs {
    fn of(app: &App) -> Self {
        let default = without_dots(&app.default_output());
        Self {
            chosen: without_dots(app.output.as_ref().unwrap_or(&default)),
            default,
        }
    }

    /// Every directory above an output, from the inside out.
    fn directories(&self) -> impl Iterator<Item = &Path> {
        let above_default = self.default.ancestors().skip(1);
        above_default.chain(self.chosen.ancestors().skip(1))
    }

    /// Whether a file is the output of this build or of an earlier one.
    fn includes(&self, file: &Path) -> bool {
        let name = BundlePath::new(path_bytes::of(file)).name();
        if file == self.chosen || name.starts_with(PARTIAL_PREFIX.as_bytes()) {
            return true;
        }
        let directory = file.parent();
        let is_beside = directory == self.default.parent() || directory == self.chosen.parent();
        is_beside && is_bundled_executable(file)
    }
}

fn is_bundled_executable(path: &Path) -> bool {
    // Opening a pipe would block.
    if !path.is_file() {
        return false;
    }
    // A file that cannot be read is listed like any other, and reading it reports the error.
    let Ok(contents) = map_file(path) else {
        return false;
    };
    crate::platform::is_executable(&contents) && Bundle::find(&contents).is_ok()
}

/// Resolves `.` and `..` in an absolute path, without following links.
fn without_dots(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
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
