//! Runs the phases in order. Each borrows the results of earlier ones and returns its own.

use anyhow::Result;

use super::collect::collect;
use super::compile::compile;
use super::job::{Inputs, Job};
use super::link::{GlibcNeed, Launch, link};
use super::objects::Objects;
use super::pack::{Packed, pack};
use super::select::select;

pub struct Assembled {
    pub bundle: Packed,
    pub glibc: GlibcNeed,
}

pub fn assemble(inputs: &Inputs, launch: Launch) -> Result<Assembled> {
    let job = Job::of(inputs);
    let objects = Objects::open(&inputs.context.cache)?;

    let collected = collect(&job, inputs.installation, inputs.build_python.path())?;
    let compiled = compile(&job, &collected, inputs.build_python, &objects)?;
    let progress = job.report.phase("Following imports and libraries");
    let selected = select(&job, &collected, &compiled)?;
    let linked = link(&job, &selected.tree, launch, &objects)?;
    drop(progress);
    let bundle = pack(&job, &collected, &selected, &linked, &objects)?;

    Ok(Assembled {
        bundle,
        glibc: linked.glibc,
    })
}
