//! Chooses which of a bundle's commands to run, and what its `sys.argv` is.

use std::ffi::{CStr, CString, c_int};
use std::io::{self, Write as _};

use host::process::{command_name, is_same_name};
use pyembed_format::{Command, List, Settings, Start};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::{files, python};

/// What programs exit with when their command line is malformed.
const BAD_USAGE: c_int = 2;

/// How the program was started.
pub struct Call<'a> {
    /// The path that was executed.
    pub path: &'a CStr,
    /// The name that the caller gave it, which is another only on purpose, as with `exec -a`.
    pub name: &'a CStr,
    pub arguments: &'a [&'a CStr],
}

pub struct Chosen<'s> {
    /// The bundle's, with the chosen command as their `start`.
    pub settings: Settings<'s>,
    /// `sys.argv`.
    pub arguments: Vec<CString>,
}

/// What to tell a user who has chosen no command.
#[derive(Debug, PartialEq)]
pub enum Usage {
    Requested(String),
    Mistaken(String),
}

impl Usage {
    /// Returns the exit status.
    pub fn report(&self) -> c_int {
        // If the message cannot be printed, there is nowhere to say so.
        match self {
            Self::Requested(text) => {
                let _ = writeln!(io::stdout(), "{text}");
                0
            }
            Self::Mistaken(text) => {
                let _ = writeln!(io::stderr(), "{text}");
                BAD_USAGE
            }
        }
    }
}

/// Goes by the name, then by what the bundle starts under any other, then by the first argument.
pub fn choose<'s>(settings: &Settings<'s>, call: &Call) -> Result<Chosen<'s>, Usage> {
    let named = |name: &[u8]| {
        let mut commands = settings.commands.iter();
        commands.find(|command| is_same_name(command.name.as_bytes(), name))
    };
    let (name, file_name) = (last_name(call.name), last_name(call.path));
    let mut program = call.path.to_owned();
    let mut rest = call.arguments;

    let start = if let Some(command) = named(name).or_else(|| named(file_name)) {
        if !is_same_name(command.name.as_bytes(), file_name) {
            program = installed_path(command);
        }
        Start::Script(command.script)
    } else if settings.start != Start::Interpreter {
        settings.start
    } else if let [first, others @ ..] = rest
        && let Some(command) = named(first.to_bytes())
    {
        program = installed_path(command);
        rest = others;
        Start::Script(command.script)
    } else {
        return Err(usage(settings, file_name, rest.first().copied()));
    };

    let mut arguments = c_strings(settings.arguments);
    arguments.insert(0, program);
    for &argument in rest {
        arguments.push(argument.to_owned());
    }
    Ok(Chosen {
        settings: Settings { start, ..*settings },
        arguments,
    })
}

/// The same, in a running interpreter whose `sys.argv` says how the program was started.
pub fn choose_from_argv<'s>(
    py: Python,
    settings: &Settings<'s>,
) -> PyResult<Result<Chosen<'s>, Usage>> {
    let mut words = Vec::new();
    for word in python::sys_list(py, c"argv")? {
        let bytes = python::encode(&word)
            .ok_or_else(|| PyValueError::new_err("`sys.argv` holds what is no argument"))?;
        words.push(CString::new(bytes.as_bytes())?);
    }
    let words = borrowed(&words);
    let (path, arguments) = words.split_first().unwrap_or((&c"", &[]));
    let call = Call {
        path,
        name: path,
        arguments,
    };
    Ok(choose(settings, &call))
}

/// For texts of the settings, which cannot hold a zero byte.
pub fn c_strings<'a>(texts: List<'a, &'a str>) -> Vec<CString> {
    let mut strings = Vec::new();
    for text in texts.iter() {
        strings.push(CString::new(text).unwrap_or_default());
    }
    strings
}

pub fn borrowed(strings: &[CString]) -> Vec<&CStr> {
    strings.iter().map(CString::as_c_str).collect()
}

fn last_name(path: &CStr) -> &[u8] {
    command_name(files::split(path.to_bytes()).1)
}

/// Programs show the end of `sys.argv[0]` as their name, and run it to start themselves again.
/// Where the executed path would not do for that, the command's place in the bundle does.
fn installed_path(command: Command) -> CString {
    let script = files::absolute(command.script);
    let path = files::join(&[files::split(&script).0, command.name.as_bytes()]);
    // No setting can hold a zero byte.
    CString::new(path).unwrap_or_default()
}

fn usage(settings: &Settings, program: &[u8], first_argument: Option<&CStr>) -> Usage {
    let mut text = format!(
        "usage: {} COMMAND [ARGUMENT]...\n\ncommands:\n",
        program.escape_ascii()
    );
    for command in settings.commands.iter() {
        text += &format!("  {}\n", command.name);
    }
    text += "\nA link to this file, or a copy, runs the command that it is named after.";
    match first_argument.map(CStr::to_bytes) {
        Some(b"-h" | b"--help") => Usage::Requested(text),
        Some(word) => Usage::Mistaken(format!(
            "error: there is no such command: `{}`\n{text}",
            word.escape_ascii()
        )),
        None => Usage::Mistaken(format!("error: no command was named\n{text}")),
    }
}

#[cfg(test)]
mod tests {
    use pyembed_format::BundlePath;

    use super::*;

    /// The script and `sys.argv`, in one line.
    fn chosen(start: Start, path: &CStr, name: &CStr, arguments: &[&CStr]) -> String {
        let commands = [("a", "bin/a"), ("b", "bin/app-entry-2")].map(|(name, script)| Command {
            name,
            script: BundlePath::new(script),
        });
        let settings = Settings {
            start,
            commands: List::of(&commands),
            arguments: List::of(&["fixed"]),
            ..Settings::default()
        };
        let call = Call {
            path,
            name,
            arguments,
        };
        match choose(&settings, &call) {
            Ok(Chosen {
                settings,
                arguments,
            }) => match settings.start {
                Start::Script(script) => format!("{script} {arguments:?}"),
                other => format!("{other:?} {arguments:?}"),
            },
            Err(Usage::Requested(text) | Usage::Mistaken(text)) => text,
        }
    }

    #[test]
    fn the_name_beats_the_default_which_beats_the_first_argument() {
        let default = Start::Module("m");
        assert_eq!(
            chosen(default, c"/x/a", c"a", &[c"b"]),
            r#"bin/a ["/x/a", "fixed", "b"]"#
        );
        assert_eq!(
            chosen(default, c"/a/x", c"x", &[c"b"]),
            r#"Module("m") ["/a/x", "fixed", "b"]"#
        );
        assert_eq!(
            chosen(Start::Interpreter, c"x", c"x", &[c"b", c"a"]),
            r#"bin/app-entry-2 ["/__bundle__/bin/b", "fixed", "a"]"#
        );
    }

    #[test]
    fn a_name_given_on_purpose_beats_the_files() {
        let start = Start::Interpreter;
        assert_eq!(
            chosen(start, c"b", c"/x/a", &[]),
            r#"bin/a ["/__bundle__/bin/a", "fixed"]"#
        );
        assert_eq!(chosen(start, c"a", c"", &[]), r#"bin/a ["a", "fixed"]"#);
    }

    #[test]
    fn an_unknown_command_is_shown_escaped() {
        let text = chosen(Start::Interpreter, c"x", c"x", &[c"\x1b[2J"]);
        assert!(text.starts_with("error: there is no such command: `\\x1b[2J`\nusage: x "));
    }
}
