//! What an app runs when it starts.

use std::path::PathBuf;

use super::names::is_module_name;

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
    /// `None` unless `text` is an entry point: `package.module:function`.
    pub fn of_entry_point(text: &str) -> Option<Self> {
        // It may end in a list of extras, which installers ignore.
        let reference = text
            .split_once('[')
            .map_or(text, |(reference, _)| reference);
        let (module, attribute) = reference.split_once(':')?;
        let (module, attribute) = (module.trim().to_owned(), attribute.trim().to_owned());
        let is_valid = is_module_name(&module) && is_module_name(&attribute);
        is_valid.then_some(Self::Entry { module, attribute })
    }

    /// What the executable is called, unless the user names it.
    pub fn default_name(&self) -> String {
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
