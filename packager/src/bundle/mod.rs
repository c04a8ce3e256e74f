//! Turns the app, its installed requirements and the distribution into a bundle.
//!
//! `collect` decides what goes in, `compile` adds bytecode, `prune` drops what is out of reach, `native` adds
//! libraries, `compress` shrinks, `order` lays out, and `write` streams it all to the output.

mod blob;
mod collect;
mod compile;
mod compress;
mod embedded;
#[cfg(feature = "cli")]
mod executable;
mod foreign;
pub mod glibc;
mod inventory;
mod linked_in;
mod modules;
mod native;
mod objects;
mod order;
mod prune;
mod relocate;
mod start;
mod sysconfig;
mod tree;
#[cfg(feature = "cli")]
mod trial;
mod write;

use anyhow::Result;
use pyembed_format::raw_settings as settings;

use crate::Context;
use crate::config::python::PythonVersion;
use crate::config::{App, Compression, Start, Stdlib};
use crate::install::Packages;
use crate::python::{BuildPython, TargetPython};
pub use embedded::{relocated_archive, write_embedded};
use modules::Modules;
use native::Survey;
use objects::Objects;
use relocate::Relocation;
use tree::Tree;
use write::Contents;
#[cfg(feature = "cli")]
pub use {
    blob::map_file,
    executable::write_executable,
    inventory::{INVENTORY_PATH, Project},
    write::replace_file,
};

/// What every step reads.
pub struct Inputs<'a> {
    pub app: &'a App,
    pub distribution: &'a TargetPython,
    pub build_python: &'a BuildPython,
    pub installation: Option<&'a Packages>,
    pub context: &'a Context,
}

impl Inputs<'_> {
    /// The path of the standard library in the bundle.
    fn stdlib(&self) -> Vec<u8> {
        let facts = &self.distribution.facts;
        let usual = || format!("lib/python3.{}", self.distribution.version.minor).into_bytes();
        facts
            .stdlib
            .strip_prefix(&self.distribution.prefix)
            .map_or_else(|_| usual(), |path| tree::bytes(path).to_vec())
    }

    /// The path of the interpreter in the bundle.
    fn python(&self) -> Vec<u8> {
        format!("bin/python3.{}", self.distribution.version.minor).into_bytes()
    }
}

/// Makes all that a bundle holds. Without a `runtime`, it is for a Rust program that links Python itself.
fn assemble(inputs: &Inputs, runtime: Option<&'static [u8]>) -> Result<(Contents, Survey)> {
    let (objects, relocation) = (
        Objects::open(&inputs.context.cache)?,
        Relocation::of(inputs.distribution),
    );
    let mut tree = Tree::default();
    let roots = {
        let _phase = inputs.context.report.phase("Collecting");
        let roots = collect::code(&mut tree, inputs)?;
        collect::apply_exclusions(&mut tree, inputs);
        start::add_entry_point(&mut tree, inputs, &roots)?;
        tree.read_new_files(&relocation)?;
        roots
    };
    let compiled = compile::all(&mut tree, inputs, &objects)?;

    let phase = inputs
        .context
        .report
        .phase("Following imports and libraries");
    let modules = Modules::new(&tree, inputs, &roots, &compiled);
    start::check(&modules, inputs)?;
    start::check_runtime_imports(&modules, inputs)?;
    let first_modules = order::first_modules(&modules, inputs);
    let reached = (inputs.app.stdlib == Stdlib::Used)
        .then(|| prune::reach(&modules, inputs))
        .transpose()?;
    if let Some(reached) = &reached {
        prune::remove_the_rest(&mut tree, inputs, reached);
    } else if inputs.app.compression == Compression::Max
        && !matches!(inputs.app.start, Start::Interpreter)
    {
        let reachable = prune::reach(&modules, inputs)?;
        prune::remove_other_bytecode(&mut tree, inputs, &reachable);
    }
    collect::data(&mut tree, inputs, &relocation, &|module| {
        reached.as_ref().is_none_or(|reached| reached.has(module))
    })?;
    collect::apply_exclusions(&mut tree, inputs);
    collect::interpreter(&mut tree, inputs, runtime);
    let survey = native::add_libraries(&mut tree, inputs, &relocation)?;
    foreign::report(&tree, inputs)?;
    inventory::add(&mut tree, inputs, &objects)?;
    collect::mark_extracted(&mut tree, inputs, &roots);
    describe(&mut tree, inputs);
    drop(phase);

    let compressed = compress::all(&tree, inputs, &objects)?;
    let first = order::first_files(&tree, inputs, first_modules, &survey);
    Ok((Contents::lay_out(&tree, &first, compressed)?, survey))
}

fn describe(tree: &mut Tree, inputs: &Inputs) {
    let app = inputs.app;
    let PythonVersion {
        major,
        minor,
        patch,
    } = inputs.distribution.version;
    tree.set(settings::NAME, &app.name);
    tree.set(settings::PYTHON_VERSION, format!("{major}.{minor}.{patch}"));
    tree.set(settings::CACHE_TAG, &inputs.build_python.release.cache_tag);
    tree.set(settings::EXECUTABLE, inputs.python());
    tree.set(settings::STDLIB, inputs.stdlib());
    if app.lazy_imports {
        tree.set(settings::LAZY_IMPORTS, app.eager_imports.join(","));
    }
    let packages = inputs.distribution.facts.packages.as_bytes();
    let customises_site = |name: &[u8]| {
        name.ends_with(b".pth") || name.ends_with(b".start") || name.starts_with(b"sitecustomize")
    };
    let is_plain_site = !tree.children(packages).any(customises_site);
    for (key, is_set) in [
        (settings::FAST_EXIT, app.fast_exit),
        (settings::NO_INTERPRETER, !app.interpreter),
        (settings::PLAIN_SITE, is_plain_site),
    ] {
        if is_set {
            tree.set(key, "");
        }
    }
}
