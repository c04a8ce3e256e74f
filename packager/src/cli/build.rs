//! `packager build`: writes the executable.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::source::{Output, Source};
use crate::bundle;
use crate::report::Report;

pub const EXAMPLES: &str = "\
Examples:
  packager build                            Build ./app.toml, or else the project here
  packager build tool.py -o ~/bin/tool      Choose where the executable goes
  packager build --extra server             Install one of the project's extras
  packager build dist/tool.whl              Bundle a wheel
  packager build --from httpie              Bundle a tool from the index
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
    let output = match &arguments.output {
        Some(path) => Output::File(path),
        None => Output::Default,
    };
    source.prepare(source.load()?, output, report, |inputs| {
        let default = inputs.app.default_output();
        bundle::write_executable(inputs, arguments.output.as_ref().unwrap_or(&default))
    })
}
