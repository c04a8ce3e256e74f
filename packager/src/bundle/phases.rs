//! Runs the phases in order. Each borrows the results of earlier ones and returns its own.

use std::path::PathBuf;

use anyhow::Result;

use super::collect::collect;
use super::compile::{Scanner, compile};
use super::job::{Inputs, Job};
use super::link::{Launch, carry_glibc, link};
use super::objects::Objects;
use super::pack::{Packed, pack};
use super::select::{report_unresolved, select};

pub struct Assembled {
    pub bundle: Packed,
    /// A line that says which hosts it runs on.
    pub hosts: String,
    /// The inputs that the configuration does not name.
    pub neighbours: Vec<PathBuf>,
}

pub fn assemble(inputs: &Inputs, launch: Launch) -> Result<Assembled> {
    let job = Job::of(inputs);
    let objects = Objects::open(&inputs.context.cache)?;

    let scanner = Scanner::new(&job, inputs.build_python, &objects);
    let collected = collect(
        &job,
        inputs.installation,
        inputs.build_python.path(),
        &|path, source, package| scanner.imports(path, source, package),
    )?;
    let compiled = compile(&job, &collected, inputs.build_python, &objects)?;
    let progress = job.report.phase("Following imports and libraries");
    let selected = select(&job, &collected, &compiled)?;
    // A Rust program brings modules of its own, which no bundle shows.
    if launch == Launch::Standalone {
        report_unresolved(&job, &collected, &compiled)?;
    }
    let linked = link(&job, &selected.tree, inputs.installation, launch, &objects)?;
    drop(progress);
    let linked = carry_glibc(&job, linked, &selected.host_paths, inputs.context)?;
    let bundle = pack(&job, &collected, &selected, &linked, &objects)?;

    Ok(Assembled {
        bundle,
        hosts: linked.describe_hosts(&job),
        neighbours: collected.neighbours.clone(),
    })
}
