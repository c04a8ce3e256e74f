//! Collects, compiles and writes the executable.

use std::path::Path;

use anyhow::{Result, bail};

use crate::Context;
use crate::config::App;
use crate::distribution::Distribution;
use crate::install::Installation;

pub fn write_executable(
    _app: &App,
    _distribution: &Distribution,
    _installation: Option<&Installation>,
    output: &Path,
    _context: &Context,
) -> Result<()> {
    bail!("this version cannot write executables: `{}`", output.display())
}
