//! Writes a bundle as an executable, which replaces the old one only after a trial start.

use std::path::Path;

use anyhow::Result;
use indicatif::DecimalBytes;

use super::draft::{Draft, Mode, fill_buffered};
use super::job::Inputs;
use super::link::Launch;
use super::phases::{Assembled, assemble};
use crate::interpreter::Unusable;
use crate::platform::{self, Platform, Trial};
use crate::report::hinted;

pub fn write_executable(inputs: &Inputs, output: &Path) -> Result<()> {
    let report = &inputs.context.report;
    let python = inputs.distribution;
    let platform = platform::with_payload(python.target, python.series());
    let Assembled { bundle, hosts, .. } = assemble(inputs, Launch::Standalone)?;

    let progress = report.phase("Writing");
    let launcher = platform.launcher(inputs.app, bundle.length())?;
    let draft = Draft::write(output, Mode::Executable, |file| {
        fill_buffered(file, |stream| {
            stream.write_all(&launcher)?;
            bundle.write_to(stream)
        })?;
        platform.finish_executable(file)
    })?;
    drop(progress);
    try_and_put_in_place(draft, output, &hosts, &*platform, inputs)
}

pub fn try_and_put_in_place(
    draft: Draft,
    output: &Path,
    hosts: &str,
    platform: &dyn Platform,
    inputs: &Inputs,
) -> Result<()> {
    let report = &inputs.context.report;
    let size = fs_err::metadata(&draft.path)?.len();
    check_starts(&draft.path, platform, inputs)?;
    draft.put_in_place()?;

    report.status(hosts);
    report.status(format_args!(
        "Built `{}` ({})",
        output.display(),
        DecimalBytes(size)
    ));
    Ok(())
}

fn check_starts(executable: &Path, platform: &dyn Platform, inputs: &Inputs) -> Result<()> {
    let report = &inputs.context.report;
    let _progress = report.phase("Starting it once");
    let target = inputs.distribution.target;
    let trial = if target.is_build_machine() {
        platform.try_start(executable)?
    } else {
        Trial::Untried(format!("it is for {}", target.description()))
    };
    let how = match trial {
        Trial::Started => return Ok(()),
        Trial::Untried(reason) => {
            report.note(format_args!(
                "could not check that the executable starts: {reason}"
            ));
            return Ok(());
        }
        Trial::Failed(how) => how,
    };
    let cause = format!("the bundled interpreter does not start: {how}");
    if inputs.app.bundle_exclude.is_empty() {
        let hint = "bundle another Python with `--python`";
        Err(Unusable::error(cause, hint))
    } else {
        let hint = "check that `exclude` under `[bundle]` leaves what Python needs to start";
        Err(hinted(cause, hint))
    }
}
