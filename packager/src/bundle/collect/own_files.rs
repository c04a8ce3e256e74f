//! Lists directories of the app's own, without what is excluded, private or the build's output.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use pyembed_format::{Bundle, BundlePath};

use crate::bundle::blob::map_file;
use crate::bundle::draft::PARTIAL_PREFIX;
use crate::bundle::file::Origin;
use crate::bundle::intake::{Listing, Walk};
use crate::bundle::job::Job;
use crate::bundle::layout::LIBRARY_HEADER;
use crate::report::hinted;
use crate::sources::Selection;

/// In its methods, `root` is the directory on `sys.path` that holds the files.
pub struct OwnFiles<'a> {
    selection: Selection<'a>,
    outputs: Outputs,
    job: &'a Job<'a>,
}

impl<'a> OwnFiles<'a> {
    pub fn of(job: &'a Job<'a>) -> Self {
        Self {
            selection: Selection::new(job.app),
            outputs: Outputs::of(job),
            job,
        }
    }

    pub fn keeps(&self, path: &Path, is_directory: bool, root: &Path) -> bool {
        let is_output = !is_directory && self.outputs.includes(path);
        !is_output && self.selection.keeps(path, is_directory, root)
    }

    pub fn list(&self, directory: &Path, destination: &BundlePath, root: &Path) -> Result<Listing> {
        let walk = Walk {
            origin: Origin::App,
            is_skipped: &|path, is_directory| !self.keeps(path, is_directory, root),
            job: self.job,
        };
        let listing = walk.list(directory, destination)?;
        let files = listing
            .below(destination)
            .filter_map(|path| listing.file(path)?.disk_path());
        self.review(files.collect(), root);
        Ok(listing)
    }

    /// Looks for secrets among files that are bundled.
    pub fn review(&self, files: Vec<&Path>, root: &Path) {
        self.selection.review(files, root);
    }

    /// Refuses an output that would replace `input`, or one of the user's files in it.
    pub fn check_output_spares(&self, input: &Path) -> Result<()> {
        let output = &self.outputs.chosen;
        let is_users = output.starts_with(input)
            && output.is_file()
            && fs_err::metadata(output)?.len() > 0
            && !is_bundled_executable(output);
        if is_users {
            let cause = format!(
                "the output would overwrite an input: `{}`",
                output.display()
            );
            return Err(hinted(cause, "choose another path with `-o`"));
        }
        Ok(())
    }

    /// The directories that belong in the bundle only if something in them does, inner ones first.
    ///
    /// One that was searched in vain for `include` stays left out. One that only ever held our
    /// output must not make the second build differ from the first.
    pub fn incidental_directories(&self) -> Vec<PathBuf> {
        let mut directories = self.selection.passages();
        directories.extend(self.outputs.directories().map(Path::to_owned));
        directories
    }

    /// Says what was left out, and what is bundled though it may be private.
    pub fn report(&self) {
        self.selection.report(self.job.report);
    }
}

/// Where builds of this app write, which may be among its sources.
struct Outputs {
    default: PathBuf,
    chosen: PathBuf,
}

impl Outputs {
    fn of(job: &Job) -> Self {
        let app = job.app;
        let default = without_dots(&app.default_output(job.distribution.target));
        Self {
            chosen: without_dots(app.output.as_ref().unwrap_or(&default)),
            default,
        }
    }

    /// Every directory above an output, from the inside out.
    fn directories(&self) -> impl Iterator<Item = &Path> {
        let above_default = self.default.ancestors().skip(1);
        above_default.chain(self.chosen.ancestors().skip(1))
    }

    /// Whether a file is the output of this build or of an earlier one.
    fn includes(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().as_encoded_bytes();
        if file == self.chosen || name.starts_with(PARTIAL_PREFIX.as_bytes()) {
            return true;
        }
        let directory = file.parent();
        let is_beside = directory == self.default.parent() || directory == self.chosen.parent();
        is_beside && (name == LIBRARY_HEADER.as_bytes() || is_bundled_executable(file))
    }
}

fn is_bundled_executable(path: &Path) -> bool {
    // Opening a pipe would block.
    if !path.is_file() {
        return false;
    }
    // A file that cannot be read is listed like any other, and reading it reports the error.
    let Ok(contents) = map_file(path) else {
        return false;
    };
    crate::platform::is_executable(&contents) && Bundle::find(&contents).is_ok()
}

/// Resolves `.` and `..` in an absolute path, without following links.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
}
