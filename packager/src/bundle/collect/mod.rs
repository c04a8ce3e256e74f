//! The first phase: gathers all that can be imported or run, and finds what starts.

mod entry_point;
mod neighbours;
mod own_files;
mod packages;
mod runtime_modules;
mod sources;
mod stdlib;

use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf, Flags};

pub use self::entry_point::{Command, EntryPoint};
pub use self::neighbours::Scan;
use super::file::File;
use super::intake;
use super::job::Job;
use super::tree::{Body, Tree};
use crate::install::Packages;

pub struct Collected {
    pub tree: Tree<'static>,
    /// The app's directories, for `sys.path`.
    pub sources: Vec<BundlePathBuf>,
    /// The files and directories on the disk that came along with a lone script.
    pub neighbours: Vec<PathBuf>,
    pub entry_point: EntryPoint,
    pub commands: Vec<Command>,
}

impl Collected {
    /// Each script that can start, the entry point's first.
    pub fn scripts(&self) -> impl Iterator<Item = &BundlePath> {
        let commands = self.commands.iter().map(|command| &*command.script);
        self.entry_point.script().into_iter().chain(commands)
    }

    pub fn is_plain_python(&self) -> bool {
        self.entry_point == EntryPoint::Interpreter && self.commands.is_empty()
    }
}

/// `installer` is the interpreter that the packages' scripts were installed for.
pub fn collect(
    job: &Job,
    packages: Option<&Packages>,
    installer: &Path,
    scan: Scan,
) -> Result<Collected> {
    let _progress = job.report.phase("Collecting");
    let mut listing = stdlib::list(job)?;
    if let Some(packages) = packages {
        listing.merge(packages::list(job, packages, installer)?);
    }
    let has_packages = listing.is_directory(&job.layout.packages);
    listing.merge(runtime_modules::list(job, has_packages));
    let sources = sources::list(job, &listing, scan)?;
    listing.merge(sources.listing);
    let mut tree = intake::read_unless_excluded(job, listing)?;

    job.platform
        .check_names(&mut tree.entries().map(|(path, _)| path), job.report)?;

    let plan = entry_point::plan(job, &tree, sources.script)?;
    for (path, text) in plan.generated {
        tree.insert(path, Body::File(File::generated(text)), Flags::EXECUTABLE);
    }
    Ok(Collected {
        tree,
        sources: sources.directories,
        neighbours: sources.neighbours,
        entry_point: plan.entry_point,
        commands: plan.commands,
    })
}
