//! Where an app's requirements are, once installed.

use std::path::{Path, PathBuf};

use crate::host;
use crate::interpreter::TargetPython;

#[derive(Debug)]
pub struct Packages {
    pub prefix: PathBuf,
    pub site_packages: PathBuf,
    pub scripts: PathBuf,
}

impl Packages {
    /// The layout that uv's `--prefix` gives, in a directory of the cache. It is this machine's,
    /// whatever the target.
    pub(super) fn at(generation: &Path, distribution: &TargetPython) -> Self {
        let prefix = generation.join("prefix");
        let series = distribution.series();
        Self {
            site_packages: prefix.join(host::path_of(&host::site_packages(series))),
            scripts: prefix.join(host::SCRIPTS),
            prefix,
        }
    }

    pub fn site_in_prefix(&self) -> String {
        self.in_prefix(&self.site_packages)
    }

    pub fn scripts_in_prefix(&self) -> String {
        self.in_prefix(&self.scripts)
    }

    /// What a `RECORD` puts before the name of a script.
    pub fn scripts_in_record(&self) -> String {
        let depth = self.site_in_prefix().split('/').count();
        format!("{}{}/", "../".repeat(depth), self.scripts_in_prefix())
    }

    fn in_prefix(&self, directory: &Path) -> String {
        let inside = directory.strip_prefix(&self.prefix).unwrap_or(directory);
        String::from_utf8_lossy(&host::bytes_of(inside)).into_owned()
    }
}
