//! Passes over a distribution that the user never named and that cannot be bundled.

use std::fmt::{self, Display};
use std::path::PathBuf;

use super::TargetPython;
use crate::Context;
use crate::report::hinted;

/// The distribution is at fault, and not the app or this machine, so another may do.
#[derive(Debug)]
pub struct Unusable(anyhow::Error);

impl Unusable {
    pub fn error(cause: impl Display, hint: impl Display) -> anyhow::Error {
        Self(hinted(cause, hint)).into()
    }
}

impl Display for Unusable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#}", self.0)
    }
}

impl std::error::Error for Unusable {}

/// What this build has tried in vain: interpreters, and directories with no working one.
#[derive(Default)]
pub struct Rejected(Vec<PathBuf>);

impl Rejected {
    pub fn add(&mut self, path: PathBuf, error: &anyhow::Error, context: &Context) {
        // The remedy is ours to take.
        let message = format!("{error:#}");
        let cause = message.split("\nhint:").next().unwrap_or_default();
        context.report.warn(format_args!(
            "passing over the Python at `{}`: {cause}",
            path.display()
        ));
        self.0.push(path);
    }

    pub fn has(&self, distribution: &TargetPython) -> bool {
        self.0.contains(&distribution.executable)
    }

    /// The distribution in `directory`, unless it has been rejected or is now.
    pub fn sift(&mut self, directory: PathBuf, context: &Context) -> Option<TargetPython> {
        if self.0.contains(&directory) {
            return None;
        }
        match TargetPython::in_directory(&directory, context) {
            Ok(distribution) => (!self.has(&distribution)).then_some(distribution),
            Err(error) => {
                self.add(directory, &error, context);
                None
            }
        }
    }
}
