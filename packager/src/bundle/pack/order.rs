//! Orders the files. Those that start-up needs come first, and are read ahead on a cold start.

use std::collections::HashSet;

use pyembed_format::{BundlePath, BundlePathBuf};

use crate::bundle::job::Job;
use crate::bundle::link::Linked;
use crate::bundle::tree::Tree;

/// Little of a larger file is touched at start-up, so reading it all would cost more than it saves.
const LARGEST_FILE: u64 = 8 << 20;
const LARGEST_TOTAL: u64 = 64 << 20;

/// The interpreter, and what loading `modules` reads, in the order in which that happens.
pub fn startup_files(job: &Job, linked: &Linked, modules: &[BundlePathBuf]) -> Vec<BundlePathBuf> {
    let mut files = linked.preloads.clone();
    if let Some(carried) = &linked.carried {
        files.push(carried.loader.clone());
        files.extend(carried.preloads.iter().cloned());
    }
    files.push(job.layout.interpreter.clone());
    let mut seen: HashSet<_> = files.iter().cloned().collect();
    // A stack, so that a native module is followed at once by its libraries.
    let mut pending: Vec<_> = modules.iter().rev().collect();
    let mut total = 0;
    while total < LARGEST_TOTAL
        && let Some(path) = pending.pop()
    {
        let loaded = match linked.tree.file(path) {
            Some(file) if file.is_native() => path.clone(),
            _ => job.layout.bytecode_of(path),
        };
        let Some(file) = linked.tree.file(&loaded) else {
            continue;
        };
        if !seen.insert(loaded.clone()) {
            continue;
        }
        pending.extend(linked.dependencies.of(path).iter().rev());
        if file.contents.size <= LARGEST_FILE {
            total += file.contents.size;
            files.push(loaded);
        }
    }
    files
}

/// The rest. Bytecode leads, since it is likelier to be needed than anything else.
pub fn other_entries<'a>(tree: &'a Tree, startup: &[BundlePathBuf]) -> Vec<&'a BundlePath> {
    let placed: HashSet<&BundlePath> = startup.iter().map(|path| &**path).collect();
    let mut bytecode = Vec::new();
    let mut others = Vec::new();
    for (path, _) in tree.entries() {
        if placed.contains(path) {
            continue;
        }
        if path.has_suffix(".pyc") {
            bytecode.push(path);
        } else {
            others.push(path);
        }
    }
    bytecode.append(&mut others);
    bytecode
}
