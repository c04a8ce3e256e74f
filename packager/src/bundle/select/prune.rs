//! Decides what to leave out of the standard library, given the part that the app can reach.

use std::collections::HashSet;

use pyembed_format::{BundlePath, BundlePathBuf};

use super::reachable::{Reachable, StandardModule, standard_modules};
use crate::bundle::job::Job;
use crate::bundle::layout::Layout;
use crate::bundle::tree::Tree;

/// For `stdlib = "used"`: all that is out of reach goes.
pub struct Pruning<'a> {
    layout: &'a Layout,
    /// The paths that stay, and the directories above them.
    needed: HashSet<BundlePathBuf>,
    /// The names of the modules that go.
    pub left_out: Vec<String>,
}

impl<'a> Pruning<'a> {
    pub fn of(job: &'a Job, tree: &Tree, reachable: &Reachable) -> Self {
        let layout = &job.layout;
        let mut wanted = vec![
            layout.native_modules.clone(),
            layout.stdlib.join("LICENSE.txt"),
        ];
        for file in &reachable.files {
            wanted.push(file.clone());
            wanted.extend(layout.all_bytecode_of(file));
        }
        let mut needed = HashSet::new();
        for path in wanted.iter().filter(|path| tree.contains(path)) {
            needed.extend(path.ancestors().map(BundlePath::to_owned));
        }
        let unreachable = unreachable_modules(job, tree, reachable);
        Self {
            layout,
            needed,
            left_out: unreachable.into_iter().map(|module| module.name).collect(),
        }
    }

    pub fn removes(&self, path: &BundlePath) -> bool {
        self.layout.is_standard(path) && !self.needed.contains(path)
    }
}

/// With `compression = "max"`, a standard module that seems out of reach stays as source alone. If
/// it is imported after all, it is compiled then.
pub fn unreachable_bytecode(
    job: &Job,
    tree: &Tree,
    reachable: &Reachable,
) -> HashSet<BundlePathBuf> {
    unreachable_modules(job, tree, reachable)
        .iter()
        .flat_map(|module| job.layout.all_bytecode_of(module.file))
        .collect()
}

fn unreachable_modules<'a>(
    job: &Job,
    tree: &'a Tree,
    reachable: &Reachable,
) -> Vec<StandardModule<'a>> {
    let mut modules = standard_modules(job, tree);
    modules.retain(|module| !reachable.files.contains(module.file));
    modules
}
