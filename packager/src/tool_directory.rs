//! Recognises the directories that development tools keep among a project's files.

use std::path::Path;

/// Where Python caches bytecode.
pub const BYTECODE: &str = "__pycache__";
/// The file by which any program can mark a directory as its cache.
pub const CACHE_MARKER: &str = "CACHEDIR.TAG";

const VERSION_CONTROL: [&str; 6] = [".git", ".hg", ".svn", ".bzr", ".jj", "CVS"];
const CACHES: [&str; 6] = [
    ".tox",
    ".nox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".ipynb_checkpoints",
];
/// What build tools write at the top of a project. Deeper down, these may be an app's own names.
const BUILD_OUTPUTS: [&str; 3] = ["build", "dist", "node_modules"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ToolDirectory {
    /// A virtual or conda environment, under any name.
    Environment,
    Cache,
    VersionControl,
    Bytecode,
}

impl ToolDirectory {
    /// A file can count too: in a git worktree, `.git` is one.
    pub fn of(path: &Path, is_directory: bool) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        let holds = |marker: &str| is_directory && path.join(marker).exists();
        if VERSION_CONTROL.contains(&&*name) {
            Some(Self::VersionControl)
        } else if is_directory && name == BYTECODE {
            Some(Self::Bytecode)
        } else if holds("pyvenv.cfg") || holds("conda-meta") {
            Some(Self::Environment)
        } else if CACHES.contains(&&*name) || holds(CACHE_MARKER) {
            Some(Self::Cache)
        } else {
            None
        }
    }
}

/// Whether building `project` writes `directory`, which lies in it.
pub fn is_build_output(directory: &Path, project: &Path) -> bool {
    let is_at_top = directory.parent() == Some(project);
    is_egg_info(directory)
        || (is_at_top && BUILD_OUTPUTS.iter().any(|name| directory.ends_with(name)))
}

/// Whether this is where setuptools writes a project's metadata.
pub fn is_egg_info(directory: &Path) -> bool {
    directory.extension() == Some("egg-info".as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Tree;

    #[test]
    fn directories_are_known_by_name_or_by_what_they_hold() {
        let tree = Tree::new(&[("env/pyvenv.cfg", ""), ("out/CACHEDIR.TAG", "")]);
        for (name, expected) in [
            (".git", Some(ToolDirectory::VersionControl)),
            ("__pycache__", Some(ToolDirectory::Bytecode)),
            ("env", Some(ToolDirectory::Environment)),
            ("out", Some(ToolDirectory::Cache)),
            (".tox", Some(ToolDirectory::Cache)),
            ("src", None),
        ] {
            assert_eq!(ToolDirectory::of(&tree.path(name), true), expected);
        }
    }

    #[test]
    fn build_outputs_count_only_at_the_top() {
        let is_output = |path: &str| is_build_output(Path::new(path), Path::new("/project"));
        assert!(is_output("/project/build") && is_output("/project/src/a.egg-info"));
        assert!(!is_output("/project/src/build"));
    }
}
