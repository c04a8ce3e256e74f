//! The built-in rules for what stays out of a bundle unless `include` names it.

use std::path::Path;

use crate::tool_directory::ToolDirectory;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOut {
    Dotenv,
    Tool(ToolDirectory),
}

impl LeftOut {
    pub fn of(path: &Path, is_directory: bool) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        if !is_directory && (name == ".env" || name.starts_with(".env.")) {
            return Some(Self::Dotenv);
        }
        ToolDirectory::of(path, is_directory).map(Self::Tool)
    }

    /// What to tell the user. Nobody misses bytecode, since the build makes its own.
    pub fn reason(self) -> Option<&'static str> {
        match self {
            Self::Dotenv => Some("may hold secrets"),
            Self::Tool(ToolDirectory::Environment) => Some("Python environment"),
            Self::Tool(ToolDirectory::Cache) => Some("cache"),
            Self::Tool(ToolDirectory::VersionControl) => Some("version control"),
            Self::Tool(ToolDirectory::Bytecode) => None,
        }
    }
}
