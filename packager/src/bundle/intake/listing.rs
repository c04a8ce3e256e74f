//! Files that are meant for the bundle but not yet read, and how they are read.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::relocate::Relocation;
use crate::bundle::blob::Blob;
use crate::bundle::file::{File, Kind, Origin};
use crate::bundle::job::Job;
use crate::bundle::layout::own_directory;
use crate::bundle::tree::Tree;
use crate::host;

pub type Listing = Tree<'static, Listed>;

pub struct Listed {
    pub origin: Origin,
    pub source: Source,
}

pub enum Source {
    Disk(Arc<Path>),
    /// The build has written these contents.
    Made(Vec<u8>),
}

impl Listed {
    pub fn on_disk(path: &Path, origin: Origin) -> Self {
        Self {
            origin,
            source: Source::Disk(path.into()),
        }
    }

    pub fn disk_path(&self) -> Option<&Path> {
        match &self.source {
            Source::Disk(path) => Some(path),
            Source::Made(_) => None,
        }
    }
}

/// Leaves out what `exclude` under `[bundle]` matches, and never opens it.
///
/// What the build adds by itself does not come this way: a pattern such as `*.pyc` is meant for
/// stale files, and not for the new bytecode.
pub fn read_unless_excluded(job: &Job, mut listing: Listing) -> Result<Tree<'static>> {
    let patterns = &job.app.bundle_exclude;
    if !patterns.is_empty() {
        listing.remove_where(|path| {
            !path.starts_with(own_directory()) && patterns.is_match(host::path_of(path))
        });
    }
    read(job, listing)
}

/// Hashes every file, and relocates those of the distribution.
pub fn read(job: &Job, listing: Listing) -> Result<Tree<'static>> {
    let relocation = Relocation::of(job);
    listing.convert(|Listed { origin, source }| {
        let (contents, source) = match source {
            Source::Made(bytes) => (Blob::in_memory(bytes), None),
            Source::Disk(path) if origin == Origin::Distribution => {
                (relocation.read(&path)?, Some(path))
            }
            Source::Disk(path) => (Blob::of_file(path.clone())?, Some(path)),
        };
        let kind = if job.platform.is_native(&contents.magic) {
            Kind::Native
        } else {
            Kind::Data
        };
        Ok(File {
            origin,
            kind,
            source,
            contents,
        })
    })
}
