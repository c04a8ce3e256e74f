//! The third phase: follows imports, to decide how much of the distribution the app gets.

mod checks;
mod data;
mod headers;
mod modules;
mod prune;
mod reachable;
mod startup;
mod unresolved;

use anyhow::Result;
use pyembed_format::BundlePathBuf;

pub use self::data::{HostPaths, StandIn};
use self::modules::Modules;
use self::reachable::Reachable;
pub use self::unresolved::report as report_unresolved;
use super::collect::Collected;
use super::compile::Compiled;
use super::databases;
use super::file::{File, Kind};
use super::intake;
use super::job::Job;
use super::layout::own_directory;
use super::tree::Tree;
use crate::config::{Compression, Stdlib};

pub struct Selected<'a> {
    /// What was compiled, less what is out of reach, with the data that native modules read.
    pub tree: Tree<'a>,
    pub host_paths: HostPaths,
    /// The file that names the standard modules which were left out.
    pub pruned_list: Option<BundlePathBuf>,
    /// The files of the modules that are imported at once, in that order.
    pub startup_modules: Vec<BundlePathBuf>,
}

pub fn select<'a>(
    job: &Job,
    collected: &Collected,
    compiled: &'a Compiled,
) -> Result<Selected<'a>> {
    let modules = Modules::new(job, collected, compiled)?;
    checks::entry_point(job, &modules)?;
    checks::runtime_imports(job, &modules)?;

    let mut tree = Tree::over(&compiled.tree);
    let mut pruned_list = None;
    let mut only_reachable = None;
    if job.app.stdlib == Stdlib::Used {
        let reachable = Reachable::find(job, &modules)?;
        let pruning = prune::Pruning::of(job, &compiled.tree, &reachable);
        tree.remove_where(|path| pruning.removes(path));
        let list = own_directory().join("pruned.txt");
        tree.add_file(list.clone(), File::generated(pruning.left_out.join("\n")));
        pruned_list = Some(list);
        only_reachable = Some(reachable);
    } else if job.app.compression == Compression::Max && !collected.is_plain_python() {
        let reachable = Reachable::find(job, &modules)?;
        let bytecode = prune::unreachable_bytecode(job, &compiled.tree, &reachable);
        tree.remove_where(|path| bytecode.contains(path));
    } else if !job.distribution.target.has_file_system() && !collected.is_plain_python() {
        // There all else is compressed, so raw bytecode would be half of a small bundle.
        let reachable = Reachable::find(job, &modules)?;
        for path in prune::unreachable_bytecode(job, &compiled.tree, &reachable) {
            if let Some(file) = compiled.tree.file(&path) {
                let kind = Kind::SpareBytecode;
                tree.replace_file(
                    path,
                    File {
                        kind,
                        ..file.clone()
                    },
                );
            }
        }
    }

    let is_kept = |module: &str| match &only_reachable {
        Some(reachable) => reachable.modules.contains(module),
        None => true,
    };
    let data = data::list(job, &tree, &is_kept)?;
    tree.merge(intake::read_unless_excluded(job, data.listing)?);
    databases::prepare(job, &collected.sources, &mut tree)?;
    Ok(Selected {
        tree,
        host_paths: data.host_paths,
        pruned_list,
        startup_modules: startup::modules(&modules, collected),
    })
}
