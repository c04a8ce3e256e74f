//! Tells whether code that changes the import system may supply a module that has no file in place.

use std::collections::HashSet;

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};

use crate::bundle::compile::Timing;
use crate::bundle::file::Origin;
use crate::bundle::job::Job;
use crate::bundle::layout::directory_of;
use crate::bundle::literals::quoted;
use crate::bundle::select::modules::{Closure, Modules};

/// Signs of code that makes modules or finds them itself.
const MAKES_MODULES: [&str; 6] = [
    "sys.modules[",
    "sys.modules.setdefault",
    "sys.modules.update",
    "meta_path",
    "path_hooks",
    "__path__",
];
/// Signs of code that has Python look in more places.
const EXTENDS_PATH: [&str; 7] = [
    "sys.path.insert",
    "sys.path.append",
    "sys.path.extend",
    "sys.path[",
    "sys.path =",
    "sys.path +=",
    "addsitedir",
];
const ARCHIVES: [&str; 4] = [".zip", ".egg", ".whl", ".pyz"];

pub struct Hooks<'a> {
    job: &'a Job<'a>,
    modules: &'a Modules<'a>,
    /// The strings in the files that make modules.
    names: HashSet<String>,
    /// The directories of those files.
    makers: HashSet<BundlePathBuf>,
    /// The directories at the top of the packages, or of the app, that extend the search path.
    searched: HashSet<BundlePathBuf>,
}

impl<'a> Hooks<'a> {
    /// Looks at all that `site` and the names in `imported` load.
    pub fn find(job: &'a Job, modules: &'a Modules, mut imported: Vec<String>) -> Result<Self> {
        let mut hooks = Self {
            job,
            modules,
            names: HashSet::new(),
            makers: HashSet::new(),
            searched: HashSet::new(),
        };
        imported.push("sitecustomize".to_owned());
        for path in modules.tree.children(&job.layout.packages) {
            if path.has_suffix(".pth") || path.has_suffix(".start") {
                let text = modules.text(path)?;
                let words = text.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
                imported.extend(words.filter(|it| !it.is_empty()).map(str::to_owned));
                hooks.read(path)?;
            }
        }
        let mut loaded = Closure::new(modules);
        loaded.add(imported, Timing::Eager);
        hooks.with(&loaded.files)
    }

    /// Looks at these files too.
    pub fn with<'f>(mut self, files: impl IntoIterator<Item = &'f BundlePathBuf>) -> Result<Self> {
        for file in files {
            self.read(file)?;
        }
        Ok(self)
    }

    fn read(&mut self, path: &BundlePath) -> Result<()> {
        let Some(file) = self.modules.tree.file(path) else {
            return Ok(());
        };
        if file.is_native() {
            self.makers.insert(directory_of(path).to_owned());
            return Ok(());
        }
        let text = self.modules.text(path)?;
        let is_standard = file.origin == Origin::Distribution;
        if MAKES_MODULES.iter().any(|sign| text.contains(sign)) {
            self.makers.insert(directory_of(path).to_owned());
            if !is_standard {
                self.names
                    .extend(quoted(&text).into_iter().map(str::to_owned));
            }
        }
        if !is_standard && EXTENDS_PATH.iter().any(|sign| text.contains(sign)) {
            self.searched.insert(self.top_of(path));
        }
        Ok(())
    }

    fn top_of(&self, path: &BundlePath) -> BundlePathBuf {
        let packages = &self.job.layout.packages;
        let is_top = |it: &&BundlePath| {
            it.parent()
                .is_some_and(|up| up.is_root() || up == &**packages)
        };
        let mut directories = directory_of(path).ancestors();
        directories.find(is_top).unwrap_or(path).to_owned()
    }

    /// `name` is the first part of an import that was not found, with the packages above it.
    pub fn may_supply(&self, name: &str) -> Result<bool> {
        if self.names.contains(name) || self.names.contains(&format!("{name}.")) {
            return Ok(true);
        }
        let Some((mut package, _)) = name.rsplit_once('.') else {
            return self.is_in_searched_directory(name);
        };
        // A package may make submodules under any name, by itself or through another package.
        loop {
            let module = self.modules.find(package);
            let mut directories = module.iter().flat_map(|it| it.search_path());
            if self.names.contains(package) || directories.any(|it| self.makers.contains(it)) {
                return Ok(true);
            }
            match package.rsplit_once('.') {
                Some((outer, _)) => package = outer,
                None => return Ok(false),
            }
        }
    }

    fn is_in_searched_directory(&self, name: &str) -> Result<bool> {
        let tree = self.modules.tree;
        for path in self.searched.iter().flat_map(|top| tree.below(top)) {
            if ARCHIVES.iter().any(|suffix| path.has_suffix(suffix))
                && let Some(archive) = tree.file(path)
            {
                // An archive holds the names of its members as plain text.
                let has_name =
                    |bytes: &[u8]| memchr::memmem::find(bytes, name.as_bytes()).is_some();
                if archive.contents.inspect(has_name)? {
                    return Ok(true);
                }
            } else if path.name().starts_with(name.as_bytes())
                && self
                    .modules
                    .find_in(&[directory_of(path).to_owned()], name)
                    .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
