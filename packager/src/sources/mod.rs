//! What in a source directory is not the app's to ship. `build` and `init` judge by the same rules.

mod credentials;
mod ignored;
mod selection;

use std::path::Path;

pub use self::credentials::is_credential;
pub use self::ignored::GitIgnored;
pub use self::selection::Selection;
use crate::text::printable;

const VERSION_CONTROL: [&str; 6] = [".git", ".hg", ".svn", ".bzr", ".jj", "CVS"];
const CACHES: [&str; 6] = [
    ".tox",
    ".nox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".ipynb_checkpoints",
];

/// Why a file or directory stays out of the bundle unless `include` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOut {
    Dotenv,
    Environment,
    Cache,
    VersionControl,
}

impl LeftOut {
    pub fn of(path: &Path, is_directory: bool) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        let holds = |marker: &str| is_directory && path.join(marker).exists();
        if VERSION_CONTROL.contains(&&*name) {
            Some(Self::VersionControl)
        } else if !is_directory && (name == ".env" || name.starts_with(".env.")) {
            Some(Self::Dotenv)
        } else if holds("pyvenv.cfg") || holds("conda-meta") {
            Some(Self::Environment)
        } else if CACHES.contains(&&*name) || holds("CACHEDIR.TAG") {
            Some(Self::Cache)
        } else {
            None
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Dotenv => "may hold secrets",
            Self::Environment => "Python environment",
            Self::Cache => "cache",
            Self::VersionControl => "version control",
        }
    }
}

/// Names up to `most` paths, as seen from `base`, and counts the rest.
pub fn list(paths: impl IntoIterator<Item = impl AsRef<Path>>, base: &Path, most: usize) -> String {
    let mut names = Vec::new();
    let mut paths = paths.into_iter();
    for path in paths.by_ref().take(most) {
        let path = path.as_ref();
        names.push(format!(
            "`{}`",
            printable(
                path.strip_prefix(base)
                    .unwrap_or(path)
                    .as_os_str()
                    .as_encoded_bytes()
            )
        ));
    }
    match paths.count() {
        0 => names.join(", "),
        rest => format!("{} and {rest} more", names.join(", ")),
    }
}
