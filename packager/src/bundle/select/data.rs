//! The data that standard modules read: certificates, terminals, time zones, Tcl's scripts, pip's
//! wheel and the C headers.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};

use super::headers;
use crate::bundle::file::Origin;
use crate::bundle::intake::{Listing, Relocation, Walk, is_shared_prefix};
use crate::bundle::job::Job;
use crate::bundle::layout::{absolute, directory_of};
use crate::bundle::tree::Tree;
use crate::config::Stdlib;
use crate::host;
use crate::interpreter::Part;

/// Examples, other copies of the time zones, the build machine's own zone, and OpenSSL's scripts.
const UNWANTED: [&str; 5] = ["demos", "posix", "right", "localtime", "misc"];

pub struct Data {
    pub listing: Listing,
    pub host_paths: HostPaths,
}

/// The absolute paths that are compiled into libraries, and what the runtime is to do about them.
#[derive(Default)]
pub struct HostPaths {
    /// Where OpenSSL looks for certificate authorities.
    pub ca_file: Option<Vec<u8>>,
    /// Served from the bundle whatever the host has.
    pub overlays: Vec<StandIn>,
    /// Served from the bundle if the host has no such directory.
    pub fallbacks: Vec<StandIn>,
}

/// A directory outside the distribution, and its copy in the bundle.
pub struct StandIn {
    pub host: PathBuf,
    pub path: BundlePathBuf,
}

/// The data of the modules for which `is_kept` holds. What `tree` has already is not listed again.
pub fn list(job: &Job, tree: &Tree, is_kept: &dyn Fn(&str) -> bool) -> Result<Data> {
    let relocation = Relocation::of(job);
    let host_paths = host_paths(job, &relocation, is_kept)?;
    let walk = Walk {
        origin: Origin::Distribution,
        is_skipped: &|path, _| UNWANTED.iter().any(|name| path.ends_with(name)),
        job,
    };
    let mut listing = Listing::default();
    for path in in_prefix(job, &relocation, is_kept)? {
        let directory = job.distribution.prefix.join(host::path_of(&path));
        if directory.is_dir() {
            listing.merge(walk.list(&directory, &path)?);
        }
    }
    for Part {
        source,
        path,
        module,
    } in &job.distribution.facts.parts
    {
        if module.as_deref().is_some_and(is_kept) {
            listing.merge(walk.list_any(source, BundlePath::new(path))?);
        }
    }
    for StandIn { host, path } in host_paths.fallbacks.iter().chain(&host_paths.overlays) {
        if !tree.is_directory(path) && !listing.is_directory(path) {
            listing.merge(walk.list(host, path)?);
        }
    }
    if job.app.stdlib == Stdlib::Full {
        listing.merge(headers::list(job)?);
    }
    Ok(Data {
        listing,
        host_paths,
    })
}

/// The directories that the distribution may have for these modules, relative to its prefix.
fn in_prefix(
    job: &Job,
    relocation: &Relocation,
    is_kept: &dyn Fn(&str) -> bool,
) -> Result<Vec<BundlePathBuf>> {
    let prefix = &job.distribution.prefix;
    let mut directories = Vec::new();
    if is_shared_prefix(prefix) {
        return Ok(directories);
    }
    if let Some(ca_file) = ca_file(job, is_kept) {
        if let Some(inside) = relocation.bundle_path(ca_file) {
            directories.push(directory_of(&inside).to_owned());
        }
        directories.push("lib/ossl-modules".into());
    }
    // python-build-standalone's ncurses looks only in the host's directories.
    if !job.distribution.facts.is_standalone && (is_kept("_curses") || is_kept("readline")) {
        directories.push("share/terminfo".into());
    }
    if is_kept("zoneinfo") {
        directories.push("share/zoneinfo".into());
    }
    if is_kept("_tkinter") {
        for name in tcl_names(&prefix.join("lib"))? {
            directories.push(BundlePath::new("lib").join(name));
        }
    }
    Ok(directories)
}

fn host_paths(
    job: &Job,
    relocation: &Relocation,
    is_kept: &dyn Fn(&str) -> bool,
) -> Result<HostPaths> {
    let facts = &job.distribution.facts;
    let mut paths = HostPaths::default();
    if let Some(ca_file) = ca_file(job, is_kept) {
        paths.ca_file = Some(match relocation.bundle_path(ca_file) {
            Some(inside) => absolute(&inside),
            None => host::bytes_of(ca_file).to_vec(),
        });
    }
    if is_kept("ensurepip")
        && let Some(wheels) = &facts.wheels
    {
        paths.fallbacks.extend(stand_in(wheels, relocation));
    }
    // The build machine's data would not suit a foreign target's libraries.
    if !job.distribution.target.is_build_machine() {
        return Ok(paths);
    }
    if is_kept("zoneinfo")
        && let Some(time_zones) = &facts.time_zones
    {
        paths.fallbacks.extend(stand_in(time_zones, relocation));
    }
    // Tcl's scripts must be of the very version of the bundled library, so they hide the host's.
    if is_kept("_tkinter")
        && let Some(directory) = facts.tcl_library.as_deref().and_then(Path::parent)
    {
        for name in tcl_names(directory)? {
            let scripts = directory.join(name);
            paths.overlays.extend(stand_in(&scripts, relocation));
        }
    }
    Ok(paths)
}

fn ca_file<'a>(job: &Job<'a>, is_kept: &dyn Fn(&str) -> bool) -> Option<&'a Path> {
    if is_kept("_ssl") || is_kept("_hashlib") {
        job.distribution.facts.ca_file.as_deref()
    } else {
        None
    }
}

/// `None` if there is no such directory, or if relocation makes its path lead into the bundle.
fn stand_in(host: &Path, relocation: &Relocation) -> Option<StandIn> {
    if relocation.bundle_path(host).is_some() || !host.is_dir() {
        return None;
    }
    Some(StandIn {
        host: host.to_owned(),
        path: BundlePath::new("share").join(host.file_name()?.as_encoded_bytes()),
    })
}

/// The names such as `tcl8.6` and `tk8.6` in a directory, sorted.
fn tcl_names(directory: &Path) -> Result<Vec<String>> {
    let entries = match fs_err::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut names = Vec::new();
    for entry in entries {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if let Some(version) = name.strip_prefix("tcl").or(name.strip_prefix("tk"))
            && version.starts_with(|first: char| first.is_ascii_digit())
        {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}
