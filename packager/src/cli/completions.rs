//! `packager completions`: prints a completion script.

use anyhow::Result;
use clap::Args;

use crate::report;

pub const EXAMPLE: &str = "\
Example:
  source <(packager completions bash)";

#[derive(Args)]
pub struct Arguments {
    shell: clap_complete::Shell,
}

pub fn run(arguments: &Arguments, mut command: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "packager", &mut script);
    Ok(report::print(&script)?)
}
