//! What a user of the virtual environment would type to do what the bundle does.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::Result;

use super::run::Program;
use crate::config::{App, Start};
use crate::report::hinted;
use crate::sniff::head;

/// What to call the bundle. Apps print their own name, as in `--help`, and it chooses a command.
pub fn executable_name(app: &App) -> &OsStr {
    match &app.start {
        Start::Command(command) => command.as_ref(),
        _ if app.invocation.commands.contains(&app.name) => app.name.as_ref(),
        Start::Script(script) => script.file_name().unwrap_or_default(),
        _ => app.name.as_ref(),
    }
}

pub struct CommandLine {
    program: OsString,
    /// Whether that is the interpreter, and so takes its options.
    is_python: bool,
    arguments: Vec<OsString>,
}

impl CommandLine {
    /// `given` are the user's arguments for the bundle.
    pub fn new(app: &App, given: &[OsString], environment: &Path) -> Result<Self> {
        let (start, given) = choose(app, given)?;
        let mut line = Self::of_start(&start, &app.name, environment)?;
        let fixed = app.invocation.arguments.iter();
        line.arguments.extend(fixed.map(OsString::from));
        line.arguments.extend_from_slice(given);
        Ok(line)
    }

    fn of_start(start: &Start, name: &str, environment: &Path) -> Result<Self> {
        let scripts = environment.join("bin");
        let arguments = match start {
            Start::Interpreter => Vec::new(),
            Start::Script(script) => vec![script.into()],
            // A bundle does not search the working directory either.
            Start::Module(module) => vec!["-P".into(), "-m".into(), module.into()],
            Start::Entry { module, attribute } => {
                let directory = environment.join("entry");
                let script = directory.join(name);
                fs_err::create_dir(directory)?;
                fs_err::write(&script, entry_script(module, attribute))?;
                vec![script.into()]
            }
            Start::Command(command) => {
                let script = scripts.join(command);
                let start = head(&script)?;
                if !String::from_utf8_lossy(&start).contains(&*scripts.to_string_lossy()) {
                    return Ok(Self {
                        program: script.into(),
                        is_python: false,
                        arguments: Vec::new(),
                    });
                }
                // Its first line could cost a shell, which installers use when the path is long.
                vec![script.into()]
            }
        };
        Ok(Self {
            program: scripts.join("python").into(),
            is_python: true,
            arguments,
        })
    }

    /// `options` are for the interpreter.
    pub fn program(&self, options: Vec<OsString>, log: &Path) -> Program {
        let mut arguments = if self.is_python { options } else { Vec::new() };
        arguments.extend_from_slice(&self.arguments);
        Program::new(Path::new(&self.program), &arguments, log)
    }
}

/// What the bundle will start, and the arguments that are left for that.
fn choose<'a>(app: &App, given: &'a [OsString]) -> Result<(Start, &'a [OsString])> {
    let commands = &app.invocation.commands;
    let named = |name: &OsStr| commands.iter().find(|command| name == command.as_str());
    if let Some(command) = named(executable_name(app)) {
        return Ok((Start::Command(command.clone()), given));
    }
    if commands.is_empty() || app.start != Start::Interpreter {
        return Ok((app.start.clone(), given));
    }
    if let [first, rest @ ..] = given
        && let Some(command) = named(first)
    {
        return Ok((Start::Command(command.clone()), rest));
    }
    Err(hinted(
        format!("the app has several commands: `{}`", commands.join("`, `")),
        format!("name the one to measure, as in `-- {}`", commands[0]),
    ))
}

/// What an installer writes for an entry point.
fn entry_script(module: &str, attribute: &str) -> String {
    let (imported, _) = attribute.split_once('.').unwrap_or((attribute, ""));
    format!(
        "import sys\n\
        from {module} import {imported}\n\
        if __name__ == \"__main__\":\n    sys.exit({attribute}())\n"
    )
}
