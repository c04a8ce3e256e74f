//! The kinds of lock file, and the tools whose files uv cannot read.

use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq, Eq)]
pub enum Lock {
    /// `uv.lock`, or `script.py.lock`.
    Uv(PathBuf),
    /// `pylock.toml` (PEP 751).
    Standard(PathBuf),
    /// One that its [`Tool`] exports as a requirements file.
    Exported(PathBuf),
}

impl Lock {
    pub(super) fn of_script(script: &Path) -> Option<Self> {
        let mut name = script.as_os_str().to_owned();
        name.push(".lock");
        let path = PathBuf::from(name);
        path.is_file().then_some(Self::Uv(path))
    }

    /// A lock of any kind in `directory`.
    pub(super) fn any_in(directory: &Path) -> Option<PathBuf> {
        let names = ["uv.lock", "pylock.toml"].into_iter();
        let names = names.chain(Tool::ALL.map(Tool::lock_name));
        names.map(|it| directory.join(it)).find(|it| it.is_file())
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Uv(path) | Self::Standard(path) | Self::Exported(path) => path,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Poetry,
    Pdm,
    Pipenv,
}

impl Tool {
    pub const ALL: [Self; 3] = [Self::Poetry, Self::Pdm, Self::Pipenv];

    pub fn lock_name(self) -> &'static str {
        match self {
            Self::Poetry => "poetry.lock",
            Self::Pdm => "pdm.lock",
            Self::Pipenv => "Pipfile.lock",
        }
    }

    pub fn manifest_name(self) -> &'static str {
        match self {
            Self::Poetry | Self::Pdm => "pyproject.toml",
            Self::Pipenv => "Pipfile",
        }
    }
}

/// Dependencies that a tool has yet to put in a form that uv reads.
#[derive(Clone, Debug)]
pub struct Export {
    pub tool: Tool,
    pub directory: PathBuf,
    /// Whether the tool is needed even without its lock.
    pub has_own_tables: bool,
}

/// What a tool has exported.
#[derive(Debug)]
pub struct Exported {
    pub tool: Tool,
    /// The project's own ranges, as a requirements file, for a lock that its tool does not check.
    pub declared: Option<String>,
}
