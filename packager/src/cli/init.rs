//! `packager init`: writes an `app.toml`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::init;
use crate::report::Report;

#[derive(Args)]
pub struct Arguments {
    #[arg(default_value = ".")]
    directory: PathBuf,
}

pub fn run(arguments: &Arguments, report: &Report) -> Result<()> {
    let written = init::write_app_toml(&arguments.directory, report)?;
    let path = written.to_string_lossy();
    let quoted = shlex::try_quote(&path)?;
    report.status(format_args!(
        "Wrote `{path}`; build it with `packager build {quoted}`"
    ));
    Ok(())
}
