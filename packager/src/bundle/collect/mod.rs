//! Decides what enters the bundle, and where. The bundle is laid out as a Python prefix.

mod distribution;
mod packages;
mod sources;
mod walk;

use std::collections::HashSet;

use anyhow::Result;
use pyembed_format::{Flags, ROOT, raw_settings as settings};

use super::Inputs;
use super::tree::{self, Body, File, Origin, Tree};
pub use distribution::{data, interpreter};
pub use sources::Roots;

/// Holds what the runtime itself needs.
pub const OWN_DIRECTORY: &[u8] = b".packager";

/// Adds everything that can be imported.
pub fn code(tree: &mut Tree, inputs: &Inputs) -> Result<Roots> {
    distribution::standard_library(tree, inputs)?;
    if let Some(installation) = inputs.installation {
        packages::add(tree, inputs, installation)?;
    }
    own_modules(tree, inputs);
    sources::add(tree, inputs)
}

fn own_modules(tree: &mut Tree, inputs: &Inputs) {
    let facts = &inputs.distribution.facts;
    let packages = Some(format!("{ROOT}/{}", facts.packages))
        .filter(|_| tree.is_directory(facts.packages.as_bytes()));
    let site = include_str!("../../../../pyembed/python/deferred_site.py");
    let modules = [
        (
            "fast_exit",
            include_str!("../../../../pyembed/python/fast_exit.py"),
        ),
        (
            "deferred_site",
            &format!(
                "{site}apply({:?}, {})\n",
                packages.as_slice(),
                inputs.build_python.release.site_builtins
            ),
        ),
        (
            "large_files",
            include_str!("../../../../pyembed/python/large_files.py"),
        ),
        (
            "lazy_imports",
            include_str!("../../../../pyembed/python/lazy_imports.py"),
        ),
    ];
    tree.insert(OWN_DIRECTORY, Body::Directory, Flags::UNLISTED);
    for (name, source) in modules {
        tree.add_file(
            tree::join(OWN_DIRECTORY, format!("{name}.py").as_bytes()),
            File::made(source, Origin::Packager),
        );
    }
}

/// Removes what `exclude` under `[bundle]` matches.
///
/// The bytecode that the build has made stays: a pattern such as `*.pyc` is meant for stale files.
pub fn apply_exclusions(tree: &mut Tree, inputs: &Inputs) {
    let patterns = &inputs.app.bundle_exclude;
    if patterns.is_empty() {
        return;
    }
    let mut spared = HashSet::new();
    for (path, _) in tree.files().filter(|(_, file)| file.is_bytecode) {
        spared.extend([path.to_vec(), tree::parent(path).to_vec()]);
    }
    tree.remove_where(|path| {
        let is_spared = spared.contains(path) || tree::relative(path, OWN_DIRECTORY).is_some();
        !is_spared && patterns.is_match(tree::as_path(path))
    });
}

/// Flags what `extract` matches, by its path in the bundle, in the sources or in `site-packages`.
pub fn mark_extracted(tree: &mut Tree, inputs: &Inputs, roots: &Roots) {
    if inputs.app.extract.is_empty() {
        return;
    }
    let bases = [
        sources::APP_DIRECTORY,
        inputs.distribution.facts.packages.as_bytes(),
    ]
    .into_iter()
    .chain(roots.sources.iter().map(Vec::as_slice));
    let is_match = |path: &[u8]| {
        let mut spellings = bases
            .clone()
            .filter_map(|base| tree::relative(path, base))
            .chain([path]);
        spellings.any(|path| inputs.app.extract.is_match(tree::as_path(path)))
    };
    // Children come after their directory, so going backwards finds the directories whose contents all match.
    let (mut has_match, mut has_other) = (HashSet::new(), HashSet::new());
    for (path, item) in tree.items.iter_mut().rev().filter(|(path, _)| {
        !path
            .split(|&byte| byte == b'/')
            .any(|name| name == b"__pycache__")
    }) {
        if is_match(path) || (has_match.contains(&path[..]) && !has_other.contains(&path[..])) {
            item.flags = item.flags | Flags::EXTRACTED;
            has_match.insert(tree::parent(path));
        } else {
            has_other.insert(tree::parent(path));
        }
    }
    if has_match.is_empty() {
        inputs
            .context
            .report
            .warn("`extract` matches nothing in the bundle");
    } else {
        tree.set(settings::EXTRACT, "");
    }
}
