//! What an app runs when it starts.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// Nothing of its own: it is a plain `python`.
    Interpreter,
    Script(PathBuf),
    Module(String),
    /// A function to call.
    Entry {
        module: String,
        attribute: String,
    },
    /// A program that a requirement installs.
    Command(String),
}

impl Start {
    /// What the executable is called, unless the user names it.
    pub(super) fn default_name(&self) -> String {
        match self {
            Self::Interpreter => "python".to_owned(),
            Self::Script(script) => {
                let stem = script.file_stem().unwrap_or(script.as_os_str());
                stem.to_string_lossy().into_owned()
            }
            Self::Module(module) | Self::Entry { module, .. } => match module.split_once('.') {
                Some((package, _)) => package.to_owned(),
                None => module.clone(),
            },
            Self::Command(command) => command.clone(),
        }
    }
}
