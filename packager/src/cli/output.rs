//! Hands a command's results to the user, on standard output or in a file.

use std::fmt::Display;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use crate::bundle;
use crate::report::{self, Report, hinted};

pub fn print_result(result: &(impl Display + Serialize), as_json: bool) -> Result<()> {
    let text = if as_json {
        to_json(result)?
    } else {
        result.to_string()
    };
    Ok(report::print(text.as_bytes())?)
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

/// Replaces `path`, unless it is the command's `input` or no regular file.
pub fn write_document(path: &Path, text: &str, input: &Path, report: &Report) -> Result<()> {
    if path.is_symlink() || (path.exists() && !path.is_file()) {
        return Err(refusal("the output is not a regular file", path));
    }
    if path.exists() && same_file::is_same_file(path, input)? {
        return Err(refusal("the output would overwrite the input", path));
    }
    bundle::replace_file(path, |file| Ok(file.write_all(text.as_bytes())?))?;
    report.status(format_args!("Wrote `{}`", path.display()));
    Ok(())
}

fn refusal(cause: &str, path: &Path) -> anyhow::Error {
    let cause = format!("{cause}: `{}`", path.display());
    hinted(cause, "choose another path")
}
