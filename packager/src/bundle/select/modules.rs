//! Finds modules in the tree as the importer will, and follows their imports.

use std::collections::HashSet;

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};

use crate::bundle::collect::Collected;
use crate::bundle::compile::{Compiled, Summary, Timing};
use crate::bundle::job::Job;
use crate::bundle::layout::{directory_of, normalize, own_directory};
use crate::bundle::tree::Tree;

pub struct Modules<'a> {
    /// Bytecode plays no part in finding a module, so this is the tree without it.
    pub tree: &'a Tree<'a>,
    compiled: &'a Compiled<'a>,
    search_path: Vec<BundlePathBuf>,
    suffixes: Vec<&'a str>,
    builtin: &'a [String],
}

pub enum Module {
    Builtin,
    File(BundlePathBuf),
    Package {
        directory: BundlePathBuf,
        init: BundlePathBuf,
    },
    /// A package without an `__init__`, made of all these directories.
    Namespace(Vec<BundlePathBuf>),
}

impl Module {
    pub fn file(&self) -> Option<&BundlePath> {
        match self {
            Self::File(file) | Self::Package { init: file, .. } => Some(file),
            Self::Builtin | Self::Namespace(_) => None,
        }
    }

    pub fn is_package(&self) -> bool {
        !self.search_path().is_empty()
    }

    /// Its `__path__`.
    pub fn search_path(&self) -> &[BundlePathBuf] {
        match self {
            Self::Package { directory, .. } => std::slice::from_ref(directory),
            Self::Namespace(directories) => directories,
            Self::Builtin | Self::File(_) => &[],
        }
    }
}

impl<'a> Modules<'a> {
    pub fn new(job: &Job<'a>, collected: &'a Collected, compiled: &'a Compiled) -> Result<Self> {
        let facts = &job.distribution.facts;
        let native_suffixes = facts.extension_suffixes.iter().map(String::as_str);
        Ok(Self {
            tree: &collected.tree,
            compiled,
            search_path: search_path(job, collected)?,
            suffixes: native_suffixes.chain([".py", ".pyc"]).collect(),
            builtin: &facts.builtin_modules,
        })
    }

    pub fn find(&self, module: &str) -> Option<Module> {
        if let Some((package, name)) = module.rsplit_once('.') {
            self.find_in(self.find(package)?.search_path(), name)
        } else if self.builtin.iter().any(|builtin| builtin == module) {
            Some(Module::Builtin)
        } else {
            self.find_in(&self.search_path, module)
        }
    }

    pub fn find_in(&self, directories: &[BundlePathBuf], name: &str) -> Option<Module> {
        let mut portions = Vec::new();
        for directory in directories {
            let path = directory.join(name);
            let is_directory = self.tree.is_directory(&path);
            if is_directory && let Some(init) = self.file_with_stem(&path.join("__init__")) {
                return Some(Module::Package {
                    directory: path,
                    init,
                });
            }
            if let Some(file) = self.file_with_stem(&path) {
                return Some(Module::File(file));
            }
            if is_directory {
                portions.push(path);
            }
        }
        if portions.is_empty() {
            None
        } else {
            Some(Module::Namespace(portions))
        }
    }

    fn file_with_stem(&self, stem: &BundlePath) -> Option<BundlePathBuf> {
        self.suffixes.iter().find_map(|suffix| {
            let path = [stem.as_bytes(), suffix.as_bytes()].concat();
            self.tree.find_file(BundlePath::new(&path))
        })
    }

    /// `None` for a file that is not source code, or did not compile.
    pub fn summary(&self, file: &BundlePath) -> Option<&Summary> {
        self.compiled.summaries.get(file)
    }

    /// The contents of a file, or nothing if there is none.
    pub fn text(&self, path: &BundlePath) -> Result<String> {
        Ok(match self.tree.file(path) {
            Some(file) => String::from_utf8_lossy(&file.contents.read()?).into_owned(),
            None => String::new(),
        })
    }

    /// The full names that a file in `package` imports no later than `latest`.
    pub fn imports(&self, file: &BundlePath, package: &str, latest: Timing) -> Vec<String> {
        let Some(summary) = self.summary(file) else {
            return Vec::new();
        };
        let timely = summary.imports.iter().filter(|it| it.timing <= latest);
        timely.filter_map(|it| it.absolute(package)).collect()
    }

    /// What the runtime's own Python modules import.
    pub fn runtime_imports(&self) -> Vec<String> {
        self.tree
            .below(own_directory())
            .flat_map(|path| self.imports(path, "", Timing::Later))
            .collect()
    }
}

/// The bundle's `sys.path`.
fn search_path(job: &Job, collected: &Collected) -> Result<Vec<BundlePathBuf>> {
    let layout = &job.layout;
    let mut directories = Vec::new();
    if let Some(script) = collected.entry_point.script()
        && !job.app.invocation.safe_path()
    {
        directories.push(directory_of(script).to_owned());
    }
    directories.extend_from_slice(&collected.sources);
    directories.push(layout.stdlib.clone());
    directories.push(layout.native_modules.clone());
    directories.push(layout.packages.clone());
    for path in collected.tree.children(&layout.packages) {
        if path.has_suffix(".pth")
            && let Some(file) = collected.tree.file(path)
        {
            for line in file.contents.read()?.split(|&byte| byte == b'\n') {
                // Comments and `import` lines name no directory, and so fall away.
                let line = String::from_utf8_lossy(line.trim_ascii()).replace('\\', "/");
                if let Some(named) = normalize(&layout.packages.join(line))
                    && named != layout.packages
                    && collected.tree.is_directory(&named)
                {
                    directories.push(named);
                }
            }
        }
    }
    Ok(directories)
}

/// A growing set of modules, with all that they import.
pub struct Closure<'a> {
    modules: &'a Modules<'a>,
    /// It includes names that turned out to be no modules.
    pub names: HashSet<String>,
    /// In the order in which they would be loaded.
    pub files: Vec<BundlePathBuf>,
}

impl<'a> Closure<'a> {
    pub fn new(modules: &'a Modules) -> Self {
        Self {
            modules,
            names: HashSet::new(),
            files: Vec::new(),
        }
    }

    /// Adds `roots`, their packages, and all that they import no later than `latest`.
    pub fn add(&mut self, roots: Vec<String>, latest: Timing) {
        // A stack, so that a module's imports come before the module that is imported after it.
        let mut pending = roots;
        pending.reverse();
        while let Some(name) = pending.pop() {
            let parent = match name.rsplit_once('.') {
                Some((parent, _)) => parent,
                None => "",
            };
            if !parent.is_empty() && !self.names.contains(parent) {
                pending.extend([name.clone(), parent.to_owned()]);
                continue;
            }
            let is_new = self.names.insert(name.clone());
            if is_new
                && let Some(module) = self.modules.find(&name)
                && let Some(file) = module.file()
            {
                let package = if module.is_package() { &name } else { parent };
                let imports = self.modules.imports(file, package, latest);
                pending.extend(imports.into_iter().rev());
                self.files.push(file.to_owned());
            }
        }
    }
}
