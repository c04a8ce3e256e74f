//! Obtains the CPython that goes into the bundle, and an interpreter to build with.

mod archive;
mod download;
#[cfg(test)]
mod facts_tests;
mod fallback;
mod locate;
mod pins;
mod read;
mod search;
mod shared_library;
mod standalone;
mod static_library;
#[cfg(test)]
mod tests;
mod twin;

use std::ffi::OsStr;

use anyhow::Result;

pub use self::archive::hash as sha256_of;
pub use self::download::{Unreachable, fetch as download, mirror, without_secrets};
use self::locate::Pythons;
use self::search::Search;
#[cfg(feature = "cli")]
pub use self::standalone::preferred_minor;
pub use self::static_library::{Dependency, StaticLibrary};
use crate::config::python::PythonRequest;
use crate::interpreter::{BuildPython, TargetPython, Unusable};
use crate::report::hinted;
use crate::target::Target;
use crate::{Context, env};

/// Calls `work` with the Python that the user asks for.
///
/// `flag` is the value of `--python`. It beats `PACKAGER_PYTHON`, which beats `request`. Where none
/// of them names a distribution and `work` finds the default [`Unusable`], it is called again with
/// the next source's.
pub fn with_usable<T>(
    request: &PythonRequest,
    flag: Option<&OsStr>,
    target: Target,
    context: &Context,
    mut work: impl FnMut(&TargetPython, &BuildPython) -> Result<T>,
) -> Result<T> {
    let from_environment = env::PACKAGER_PYTHON.get();
    let request = match flag.or(from_environment.as_deref()) {
        Some(choice) => request.overridden(choice)?,
        None => request.clone(),
    };
    if request.free_threaded && !target.has_free_threading() {
        return Err(hinted(
            format!(
                "free-threaded CPython cannot be bundled for {}",
                target.description()
            ),
            "ask for a version with the GIL",
        ));
    }
    let mut search = Search::new(&request, target, context);
    loop {
        let Pythons { bundled, build } = find(&mut search)?;
        context.report.detail(format_args!("Using {bundled}"));
        match work(&bundled, &build) {
            Err(error) if request.location.is_none() && error.is::<Unusable>() => {
                search.reject(bundled.executable, &error);
            }
            result => return result,
        }
    }
}

fn find(search: &mut Search) -> Result<Pythons> {
    let request = search.request;
    let _phase = search.context.report.phase("Finding Python");
    let found = match &request.location {
        Some(location) => {
            let sha256 = request.sha256.as_deref();
            Pythons::at(location, sha256, search.target, search.context)?
        }
        None => standalone::obtain(search)?,
    };
    let lacks_threading = request.free_threaded && !found.bundled.free_threaded;
    if lacks_threading || !request.accepts(found.bundled.version) {
        return Err(hinted(
            format!("{} does not fit {request}", found.bundled),
            format!("choose another with `{}`", request.option()),
        ));
    }
    Ok(found)
}

/// The `python3` on `PATH`, in both roles.
#[cfg(test)]
pub fn for_tests(context: &Context) -> (TargetPython, BuildPython) {
    let location = crate::config::python::Location::Program("python3".into());
    let found = Pythons::at(&location, None, Target::HOST, context).unwrap();
    (found.bundled, found.build)
}
