//! Records which projects the bundle's parts come from, where only the build machine knows.
//!
//! The records of conda and dpkg belong to others, and may be missing, cleaned up or unreadable.
//! That never fails a build: the inventory then says less.

mod conda;
mod debian;
mod linked_in;
mod project;
mod record;
mod standalone;

use std::io::Write as _;
use std::path::Path;

use anyhow::Result;

use self::project::ThirdPartyFile;
pub use self::project::{Project, purl};
#[cfg(feature = "cli")]
pub use self::record::Wanted;
pub use self::record::{RECORD_PATH, Record};
use super::libraries::Dependencies;
use crate::bundle::file::{File, Origin};
use crate::bundle::job::Job;
use crate::bundle::objects::Objects;
use crate::bundle::tree::Tree;
use crate::config::Stdlib;
use crate::snapshot::Key;

/// Holds a JSON list of [`Project`]s.
pub const INVENTORY_PATH: &str = ".packager/inventory.json";
/// Holds another such list: the runtime, and then what is compiled into it.
pub const RUNTIME_INVENTORY_PATH: &str = ".packager/runtime.json";
/// Raise this whenever the same records would give another inventory, so that none is stale.
const REVISION: &str = "2";
/// What the inventory may add, compressed, to a bundle that was asked to be small.
const SMALL_BUDGET: usize = 9000;
/// Near enough to the bundle's own level to judge that by.
const ESTIMATE_LEVEL: i32 = 9;

pub fn file(job: &Job, tree: &Tree, needs: &Dependencies, objects: &Objects) -> Result<File> {
    let prefix = &job.distribution.prefix;
    let is_small = job.app.stdlib == Stdlib::Used;
    let files = third_party_files(job, tree);
    let linked_in = linked_in::projects(job, tree, needs);
    let licenses = standalone::license_directory(job.distribution);

    let mut key = Key::default();
    key.add(INVENTORY_PATH)
        .add(REVISION)
        .add(env!("CARGO_PKG_VERSION"))
        .add([u8::from(is_small)])
        .add(serde_json::to_vec(&linked_in)?);
    for database in [
        &conda::records(prefix),
        &licenses,
        Path::new(debian::STATUS),
    ] {
        // A distribution has at most one of the three.
        if let Ok(status) = database.metadata() {
            key.add_identity(&status);
        }
    }
    for file in &files {
        key.add(file.path).add_path(file.source);
    }

    let object = objects.get_or_make(&key, |output| {
        let mut projects = conda::projects(prefix, &files);
        projects.extend(debian::projects(&files));
        projects.extend(standalone::with_texts(linked_in, &licenses));
        projects.sort_by(|one, other| one.name.cmp(&other.name));
        if is_small {
            drop_longest_texts(&mut projects)?;
        }
        output.write_all(&serde_json::to_vec(&projects)?)?;
        Ok(Vec::new())
    })?;
    Ok(File::generated(object.data.read()?))
}

fn third_party_files<'a>(job: &Job, tree: &'a Tree) -> Vec<ThirdPartyFile<'a>> {
    let mut files = Vec::new();
    for (path, file) in tree.files() {
        if file.origin == Origin::Distribution
            && !path.starts_with(&job.layout.stdlib)
            && *path != *job.layout.interpreter
            && let Some(source) = &file.source
        {
            files.push(ThirdPartyFile {
                path,
                source,
                is_library: file.is_native(),
            });
        }
    }
    files
}

/// Leaves out licence texts until the rest fits the budget. Each project keeps its licence's name.
fn drop_longest_texts(projects: &mut [Project]) -> Result<()> {
    loop {
        let json = serde_json::to_vec(projects)?;
        if zstd::bulk::compress(&json, ESTIMATE_LEVEL)?.len() <= SMALL_BUDGET {
            return Ok(());
        }
        let with_texts = projects.iter_mut().filter(|it| !it.texts.is_empty());
        match with_texts.max_by_key(|project| project.text_length()) {
            Some(longest) => longest.texts.clear(),
            None => return Ok(()),
        }
    }
}
