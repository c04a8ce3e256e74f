//! Gathers the bundle's settings from the configuration and the results of the phases.

use std::collections::BTreeMap;

use pyembed_format::write::Builder;
use pyembed_format::{
    BundlePath, BundlePathBuf, Command, Files, Glibc, List, Overlay, Settings, Start, Variable,
};

use super::extract::Extracted;
use crate::bundle::collect::{self, Collected, EntryPoint};
use crate::bundle::job::Job;
use crate::bundle::link::Linked;
use crate::bundle::select::{Selected, StandIn};
use crate::bundle::writable::WritablePaths;
use crate::config;
use crate::target::Target;

/// A bundle that has its settings, and no entries yet.
pub fn builder(
    job: &Job,
    collected: &Collected,
    selected: &Selected,
    linked: &Linked,
    extracted: &Extracted,
) -> Builder {
    let app = job.app;
    let invocation = &app.invocation;
    let host_paths = &selected.host_paths;
    let eager_imports = app.eager_imports.join(",");
    let mut in_packages = linked.tree.children(&job.layout.packages);
    let writable = WritablePaths::of(job, &collected.sources, &linked.tree);
    let carried = linked.carried.as_ref();
    let mut fallbacks = overlays(&host_paths.fallbacks);
    fallbacks.extend(overlays(carried.map_or(&[][..], |it| &it.fallbacks)));
    Builder::new(&Settings {
        name: &app.name,
        python_version: &job.distribution.version.to_string(),
        cache_tag: &job.release.cache_tag,
        executable: &job.layout.interpreter,
        stdlib: &job.layout.stdlib,
        packages: &job.layout.packages,
        scripts: &job.layout.scripts,
        writable: List::of(&writable.patterns()),
        preloads: List::of(&borrowed(&linked.preloads)),
        glibc: Glibc {
            loader: carried.map(|it| &*it.loader),
            preloads: List::of(&borrowed(carried.map_or(&[][..], |it| &it.preloads))),
            always: app.carry_glibc == config::CarryGlibc::Always,
            oldest_minor: oldest_glibc_minor(job, linked),
        },
        start: match &collected.entry_point {
            EntryPoint::Interpreter => Start::Interpreter,
            EntryPoint::Script(path) => Start::Script(path),
            EntryPoint::Module(name) => Start::Module(name),
        },
        commands: List::of(&commands(collected)),
        arguments: List::of(&texts(&invocation.arguments)),
        environment: List::of(&variables(&invocation.environment)),
        options: List::of(&texts(&invocation.options.words)),
        pythonpath: invocation.pythonpath,
        safe_path: invocation.safe_path(),
        sources: List::of(&borrowed(&collected.sources)),
        overlays: List::of(&overlays(&host_paths.overlays)),
        fallbacks: List::of(&fallbacks),
        ca_file: host_paths.ca_file.as_deref(),
        pruned: selected.pruned_list.as_deref(),
        lazy_imports: app.lazy_imports.then_some(&eager_imports),
        no_interpreter: !app.interpreter,
        files: match app.files {
            config::Files::Auto => Files::Auto,
            config::Files::Memory => Files::Memory,
            config::Files::Disk => Files::Disk,
        },
        extract: !extracted.is_empty(),
        plain_site: knows_site(job) && !in_packages.any(customises_site),
        fast_exit: app.fast_exit,
        image: app.image,
    })
}

/// With no glibc to fall back on, the launcher refuses only a host on which nothing could run.
fn oldest_glibc_minor(job: &Job, linked: &Linked) -> Option<u32> {
    if linked.carried.is_some() {
        return Some(linked.glibc.version.minor);
    }
    let is_telling = linked.glibc_to_start > job.distribution.target.oldest_glibc();
    is_telling.then_some(linked.glibc_to_start.minor)
}

/// What `site` does was learnt from the build's interpreter, and depends on its system.
fn knows_site(job: &Job) -> bool {
    job.distribution.target.os() == Target::HOST.os() && job.distribution.target.has_file_system()
}

/// Whether the `site` module would act on this entry of `site-packages`.
fn customises_site(path: &BundlePath) -> bool {
    path.has_suffix(".pth")
        || path.has_suffix(".start")
        || path.name().starts_with(b"sitecustomize")
}

fn borrowed(paths: &[BundlePathBuf]) -> Vec<&BundlePath> {
    paths.iter().map(|path| &**path).collect()
}

fn texts(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

fn commands(collected: &Collected) -> Vec<Command<'_>> {
    let mut commands = Vec::new();
    for collect::Command { name, script } in &collected.commands {
        commands.push(Command { name, script });
    }
    commands
}

fn variables(environment: &BTreeMap<String, String>) -> Vec<Variable<'_>> {
    let pairs = environment.iter();
    pairs
        .map(|(name, value)| Variable { name, value })
        .collect()
}

fn overlays(stand_ins: &[StandIn]) -> Vec<Overlay<'_>> {
    let mut overlays = Vec::new();
    for StandIn { host, path } in stand_ins {
        let host = host.as_os_str().as_encoded_bytes();
        overlays.push(Overlay { host, path });
    }
    overlays
}
