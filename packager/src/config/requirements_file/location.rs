//! Finds the files and directories that requirements name.

use std::path::{Path, PathBuf};

use super::lines;
use super::problem::Problem;
use crate::config::locations::local_path;
use crate::host;

/// uv's name for its working directory, which needs no variable to be set.
const PROJECT_ROOT: &str = "${PROJECT_ROOT}";

/// What a relative path can start from.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    /// The directory of the file that holds the path.
    pub file: &'a Path,
    /// The app's directory, which stands for pip's working directory.
    pub app: &'a Path,
}

impl Places<'_> {
    /// For `-r`, `-c` and `--find-links`, which pip looks for beside the file first.
    pub fn beside_file_first(self, location: &str, fits: fn(&Path) -> bool) -> Option<PathBuf> {
        find(location, self.file, fits).or_else(|| find(location, self.app, fits))
    }

    /// For the paths that pip looks for in its working directory, though people often write them
    /// from their file.
    pub fn either(
        self,
        location: &str,
        fits: fn(&Path) -> bool,
    ) -> Result<Option<PathBuf>, Problem> {
        let from_app = find(location, self.app, fits);
        let from_file = find(location, self.file, fits);
        if let (Some(pips), Some(beside)) = (&from_app, &from_file)
            && pips != beside
            && !location.contains(PROJECT_ROOT)
        {
            return Err(Problem::new(
                format!(
                    "`{location}` could be `{}` or `{}`",
                    pips.display(),
                    beside.display()
                ),
                format!("write it from the app's directory, as `{PROJECT_ROOT}/...`"),
            ));
        }
        Ok(from_app.or(from_file))
    }

    pub fn missing(self, location: &str) -> Problem {
        let mut variables = lines::variables(location).into_iter();
        let hint = match variables.find(|name| *name != "PROJECT_ROOT") {
            Some(name) => format!("set the variable `{name}`"),
            None => format!("paths are relative to `{}`", self.file.display()),
        };
        Problem::new(
            format!("there is no such file or directory: `{location}`"),
            hint,
        )
    }
}

fn find(location: &str, directory: &Path, fits: fn(&Path) -> bool) -> Option<PathBuf> {
    let path = match location.split_once(PROJECT_ROOT) {
        Some((before, after)) if before.starts_with("file:") => {
            local_path(&format!("file:.{after}"), directory)
        }
        Some((_, after)) => directory.join(format!(".{after}")),
        None => local_path(location, directory),
    };
    if !fits(&path) {
        return None;
    }
    // It was there a moment ago, so a failure means that it is gone.
    match (path.parent(), path.file_name()) {
        // A wheel's name carries meaning, so a link to one keeps its own.
        (Some(directory), Some(name)) if path.is_file() => {
            Some(host::real_path(directory).ok()?.join(name))
        }
        _ => host::real_path(&path).ok(),
    }
}
