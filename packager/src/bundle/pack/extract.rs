//! Finds the entries that `extract` matches, which the runtime places on disk for other programs.

use std::collections::HashSet;

use pyembed_format::{BundlePath, BundlePathBuf};

use crate::bundle::job::Job;
use crate::bundle::layout::{app_directory, directory_of};
use crate::bundle::tree::Tree;
use crate::{host, tool_directory};

#[derive(Default)]
pub struct Extracted<'a>(HashSet<&'a BundlePath>);

impl<'a> Extracted<'a> {
    /// A directory counts if all that is in it does. Bytecode is never extracted.
    pub fn find(job: &Job, tree: &'a Tree, sources: &[BundlePathBuf]) -> Self {
        if job.app.extract.is_empty() {
            return Self::default();
        }
        // A pattern may start from any of these.
        let mut bases = vec![BundlePath::root(), app_directory(), &job.layout.packages];
        bases.extend(sources.iter().map(|source| &**source));
        let is_match = |path: &BundlePath| {
            let mut spellings = bases.iter().filter_map(|base| path.strip_prefix(base));
            spellings.any(|spelling| job.app.extract.is_match(host::path_of(spelling)))
        };

        let mut paths: Vec<_> = tree.entries().map(|(path, _)| path).collect();
        paths.retain(|path| !is_bytecode(path));
        let mut extracted = HashSet::new();
        let mut holds_extracted = HashSet::new();
        let mut holds_other = HashSet::new();
        // Backwards, so that a directory comes after all that is in it.
        for path in paths.into_iter().rev() {
            let is_filled = holds_extracted.contains(path) && !holds_other.contains(path);
            if is_filled || is_match(path) {
                extracted.insert(path);
                holds_extracted.insert(directory_of(path));
            } else {
                holds_other.insert(directory_of(path));
            }
        }
        if extracted.is_empty() {
            job.report.warn("`extract` matches nothing in the bundle");
        }
        Self(extracted)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, path: &BundlePath) -> bool {
        self.0.contains(path)
    }
}

fn is_bytecode(path: &BundlePath) -> bool {
    path.names()
        .any(|name| name == tool_directory::BYTECODE.as_bytes())
}
