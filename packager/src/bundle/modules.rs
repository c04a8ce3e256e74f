//! Finds modules in the tree as the importer will, and follows their imports.

use std::collections::{HashMap, HashSet};

use pyembed_format::raw_settings as settings;

use super::Inputs;
use super::collect::{OWN_DIRECTORY, Roots};
use super::compile::Compiled;
use super::tree::{self, Tree};

/// Marks of `compile.py`: imports that run with their module, those that run later, and those that hardly ever do.
pub const EAGER: &str = "!";
pub const ORDINARY: &str = "!?";
pub const ANY: &str = "!?~";

pub struct Modules<'a> {
    pub tree: &'a Tree,
    pub compiled: &'a HashMap<Vec<u8>, Compiled>,
    pub search_path: Vec<Vec<u8>>,
    suffixes: Vec<&'a str>,
    builtin: &'a [String],
}

/// A built-in module has neither field, and a namespace package no file.
#[derive(Default)]
pub struct Found {
    pub file: Option<Vec<u8>>,
    /// Its `__path__`.
    pub locations: Vec<Vec<u8>>,
}

/// The modules that have been reached, and their files in the order in which they would be loaded.
#[derive(Default)]
pub struct Reached {
    pub names: HashSet<String>,
    pub files: Vec<Vec<u8>>,
}

impl<'a> Modules<'a> {
    pub fn new(
        tree: &'a Tree,
        inputs: &Inputs<'a>,
        roots: &Roots,
        compiled: &'a HashMap<Vec<u8>, Compiled>,
    ) -> Self {
        let facts = &inputs.distribution.facts;
        let packages = facts.packages.as_bytes();
        let mut search_path: Vec<_> = tree
            .setting(settings::SCRIPT)
            .map(|script| tree::parent(script).to_vec())
            .collect();
        search_path.extend(roots.sources.iter().cloned());
        search_path.extend([
            inputs.stdlib(),
            tree::join(&inputs.stdlib(), b"lib-dynload"),
            packages.to_vec(),
        ]);
        let path_files = tree
            .children(packages)
            .filter(|name| name.ends_with(b".pth"));
        for text in path_files.filter_map(|name| {
            tree.file(&tree::join(packages, name))?
                .contents()
                .read()
                .ok()
        }) {
            let named = text
                .split(|&byte| byte == b'\n')
                .filter_map(|line| tree::normalize(&tree::join(packages, line.trim_ascii())));
            search_path.extend(named.filter(|path| path != packages && tree.is_directory(path)));
        }
        let suffixes = facts
            .extension_suffixes
            .iter()
            .map(String::as_str)
            .chain([".py", ".pyc"])
            .collect();
        Self {
            tree,
            compiled,
            search_path,
            suffixes,
            builtin: &facts.builtin_modules,
        }
    }

    pub fn find(&self, module: &str) -> Option<Found> {
        match module.rsplit_once('.') {
            None if self.builtin.iter().any(|builtin| builtin == module) => Some(Found::default()),
            None => self.find_in(&self.search_path, module),
            Some((package, name)) => self.find_in(&self.find(package)?.locations, name),
        }
    }

    fn find_in(&self, directories: &[Vec<u8>], name: &str) -> Option<Found> {
        let file_of = |stem: &[u8]| {
            let mut paths = self
                .suffixes
                .iter()
                .map(|suffix| [stem, suffix.as_bytes()].concat());
            paths.find_map(|path| {
                self.tree
                    .file(&path)
                    .and(self.tree.canonical(&path))
                    .map(<[u8]>::to_vec)
            })
        };
        let mut portions = Vec::new();
        for path in directories
            .iter()
            .map(|directory| tree::join(directory, name.as_bytes()))
        {
            let is_directory = self.tree.is_directory(&path);
            if let Some(file) = is_directory
                .then(|| file_of(&tree::join(&path, b"__init__")))
                .flatten()
            {
                return Some(Found {
                    file: Some(file),
                    locations: vec![path],
                });
            }
            if let Some(file) = file_of(&path) {
                return Some(Found {
                    file: Some(file),
                    locations: Vec::new(),
                });
            }
            portions.extend(is_directory.then_some(path));
        }
        (!portions.is_empty()).then_some(Found {
            file: None,
            locations: portions,
        })
    }

    /// The absolute names that a file imports at the given times. `package` is its `__package__`.
    pub fn imports(&self, file: &[u8], package: &str, timings: &str) -> Vec<String> {
        let imports = self
            .compiled
            .get(file)
            .map_or("", |compiled| &compiled.imports);
        let names = imports
            .split(' ')
            .filter_map(|import| import.strip_prefix(|mark| timings.contains(mark)));
        let absolute = |name: &str| {
            let relative = name.trim_start_matches('.');
            match name.len() - relative.len() {
                0 => Some(name.to_owned()),
                level => Some(format!(
                    "{}.{relative}",
                    package.rsplitn(level, '.').nth(level - 1)?
                )),
            }
        };
        names.filter_map(absolute).collect()
    }

    /// What the runtime's own Python modules import.
    pub fn runtime_imports(&self) -> Vec<String> {
        self.tree
            .below(OWN_DIRECTORY)
            .flat_map(|path| self.imports(path, "", ORDINARY))
            .collect()
    }

    /// Adds `modules`, their packages and all that they import at the given times.
    pub fn reach(
        &self,
        reached: &mut Reached,
        modules: impl IntoIterator<Item = String>,
        timings: &str,
    ) {
        let mut pending: Vec<_> = modules.into_iter().collect();
        pending.reverse();
        while let Some(module) = pending.pop() {
            let parent = module.rsplit_once('.').map_or("", |(parent, _)| parent);
            if !parent.is_empty() && !reached.names.contains(parent) {
                pending.extend([module.clone(), parent.to_owned()]);
            } else if reached.names.insert(module.clone())
                && let Some(Found {
                    file: Some(file),
                    locations,
                }) = self.find(&module)
            {
                pending.extend(
                    self.imports(
                        &file,
                        if locations.is_empty() {
                            parent
                        } else {
                            &module
                        },
                        timings,
                    )
                    .into_iter()
                    .rev(),
                );
                reached.files.push(file);
            }
        }
    }
}
