//! The last phase: compresses the files, orders them, and lays the bundle out with its settings.

mod compress;
mod dictionary;
mod extract;
mod for_tools;
mod index;
mod order;
mod owners;
mod settings;
mod units;

use anyhow::Result;
use pyembed_format::BundlePath;

use self::extract::Extracted;
use self::index::Index;
pub use self::index::Packed;
use super::collect::Collected;
use super::job::Job;
use super::link::Linked;
use super::objects::Objects;
use super::select::Selected;
use crate::config::Files;

pub fn pack(
    job: &Job,
    collected: &Collected,
    selected: &Selected,
    linked: &Linked,
    objects: &Objects,
) -> Result<Packed> {
    let tree = &linked.tree;
    let extracted = Extracted::find(job, tree, &collected.sources);
    let compressed = compress::compress(job, linked, objects)?;
    let builder = settings::builder(job, collected, selected, linked, &extracted);
    let page_size = job.distribution.target.machine().largest_page();
    let builder = builder.with_page_size(page_size);

    let mut index = Index::new(builder, tree, &compressed, &extracted);
    let startup = order::startup_files(job, linked, &selected.startup_modules);
    for path in &startup {
        index.add(path)?;
    }
    index.end_startup();
    for path in order::other_entries(tree, &startup) {
        index.add(path)?;
    }
    let for_tools = for_tools::entries(job, linked);
    for (path, original) in &for_tools {
        if path != *original {
            index.add_as(path, original)?;
        }
    }
    if job.app.files != Files::Memory && job.distribution.target.has_file_system() {
        let table = units::table(job, collected, linked, &extracted, &for_tools)?;
        index.add_raw(BundlePath::new(pyembed_format::units::PATH), table)?;
    }
    index.finish()
}
