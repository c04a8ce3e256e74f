//! How the app is started: its commands, arguments, environment and interpreter options.

mod environment;
mod options;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::Result;

pub use self::options::Options;
use super::document::Document;
use super::names::{closest, is_program_name};
use super::python::PythonVersion;
use super::schema::{Settings, Text};
use crate::report::hinted;

#[derive(Debug, Default)]
pub struct Invocation {
    /// Programs that requirements install, of which the name that starts the file chooses one.
    pub commands: Vec<String>,
    /// They go before the user's.
    pub arguments: Vec<String>,
    /// Defaults, by name.
    pub environment: BTreeMap<String, String>,
    pub options: Options,
    /// Whether the app honours `PYTHONPATH`.
    pub pythonpath: bool,
    written: Written,
}

/// What is needed to point at a mistake that shows only once Python and the packages are known.
#[derive(Debug, Default)]
struct Written {
    path: PathBuf,
    text: String,
    commands: Vec<Text>,
}

impl Invocation {
    pub(super) fn read(document: &Document, settings: &Settings) -> Result<Self> {
        let Settings { app, python, .. } = settings;
        let options = Options::read(document, &python.options, python.pythonpath)?;
        let mut arguments = Vec::new();
        for argument in app.arguments.iter().flat_map(|list| list.get_ref()) {
            arguments.push(without_nul(document, argument)?);
        }
        Ok(Self {
            commands: read_commands(document, &app.commands)?,
            arguments,
            environment: environment::read(document, settings, &options)?,
            options,
            pythonpath: python.pythonpath,
            written: Written {
                path: document.path.clone(),
                text: document.text.clone(),
                commands: app.commands.clone(),
            },
        })
    }

    /// The app's `sys.flags.optimize`, unless its caller changes that.
    pub fn optimisation(&self) -> u8 {
        let from_variable = match self.variable("PYTHONOPTIMIZE") {
            Some("1") => 1,
            Some("2") => 2,
            _ => 0,
        };
        self.options.optimisation.max(from_variable)
    }

    /// Whether the app asks that its script's directory be left off `sys.path`.
    pub fn safe_path(&self) -> bool {
        self.options.safe_path || self.variable("PYTHONSAFEPATH").is_some()
    }

    /// CPython takes an empty variable for one that is not set.
    fn variable(&self, name: &str) -> Option<&str> {
        let value = self.environment.get(name)?;
        (!value.is_empty()).then_some(value)
    }

    /// Refuses an option that this Python would silently ignore.
    pub fn check_version(&self, version: PythonVersion) -> Result<()> {
        for (word, minor) in &self.options.needs {
            if version.minor < *minor {
                let cause = format!("CPython {version} lacks the option `{}`", word.get_ref());
                let hint = format!("remove it, or bundle CPython 3.{minor} or later");
                return Err(self.written.error(word, cause, hint));
            }
        }
        Ok(())
    }

    /// The error for a command that is not among those `installed`.
    pub fn no_such_command(&self, name: &str, installed: &[String]) -> anyhow::Error {
        let cause = format!("the requirements install no command `{name}`");
        let mut hint = match installed {
            [] => "they install no commands; add the package that has it to `requirements`, \
                or use `entry` or `module`"
                .to_owned(),
            _ => format!("they install `{}`", installed.join("`, `")),
        };
        if let Some(meant) = closest(name, installed.iter().map(String::as_str)) {
            hint += &format!("; did you mean `{meant}`?");
        }
        match self.written.commands.iter().find(|it| it.get_ref() == name) {
            Some(word) => self.written.error(word, cause, hint),
            None => hinted(cause, hint),
        }
    }
}

/// A CPython that is not free-threaded would fail each start if it were told to turn its lock off.
pub(super) fn check_keeps_lock(document: &Document, settings: &Settings) -> Result<()> {
    let mut options = settings.python.options.iter();
    let option = options.find(|word| word.get_ref().ends_with("gil=0"));
    let variable = settings.app.environment.get("PYTHON_GIL");
    match option.or(variable.filter(|value| value.get_ref() == "0")) {
        Some(word) => Err(document.error(
            word.span(),
            "only a free-threaded CPython can turn the global interpreter lock off",
            "set `free-threaded = true` under `[python]`",
        )),
        None => Ok(()),
    }
}

impl Written {
    fn error(&self, word: &Text, cause: impl Display, hint: impl Display) -> anyhow::Error {
        Document::new(&self.path, self.text.as_bytes()).error(word.span(), cause, hint)
    }
}

fn read_commands(document: &Document, words: &[Text]) -> Result<Vec<String>> {
    let mut commands = Vec::new();
    for word in words {
        let name = word.get_ref();
        let (cause, hint) = if name.trim().contains([' ', ',']) {
            (
                "expected the name of one command",
                "write each name in quotes of its own, and fixed arguments in `arguments`",
            )
        } else if !is_program_name(name) {
            (
                "not a valid name for a program",
                "give the name of a program that a requirement installs, with no `/` or `:`",
            )
        } else if commands.contains(name) {
            ("a command is listed twice", "remove one of the two")
        } else {
            commands.push(name.clone());
            continue;
        };
        return Err(document.error(word.span(), format!("{cause}: `{name}`"), hint));
    }
    Ok(commands)
}

fn without_nul(document: &Document, word: &Text) -> Result<String> {
    if word.get_ref().contains('\0') {
        let cause = "no program can be given a zero character";
        return Err(document.error(word.span(), cause, "remove the `\\u0000`"));
    }
    Ok(word.get_ref().clone())
}
