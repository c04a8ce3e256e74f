//! The settings that `init` has found, and the text of the `app.toml` that holds them.

use std::path::{Path, PathBuf};

use crate::config::Start;

/// Paths are absolute.
pub struct Description {
    pub name: String,
    pub start: Start,
    pub sources: Vec<PathBuf>,
    pub requirements_file: Option<PathBuf>,
    pub exclude: Vec<String>,
    pub python_minor: u32,
}

impl Description {
    /// The text of an `app.toml` in `directory`.
    pub fn to_toml(&self, directory: &Path) -> String {
        let mut toml = "[app]\n".to_owned();
        toml += &setting("name", &*self.name);
        toml += &match &self.start {
            Start::Script(script) => setting("script", relative(script, directory)),
            Start::Module(module) => setting("module", &**module),
            Start::Entry { module, attribute } => setting("entry", format!("{module}:{attribute}")),
            Start::Command(command) => setting("command", &**command),
            Start::Interpreter => String::new(),
        };
        if !self.sources.is_empty() {
            let sources = self.sources.iter().map(|path| relative(path, directory));
            toml += &setting("sources", Vec::from_iter(sources));
        }
        match &self.requirements_file {
            Some(file) => toml += &setting("requirements-file", relative(file, directory)),
            None => toml += "requirements = []\n",
        }
        if !self.exclude.is_empty() {
            toml += "# Credentials, and what git ignores. Remove a line to bundle that file.\n";
            toml += "exclude = [\n";
            for pattern in &self.exclude {
                toml += &format!("    {},\n", toml::Value::from(&**pattern));
            }
            toml += "]\n";
        }
        toml += "\n[python]\n";
        toml += &setting("version", format!("3.{}", self.python_minor));
        toml
    }
}

fn setting(key: &str, value: impl Into<toml::Value>) -> String {
    format!("{key} = {}\n", value.into())
}

/// A path as an `app.toml` in `directory` writes it.
pub fn relative(path: &Path, directory: &Path) -> String {
    if path == directory {
        return ".".to_owned();
    }
    let relative = path.strip_prefix(directory).unwrap_or(path);
    relative.to_string_lossy().into_owned()
}
