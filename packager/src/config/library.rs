//! What changes about an app when it is built as a library.

use std::path::{Path, PathBuf};

use super::app::App;
use super::schema::CarryGlibc;
use crate::report::Report;
use crate::target::Target;

impl App {
    /// The keys that are only for executables are no error, so that one `app.toml` can serve both.
    pub fn into_library(mut self, report: &Report) -> Self {
        for (is_set, key, reason) in [
            (self.image, "image", "starts Python in its host's process"),
            (self.fast_exit, "fast-exit", "shuts Python down in full"),
            (
                self.carry_glibc != CarryGlibc::Never,
                "carry-glibc",
                "runs on its host's glibc",
            ),
        ] {
            if is_set {
                report.warn(format_args!(
                    "`{key}` does not apply to a library, which {reason}"
                ));
            }
        }
        (self.image, self.fast_exit) = (false, false);
        self.carry_glibc = CarryGlibc::Never;
        self.is_library = true;
        self
    }
}

/// Where the library at `path` goes when there is one for each of several targets. A linker needs
/// the same name for all, so each gets a directory.
pub fn library_for(target: Target, path: &Path) -> PathBuf {
    let directory = path.with_file_name(target.to_string());
    directory.join(path.file_name().unwrap_or_default())
}
