//! Finds a foreign Python's twin: the same release for this machine, which does the building.

use std::path::PathBuf;

use anyhow::Result;

use super::fallback::NoneFits;
use super::search::Search;
use super::{locate, standalone};
use crate::config::python::{Location, PythonRequest, PythonVersion, RequestedVersion};
use crate::interpreter::{BuildPython, Likeness, Series};
use crate::report::hinted;
use crate::target::Target;
use crate::{Context, env, host, process};

/// The same release from this machine or from the usual sources, or else another of its series.
pub fn find(wanted: Likeness, context: &Context) -> Result<BuildPython> {
    let twin = choose(wanted, installed(wanted.series(), context), |patch| {
        obtain(&request(wanted, patch), context)
    })?;
    let (found, path) = (twin.likeness(), twin.path().display());
    if found == wanted {
        let report = &context.report;
        report.detail(format_args!("Compiling with {found} at `{path}`"));
    } else {
        context.report.note(format_args!(
            "there is no {wanted} for this machine; compiling with {found} at `{path}`"
        ));
    }
    Ok(twin)
}

fn request(wanted: Likeness, patch: Option<u32>) -> PythonRequest {
    let PythonVersion { major, minor, .. } = wanted.version;
    PythonRequest {
        version: Some(RequestedVersion {
            major,
            minor,
            patch,
        }),
        free_threaded: wanted.free_threaded,
        ..PythonRequest::default()
    }
}

/// `obtain` takes the patch release to ask for, if only one will do.
fn choose(
    wanted: Likeness,
    installed: impl Iterator<Item = BuildPython>,
    obtain: impl Fn(Option<u32>) -> Result<Option<BuildPython>>,
) -> Result<BuildPython> {
    let fits = |python: &BuildPython| python.likeness().is_compatible_with(wanted);
    let mut second_best = None;
    for python in installed.filter(fits) {
        if python.likeness() == wanted {
            return Ok(python);
        }
        second_best.get_or_insert(python);
    }
    let same_release = obtain(Some(wanted.version.patch))?.filter(fits);
    match same_release.or(second_best) {
        Some(python) => Ok(python),
        None => obtain(None)?.filter(fits).ok_or_else(|| missing(wanted)),
    }
}

/// The one that `PACKAGER_PYTHON` names, where `--python` has overruled it, and those on `PATH`.
fn installed(series: Series, context: &Context) -> impl Iterator<Item = BuildPython> {
    let mut paths = Vec::from_iter(named_in_environment());
    paths.extend(process::find_all(format!("python{series}")));
    paths.extend(process::find_all(host::PYTHON));
    // Some do not work, such as pyenv's shims for inactive versions.
    let probe = |path: PathBuf| BuildPython::behind(&path, &context.cache).ok();
    paths.into_iter().filter_map(probe)
}

/// It is only a suggestion here, so a value that leads to no interpreter is passed over.
fn named_in_environment() -> Option<PathBuf> {
    let request = PythonRequest::default().overridden(&env::PACKAGER_PYTHON.get()?);
    match request.ok()?.location? {
        Location::Path(path) if path.is_dir() => locate::interpreter_in(&path, Target::HOST).ok(),
        Location::Path(path) => Some(path),
        Location::Program(name) => process::find(name),
        Location::Url(_) => None,
    }
}

fn obtain(request: &PythonRequest, context: &Context) -> Result<Option<BuildPython>> {
    let mut search = Search::new(request, Target::HOST, context);
    search.is_for_twin = true;
    match standalone::obtain(&mut search) {
        Ok(found) => Ok(Some(found.build)),
        Err(error) if error.is::<NoneFits>() => Ok(None),
        Err(error) => Err(error),
    }
}

fn missing(wanted: Likeness) -> anyhow::Error {
    let cause = format!(
        "building for another platform needs {wanted} for this machine too, and none could be had"
    );
    let hint = format!(
        "put `python{}` on `PATH`, set `PACKAGER_PYTHON_MIRROR`, or install micromamba",
        wanted.series()
    );
    hinted(cause, hint)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::interpreter::FINAL_RELEASE;
    use crate::testing::{Tree, assert_fails};

    fn release(minor: u32, patch: u32, level: u32) -> Likeness {
        Likeness {
            version: PythonVersion::new(3, minor, patch),
            hex_version: 3 << 24 | minor << 16 | patch << 8 | level,
            free_threaded: false,
        }
    }

    #[test]
    fn the_same_release_beats_its_series_and_nothing_else_will_do() {
        let tree = Tree::new(&[]);
        let (_, real) = crate::python::for_tests(&tree.context());
        let choose = |wanted, installed: &[Likeness], obtainable: &[Likeness]| {
            let installed = installed.iter().map(|&it| real.posing_as(it));
            let obtain = |patch: Option<u32>| {
                let is_asked_for = |it: &&Likeness| patch.is_none_or(|p| p == it.version.patch);
                let found = obtainable.iter().find(is_asked_for);
                Ok(found.map(|&it| real.posing_as(it)))
            };
            choose(wanted, installed, obtain).map(|python| python.likeness())
        };
        let [wanted, older, newer] = [5, 4, 6].map(|patch| release(14, patch, FINAL_RELEASE));
        assert_eq!(choose(wanted, &[older, wanted], &[]).unwrap(), wanted);
        assert_eq!(choose(wanted, &[older], &[newer, wanted]).unwrap(), wanted);
        assert_eq!(choose(wanted, &[older], &[newer]).unwrap(), older);
        assert_eq!(choose(wanted, &[], &[newer]).unwrap(), newer);

        let free_threaded = Likeness {
            free_threaded: true,
            ..wanted
        };
        let candidate = release(14, 0, 0xc1);
        let unfit = [release(13, 5, FINAL_RELEASE), free_threaded, candidate];
        assert_fails(choose(wanted, &unfit, &unfit), "needs CPython 3.14.5 for");
        assert_fails(choose(candidate, &[wanted], &[]), "put `python3.14` on");
    }
}
