//! The first phase: gathers all that can be imported or run, and finds what starts.

mod entry_point;
mod packages;
mod runtime_modules;
mod sources;
mod stdlib;

use std::path::Path;

use anyhow::Result;
use pyembed_format::{BundlePathBuf, Flags};

pub use self::entry_point::EntryPoint;
use super::file::File;
use super::intake;
use super::job::Job;
use super::tree::{Body, Tree};
use crate::install::Packages;

pub struct Collected {
    pub tree: Tree<'static>,
    /// The app's directories, for `sys.path`.
    pub sources: Vec<BundlePathBuf>,
    pub entry_point: EntryPoint,
}

/// `installer` is the interpreter that the packages' scripts were installed for.
pub fn collect(job: &Job, packages: Option<&Packages>, installer: &Path) -> Result<Collected> {
    let _progress = job.report.phase("Collecting");
    let mut listing = stdlib::list(job)?;
    if let Some(packages) = packages {
        listing.merge(packages::list(job, packages, installer)?);
    }
    let has_packages = listing.is_directory(&job.layout.packages);
    listing.merge(runtime_modules::list(job, has_packages));
    let sources = sources::list(job)?;
    listing.merge(sources.listing);
    let mut tree = intake::read_unless_excluded(job, listing)?;

    let plan = entry_point::plan(job, &tree, sources.script)?;
    if let (Some(path), Some(text)) = (plan.entry_point.script(), plan.generated_script) {
        let script = Body::File(File::generated(text));
        tree.insert(path.to_owned(), script, Flags::EXECUTABLE);
    }
    Ok(Collected {
        tree,
        sources: sources.directories,
        entry_point: plan.entry_point,
    })
}
