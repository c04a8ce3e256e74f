//! `packager build`: writes the executable.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::source::Source;
use crate::bundle;
use crate::report::Report;

pub const EXAMPLES: &str = "\
Examples:
  packager build                            Build ./app.toml, or else ./pyproject.toml
  packager build tool.py -o ~/bin/tool      Choose where the executable goes
  packager build --python /usr/bin/python3  Bundle an interpreter of this machine";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Where to write the executable [default: dist/NAME beside the input]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, report: Report) -> Result<()> {
    let source = &arguments.source;
    let mut app = source.load()?;
    let output = app.choose_output(arguments.output.as_deref())?;
    source.prepare(&app, Some(&output), report, |inputs| {
        bundle::write_executable(inputs, &output)
    })
}
