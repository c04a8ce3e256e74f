//! One build's search for a Python, which passes over those that cannot be bundled.

use std::fmt::Display;
use std::path::PathBuf;

use super::locate::Pythons;
use crate::Context;
use crate::config::python::PythonRequest;
use crate::interpreter::Series;
use crate::target::Target;

pub struct Search<'a> {
    pub request: &'a PythonRequest,
    pub target: Target,
    pub context: &'a Context,
    /// Whether the Python is only to build with, so that its source is of little interest.
    pub is_for_twin: bool,
    /// What has been tried in vain: interpreters, and directories with no working one.
    rejected: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    pub fn new(request: &'a PythonRequest, target: Target, context: &'a Context) -> Self {
        Self {
            request,
            target,
            context,
            is_for_twin: false,
            rejected: Vec::new(),
        }
    }

    pub fn series(&self, minor: u32) -> Series {
        Series {
            minor,
            free_threaded: self.request.free_threaded,
        }
    }

    /// Says that the Python comes from another source than the default.
    pub fn announce(&self, message: impl Display) {
        if self.is_for_twin {
            self.context.report.detail(message);
        } else {
            self.context.report.note(message);
        }
    }

    pub fn reject(&mut self, path: PathBuf, error: &anyhow::Error) {
        // The hint is left out, since the remedy is ours to take.
        let message = format!("{error:#}");
        let (cause, _hint) = message.split_once("\nhint:").unwrap_or((&message, ""));
        self.context.report.warn(format_args!(
            "passing over the Python at `{}`: {cause}",
            path.display()
        ));
        self.rejected.push(path);
    }

    pub fn has_rejected(&self, found: &Pythons) -> bool {
        self.rejected.contains(&found.bundled.executable)
    }

    /// The Python in `directory`, unless it has been rejected or is now.
    pub fn try_directory(&mut self, directory: PathBuf) -> Option<Pythons> {
        if self.rejected.contains(&directory) {
            return None;
        }
        match Pythons::in_directory(&directory, self.target, self.context) {
            Ok(found) if self.has_rejected(&found) => None,
            Ok(found) => Some(found),
            Err(error) => {
                self.reject(directory, &error);
                None
            }
        }
    }
}
