//! Tells which files of a source directory git's ignore rules name.

use std::path::{Path, PathBuf};

use ignore::{IncrementalIgnore, WalkBuilder};

pub struct GitIgnored {
    /// The top of the repository, or else the app's directory, since a copy of a checkout keeps
    /// its `.gitignore`.
    root: PathBuf,
    rules: IncrementalIgnore,
}

impl GitIgnored {
    /// Gives nothing if all of `source` is ignored: whoever names a directory of generated files
    /// wants them.
    pub fn for_source(source: &Path, base: &Path) -> Option<Self> {
        let repository = source
            .ancestors()
            .find(|directory| directory.join(".git").exists());
        let root = match repository {
            Some(repository) => repository,
            None if source.starts_with(base) => base,
            None => source,
        };
        let mut builder = WalkBuilder::new(root);
        builder
            .hidden(false)
            .ignore(false)
            .parents(false)
            .require_git(false)
            .current_dir(root);
        let mut ignored = Self {
            root: root.to_owned(),
            rules: builder.build_matchers().pop()?,
        };
        (!ignored.contains(source, true)).then_some(ignored)
    }

    pub fn contains(&mut self, path: &Path, is_directory: bool) -> bool {
        match path.strip_prefix(&self.root) {
            Ok(path) if !path.as_os_str().is_empty() => {
                self.rules.matched(path, is_directory).is_ignore()
            }
            _ => false,
        }
    }

    /// If a file is ignored, the outermost ignored directory that holds it, or else the file.
    pub fn outermost<'a>(&mut self, file: &'a Path) -> Option<&'a Path> {
        if !self.contains(file, false) {
            return None;
        }
        let mut outermost = file;
        while let Some(directory) = outermost.parent()
            && self.contains(directory, true)
        {
            outermost = directory;
        }
        Some(outermost)
    }
}
