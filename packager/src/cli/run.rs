//! `packager run`: builds in the cache, and becomes the result.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::Args;

use super::source::{Output, Source};
use crate::cache::Cache;
use crate::config::{App, Start};
use crate::report::{Report, hinted};
use crate::target::Target;
use crate::{bundle, host};

pub const EXAMPLE: &str = "\
Example:
  packager run tool.py -- --verbose input.txt";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Arguments for the app
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

/// Returns only if the app does not start.
pub fn run(arguments: &Arguments, report: Report) -> Result<()> {
    let source = &arguments.source;
    let app = source.load_for_this_machine(&report)?;
    let cache = Cache::open()?;
    let directory = cache.new_run()?;
    let executable = RefCell::new(PathBuf::new());
    source.prepare(
        app,
        Target::HOST,
        Output::None,
        report.without_status(),
        |inputs| {
            executable.replace(directory.join(executable_name(inputs.app)));
            bundle::write_executable(inputs, &executable.borrow())
        },
    )?;
    let executable = executable.into_inner();

    let error = host::become_program(Command::new(&executable).args(&arguments.arguments));
    let cause = format!("cannot run `{}`: {error}", executable.display());
    if error.kind() == ErrorKind::PermissionDenied {
        let hint = "set `PACKAGER_CACHE_DIR` to a directory from which programs may run";
        return Err(hinted(cause, hint));
    }
    Err(anyhow::anyhow!(cause))
}

/// The app's name may be that of one of its commands, which would then overrule `--command`.
fn executable_name(app: &App) -> String {
    match &app.start {
        Start::Command(command) if app.invocation.commands.contains(&app.name) => {
            format!("{command}{}", Target::HOST.program_suffix())
        }
        _ => app.file_name(Target::HOST),
    }
}
