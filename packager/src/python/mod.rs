//! Finds or fetches the CPython that goes into the bundle.

mod archive;
mod build_python;
mod compilers;
mod download;
mod fallback;
mod probe;
mod standalone;
mod static_library;
#[cfg(test)]
mod tests;
mod unusable;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::build_python::BuildPython;
pub use self::probe::Facts;
pub use self::standalone::preferred_minor;
pub use self::static_library::{Dependency, StaticLibrary};
use self::unusable::Rejected;
pub use self::unusable::Unusable;
use crate::config::python::{self as request, Location, PythonRequest, PythonVersion};
use crate::report::hinted;
use crate::target::Target;
use crate::{Context, env, process};

const LOCATION_HINT: &str =
    "give a version such as `3.13`, an interpreter, a prefix with `bin/python3`, or an archive";

#[derive(Clone, Debug)]
pub struct TargetPython {
    /// The base interpreter's ELF file, behind any link, shim or virtual environment.
    pub executable: PathBuf,
    pub prefix: PathBuf,
    pub version: PythonVersion,
    pub target: Target,
    /// The description that comes with a `full` archive of python-build-standalone.
    pub python_json: Option<PathBuf>,
    pub facts: Facts,
}

/// `flag` is the value of `--python`. It beats `PACKAGER_PYTHON`, which beats `request`.
///
/// Where none of them names a distribution and `work` finds the default [`Unusable`], it is given the next source's.
pub fn with_usable<T>(
    request: &PythonRequest,
    flag: Option<&OsStr>,
    target: Target,
    context: &Context,
    mut work: impl FnMut(&TargetPython, &BuildPython) -> Result<T>,
) -> Result<T> {
    let request = match flag
        .map(OsStr::to_owned)
        .or_else(|| env::PACKAGER_PYTHON.get())
    {
        Some(choice) => request.overridden(&choice)?,
        None => request.clone(),
    };
    let mut rejected = Rejected::default();
    loop {
        let distribution = TargetPython {
            target,
            ..fulfil(&request, &mut rejected, context)?
        };
        context.report.detail(format_args!("Using {distribution}"));
        match work(&distribution, &BuildPython::of(&distribution.facts)) {
            Err(error) if request.location.is_none() && error.is::<Unusable>() => {
                rejected.add(distribution.executable, &error, context);
            }
            result => return result,
        }
    }
}

#[cfg(test)]
pub fn obtain(
    request: &PythonRequest,
    flag: Option<&OsStr>,
    context: &Context,
) -> Result<TargetPython> {
    with_usable(request, flag, Target::HOST, context, |distribution, _| {
        Ok(distribution.clone())
    })
}

#[cfg(test)]
pub fn for_tests(context: &Context) -> (TargetPython, BuildPython) {
    let distribution =
        obtain(&PythonRequest::default(), Some("python3".as_ref()), context).unwrap();
    let build_python = BuildPython::of(&distribution.facts);
    (distribution, build_python)
}

fn fulfil(
    request: &PythonRequest,
    rejected: &mut Rejected,
    context: &Context,
) -> Result<TargetPython> {
    let _phase = context.report.phase("Finding Python");
    let sha256 = request.sha256.as_deref();
    let distribution = match &request.location {
        None => standalone::obtain(
            request,
            env::PACKAGER_PYTHON_MIRROR.text().as_deref(),
            rejected,
            context,
        )?,
        Some(Location::Url(url)) => TargetPython::in_directory(
            &archive::from_url(url, sha256.unwrap_or_default(), context)?,
            context,
        )?,
        Some(Location::Path(path)) => TargetPython::at(path, sha256, context)?,
        Some(Location::Program(name)) => {
            let missing = || {
                hinted(
                    format!(
                        "there is no such file, or program on `PATH`: `{}`",
                        name.display()
                    ),
                    LOCATION_HINT,
                )
            };
            TargetPython::at(&process::find(name).ok_or_else(missing)?, sha256, context)?
        }
    };
    if !request.accepts(distribution.version) {
        let hint = format!("choose another with `{}`", request.option());
        return Err(hinted(
            format!("{distribution} does not fit {request}"),
            hint,
        ));
    }
    Ok(distribution)
}

impl TargetPython {
    fn at(path: &Path, sha256: Option<&str>, context: &Context) -> Result<Self> {
        if !path.is_file() && !path.is_dir() {
            Err(hinted(
                format!("there is no Python at `{}`", path.display()),
                LOCATION_HINT,
            ))
        } else if path.is_file() && archive::is_archive(path) {
            Self::in_directory(&archive::from_file(path, sha256, context)?, context)
        } else if sha256.is_some() {
            Err(hinted(
                format!(
                    "`sha256` is set, but this is no archive: `{}`",
                    path.display()
                ),
                "remove `sha256`",
            ))
        } else if path.is_dir() {
            Self::in_directory(path, context)
        } else {
            Self::of_interpreter(path, context)
        }
    }

    /// `directory` is a prefix, or holds one as an unpacked archive does.
    fn in_directory(directory: &Path, context: &Context) -> Result<Self> {
        let children: Vec<_> = fs_err::read_dir(directory)?
            .flatten()
            .map(|entry| entry.path())
            .take(2)
            .collect();
        let only_child = children.first().filter(|_| children.len() == 1).cloned();
        let prefixes =
            ["", "python/install", "python", "install"].map(|inner| directory.join(inner));
        let versioned = request::SUPPORTED_MINORS
            .rev()
            .map(|minor| format!("bin/python3.{minor}"));
        let names: Vec<_> = ["bin/python3".to_owned(), "bin/python".to_owned()]
            .into_iter()
            .chain(versioned)
            .collect();
        let mut candidates = prefixes
            .iter()
            .chain(&only_child)
            .flat_map(|prefix| names.iter().map(|name| prefix.join(name)));
        let missing = || {
            hinted(
                format!("there is no `bin/python3` in `{}`", directory.display()),
                LOCATION_HINT,
            )
        };
        Self::of_interpreter(
            &candidates.find(|path| path.is_file()).ok_or_else(missing)?,
            context,
        )
    }

    fn of_interpreter(path: &Path, context: &Context) -> Result<Self> {
        let facts = probe::ask(path, &context.cache)?;
        let python_json = facts.prefix.with_file_name("PYTHON.json");
        Ok(Self {
            executable: facts.executable.clone(),
            prefix: facts.prefix.clone(),
            version: PythonVersion::new(facts.version.0, facts.version.1, facts.version.2),
            target: Target::HOST,
            python_json: (facts.prefix.ends_with("install") && python_json.is_file())
                .then_some(python_json),
            facts,
        })
    }

    /// Refuses an output that would replace part of the distribution.
    pub fn check_output(&self, output: &Path) -> Result<()> {
        if output
            .canonicalize()
            .is_ok_and(|path| path == self.executable || path.starts_with(&self.facts.stdlib))
        {
            let cause = format!(
                "the output would overwrite the Python being bundled: `{}`",
                output.display()
            );
            return Err(hinted(cause, "choose another path with `-o`"));
        }
        Ok(())
    }
}

impl std::fmt::Display for TargetPython {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let PythonVersion {
            major,
            minor,
            patch,
        } = self.version;
        write!(
            formatter,
            "CPython {major}.{minor}.{patch} at `{}`",
            self.executable.display()
        )
    }
}
