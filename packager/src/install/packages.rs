//! Where an app's requirements are, once installed.

use std::path::{Path, PathBuf};

use crate::python::TargetPython;

#[derive(Debug)]
pub struct Packages {
    pub prefix: PathBuf,
    pub site_packages: PathBuf,
    pub scripts: PathBuf,
}

impl Packages {
    /// The layout that uv's `--prefix` gives, in a directory of the cache.
    pub(super) fn at(generation: &Path, distribution: &TargetPython) -> Self {
        let prefix = generation.join("prefix");
        let series = distribution.series();
        Self {
            site_packages: prefix.join(format!("lib/python{series}/site-packages")),
            scripts: prefix.join("bin"),
            prefix,
        }
    }
}
