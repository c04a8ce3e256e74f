//! Chooses the files that start-up needs. They are laid out first, in load order, and read ahead on a cold start.

use std::collections::HashSet;

use pyembed_format::raw_settings as settings;

use super::Inputs;
use super::compile::bytecode_path;
use super::modules::{EAGER, Modules, Reached};
use super::native::Survey;
use super::tree::Tree;
use crate::config::Start;

/// Little of a larger library is touched at start-up, so reading all of it would cost more than it saves.
const LARGEST_LIBRARY: u64 = 8 << 20;
const LARGEST_TOTAL: u64 = 64 << 20;

/// The files of the modules that the entry point imports at once.
pub fn first_modules(modules: &Modules, inputs: &Inputs) -> Vec<Vec<u8>> {
    let mut reached = Reached::default();
    reached.files.push(b".packager/deferred_site.py".to_vec());
    modules.reach(
        &mut reached,
        ["encodings.aliases", "encodings.utf_8"].map(String::from),
        EAGER,
    );
    let mut roots = Vec::new();
    if let Start::Module(module) = &inputs.app.start {
        roots.extend(["runpy".to_owned(), format!("{module}.__main__")]);
    }
    for script in modules.tree.setting(settings::SCRIPT) {
        reached.files.push(script.to_vec());
        roots.extend(modules.imports(script, "", EAGER));
    }
    modules.reach(&mut reached, roots, EAGER);
    reached.files
}

pub fn first_files(
    tree: &Tree,
    inputs: &Inputs,
    modules: Vec<Vec<u8>>,
    survey: &Survey,
) -> Vec<Vec<u8>> {
    let mut files: Vec<_> = tree
        .setting(settings::PRELOAD)
        .map(<[u8]>::to_vec)
        .chain([inputs.python()])
        .collect();
    let mut seen: HashSet<_> = files.iter().cloned().collect();
    let mut pending: Vec<_> = modules.into_iter().rev().collect();
    let mut total = 0;
    while let Some(path) = pending.pop().filter(|_| total < LARGEST_TOTAL) {
        let bytecode = bytecode_path(&path, &inputs.build_python.release.cache_tag);
        let is_native = tree.file(&path).is_some_and(|file| file.contents().is_elf);
        let loaded = if is_native { path.clone() } else { bytecode };
        let Some(size) = tree
            .file(&loaded)
            .map(|file| file.contents().size)
            .filter(|_| seen.insert(loaded.clone()))
        else {
            continue;
        };
        pending.extend(
            survey
                .dependencies
                .get(&path)
                .into_iter()
                .flatten()
                .rev()
                .cloned(),
        );
        if size <= LARGEST_LIBRARY {
            total += size;
            files.push(loaded);
        }
    }
    files
}
