//! Spells out the patterns of `writable` from the bundle's root, as the runtime matches them.

use std::collections::BTreeSet;

use pyembed_format::{BundlePath, BundlePathBuf, pattern};

use super::job::Job;
use super::layout::app_directory;
use super::tree::Tree;
use crate::config::writable::Start;

const WILDCARDS: [char; 4] = ['*', '?', '[', '\\'];

pub struct WritablePaths(BTreeSet<BundlePathBuf>);

impl WritablePaths {
    pub fn of(job: &Job, sources: &[BundlePathBuf], tree: &Tree) -> Self {
        let mut usual_bases = vec![app_directory(), &job.layout.packages];
        usual_bases.extend(sources.iter().map(|source| &**source));
        let mut paths = Self(BTreeSet::new());
        for pattern in &job.app.writable.patterns {
            let names = &pattern.names;
            match pattern.start {
                Start::AppDirectory => paths.add(tree, app_directory(), names),
                Start::Root => paths.add(tree, BundlePath::root(), names),
                Start::AnyBase => {
                    for base in &usual_bases {
                        paths.add(tree, base, names);
                    }
                    // `./lib` means the app's own, and not all of Python's.
                    if names.len() > 1 && tree.is_directory(BundlePath::new(&names[0])) {
                        paths.add(tree, BundlePath::root(), names);
                    }
                }
            }
        }
        paths
    }

    /// A directory that the pattern names on its way, and the bundle lacks, is made writable in
    /// its place, since the app has to make it.
    fn add(&mut self, tree: &Tree, base: &BundlePath, names: &[String]) {
        if !base.is_root() && !tree.is_directory(base) {
            return;
        }
        let mut pattern = escaped(base);
        let mut literal = Some(base.to_owned());
        for name in names {
            pattern = pattern.join(name);
            literal = match literal {
                Some(path) if !name.contains(WILDCARDS) => Some(path.join(name)),
                _ => None,
            };
            match literal.as_deref().map(|path| tree.canonical(path)) {
                Some(None) => break,
                // The runtime follows links before it matches.
                Some(Some(real)) => pattern = escaped(&real),
                None => {}
            }
        }
        self.0.insert(pattern);
    }

    pub fn patterns(&self) -> Vec<&BundlePath> {
        self.0.iter().map(|pattern| &**pattern).collect()
    }

    pub fn cover(&self, path: &BundlePath) -> bool {
        let names: Vec<_> = path.names().rev().collect();
        (0..names.len()).any(|height| {
            let above = names[height + 1..].iter().copied();
            let is_match = |it: &BundlePathBuf| pattern::matches(it, names[height], above.clone());
            self.0.iter().any(is_match)
        })
    }
}

fn escaped(path: &BundlePath) -> BundlePathBuf {
    let mut pattern = Vec::new();
    for &byte in path.as_bytes() {
        if WILDCARDS.contains(&byte.into()) {
            pattern.push(b'\\');
        }
        pattern.push(byte);
    }
    BundlePathBuf::from(&pattern)
}
