//! Adds a glibc to a linked bundle, with all that the app would look for in vain on a bare host.

mod conversions;
mod credits;
mod data;
mod libraries;

use anyhow::Result;
use pyembed_format::{BundlePathBuf, Flags};

use self::credits::Credits;
use super::{Linked, Project};
use crate::Context;
use crate::bundle::file::File;
use crate::bundle::job::Job;
use crate::bundle::layout::own_directory;
use crate::bundle::select::{HostPaths, StandIn};
use crate::bundle::tree::{Body, Tree};
use crate::config::CarryGlibc;
use crate::glibc::Source;
use crate::target::GlibcVersion;

/// Holds the libraries. Unlike the runtime's own directory, it can be placed for other programs.
pub const CARRIED_DIRECTORY: &str = "lib/glibc";
/// Holds a JSON list of [`Project`]s, glibc first.
pub const CARRIED_INVENTORY_PATH: &str = ".packager/glibc/inventory.json";

/// What the settings must say of a carried glibc.
pub struct Carried {
    pub version: GlibcVersion,
    pub loader: BundlePathBuf,
    /// What the launcher loads with that loader, after the other preloads.
    pub preloads: Vec<BundlePathBuf>,
    /// Served from the bundle if the host has no such path.
    pub fallbacks: Vec<StandIn>,
}

/// What is being added, and where it comes from.
struct Additions<'a> {
    job: &'a Job<'a>,
    source: Source<'a>,
    tree: Tree<'static>,
    projects: Vec<Project>,
}

pub fn carry_glibc<'a>(
    job: &Job,
    mut linked: Linked<'a>,
    host_paths: &HostPaths,
    context: &Context,
) -> Result<Linked<'a>> {
    if job.app.carry_glibc == CarryGlibc::Never {
        return Ok(linked);
    }
    let mut added = Additions {
        job,
        source: Source {
            directory: job.app.glibc_directory.as_deref(),
            target: job.distribution.target,
            context,
        },
        tree: Tree::default(),
        projects: Vec::new(),
    };
    // It would otherwise be added as a listed directory, and replace the one that is not.
    let own = own_directory().to_owned();
    added.tree.insert(own, Body::Directory, Flags::UNLISTED);
    let mut carried = libraries::add_glibc(&mut added, &linked)?;
    let unwinder = libraries::add_unwinder(&mut added, &linked)?;
    carried.preloads.extend(unwinder);
    libraries::add_expected(&mut added, &linked)?;
    conversions::add(&mut added)?;
    data::add_locale_and_hosts(&mut added)?;
    let time_zones = data::add_time_zones(&mut added, &linked)?;
    let certificates = data::add_certificates(&mut added, host_paths)?;
    carried
        .fallbacks
        .extend([time_zones, certificates].into_iter().flatten());

    let inventory = File::generated(serde_json::to_vec(&added.projects)?);
    linked
        .tree
        .add_file(CARRIED_INVENTORY_PATH.into(), inventory);
    linked.tree.merge(added.tree);
    linked.carried = Some(carried);
    Ok(linked)
}

impl Additions<'_> {
    /// Records where some of the added files come from.
    fn credit(&mut self, credits: Credits, libraries: &[BundlePathBuf]) -> Result<()> {
        let project = credits.project(&self.source, libraries)?;
        self.projects.push(project);
        Ok(())
    }

    /// For what only the user's own directory can lack.
    fn warn_of_missing(&self, what: &str, consequence: &str) {
        self.job.report.warn(format_args!(
            "`glibc-directory` has no `{what}`, so on a host without one {consequence}"
        ));
    }
}
