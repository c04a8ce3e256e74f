//! Turns a URL, an archive, a prefix or an interpreter into the two Pythons of a build.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{archive, read, twin};
use crate::config::python::Location;
use crate::host;
use crate::interpreter::{BuildPython, LOCATION_HINT, Refusal, TargetPython, cannot_bundle};
use crate::report::hinted;
use crate::target::Target;
use crate::{Context, platform, process, sniff};

/// Where the prefix lies in a directory: it is one, or an unpacked python-build-standalone.
const INNER_PREFIXES: [&str; 4] = ["", "python/install", "python", "install"];

/// The Python to bundle, and one of the same release to build with.
#[derive(Debug)]
pub struct Pythons {
    pub bundled: TargetPython,
    pub build: BuildPython,
}

impl Pythons {
    /// `sha256` is the hash of the archive at `location`.
    pub fn at(
        location: &Location,
        sha256: Option<&str>,
        target: Target,
        context: &Context,
    ) -> Result<Self> {
        let path = match location {
            Location::Url(url) => {
                // A URL with no hash is refused earlier, and no archive would match an empty one.
                let unpacked = archive::from_url(url, sha256.unwrap_or_default(), context)?;
                return Self::in_directory(&unpacked, target, context);
            }
            Location::Path(path) => path.clone(),
            Location::Program(name) => process::find(name).ok_or_else(|| {
                let name = name.display();
                let cause = format!("there is no such file, or program on `PATH`: `{name}`");
                hinted(cause, LOCATION_HINT)
            })?,
        };

        if !path.is_file() && !path.is_dir() {
            let cause = format!("there is no Python at `{}`", path.display());
            return Err(hinted(cause, LOCATION_HINT));
        }
        if path.is_file() && archive::is_archive(&path)? {
            let unpacked = archive::from_file(&path, sha256, context)?;
            return Self::in_directory(&unpacked, target, context);
        }
        if sha256.is_some() {
            let cause = format!(
                "`sha256` is set, but this is no archive: `{}`",
                path.display()
            );
            return Err(hinted(cause, "remove `sha256`"));
        }
        if path.is_dir() {
            Self::in_directory(&path, target, context)
        } else {
            Self::of_interpreter(&path, target, context)
        }
    }

    /// `directory` is a prefix, or holds one as an unpacked archive does.
    pub fn in_directory(directory: &Path, target: Target, context: &Context) -> Result<Self> {
        Self::of_interpreter(&interpreter_in(directory, target)?, target, context)
    }

    /// For the build machine, one installation has both roles.
    pub fn of_interpreter(path: &Path, target: Target, context: &Context) -> Result<Self> {
        if !target.is_build_machine() {
            return Self::of_foreign(path, target, context);
        }
        let build = BuildPython::behind(path, &context.cache)?;
        let bundled = read::distribution(build.path(), target, &build, &context.cache)?;
        Ok(Self { bundled, build })
    }

    /// It cannot be asked for its base interpreter, so only links are followed.
    fn of_foreign(path: &Path, target: Target, context: &Context) -> Result<Self> {
        let executable = host::real_path(path)?;
        let head = sniff::head(&executable)?;
        if let Some(refusal) = Refusal::by_header(&head, target) {
            return Err(refusal.error(path, target));
        }
        if Target::of_program(&head).is_none() {
            let reason = format!("it is not a program for {}", target.description());
            return Err(cannot_bundle(path, reason, target));
        }
        let build = twin::find(platform::of(target).likeness(&executable)?, context)?;
        let bundled = read::distribution(&executable, target, &build, &context.cache)?;
        Ok(Self { bundled, build })
    }
}

pub fn interpreter_in(directory: &Path, target: Target) -> Result<PathBuf> {
    let mut prefixes = INNER_PREFIXES.map(|inner| directory.join(inner)).to_vec();
    prefixes.extend(only_child(directory)?);
    // One for another system is found too, so that it is refused for what it is.
    for target in [target].into_iter().chain(Target::ALL) {
        let names = platform::of(target).interpreter_paths();
        for prefix in &prefixes {
            let mut candidates = names.iter().map(|name| prefix.join(name));
            if let Some(found) = candidates.find(|path| path.is_file()) {
                return Ok(found);
            }
        }
    }
    let usual = &platform::of(target).interpreter_paths()[0];
    let cause = format!("there is no `{usual}` in `{}`", directory.display());
    Err(hinted(cause, LOCATION_HINT))
}

fn only_child(directory: &Path) -> Result<Option<PathBuf>> {
    let mut children = fs_err::read_dir(directory)?;
    match (children.next(), children.next()) {
        (Some(child), None) => Ok(Some(child?.path())),
        _ => Ok(None),
    }
}
