//! The standard library, without what no app needs.

use std::path::Path;

use anyhow::Result;
use pyembed_format::BundlePath;

use crate::bundle::file::Origin;
use crate::bundle::intake::{Listing, Walk};
use crate::bundle::job::Job;

/// What is installed into a standard library, or configures the host's, without being part of it.
const NOT_STANDARD: [&str; 4] = [
    "site-packages",
    "dist-packages",
    "sitecustomize.py",
    "EXTERNALLY-MANAGED",
];
/// Only of use to compilers and maintainers.
const BUILD_PRODUCTS: [&str; 5] = [".a", ".o", ".orig", ".pyc", ".exe"];
/// How the names start of the native modules that only CPython's own tests use.
const TEST_MODULES: [&str; 5] = [
    "_test",
    "_ctypes_test",
    "_xxtestfuzz",
    "xxlimited",
    "xxsubtype",
];

pub fn list(job: &Job) -> Result<Listing> {
    let walk = Walk {
        origin: Origin::Distribution,
        is_skipped: &|path, _| is_skipped(job, path),
        job,
    };
    let mut listing = walk.list(&job.distribution.facts.stdlib, &job.layout.stdlib)?;
    for part in &job.distribution.facts.parts {
        if part.module.is_none() && !is_skipped(job, &part.source) {
            listing.merge(walk.list_any(&part.source, BundlePath::new(&part.path))?);
        }
    }
    // CPython takes this directory as a sign that it has found its installation.
    listing.add_directory(job.layout.native_modules.clone());
    Ok(listing)
}

fn is_skipped(job: &Job, path: &Path) -> bool {
    let stdlib = &job.distribution.facts.stdlib;
    let Some(name) = path.file_name() else {
        return false;
    };
    let name = name.to_string_lossy();
    let is_library = job.platform.may_name_library(name.as_bytes());
    // A copy of libpython among the files for linking is there for compilers.
    if is_library && job.platform.is_python_library(name.as_bytes()) {
        return true;
    }
    let is_test = path.starts_with(stdlib.join("test"))
        || name == "idle_test"
        || (is_library && TEST_MODULES.iter().any(|start| name.starts_with(start)));
    if is_test {
        return !job.app.include.iter().any(|module| module == "test");
    }
    let is_at_top = path.parent() == Some(stdlib);
    (is_at_top && NOT_STANDARD.contains(&&*name))
        || BUILD_PRODUCTS.iter().any(|end| name.ends_with(end))
}
