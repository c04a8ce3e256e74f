//! CPython's C headers, with which cffi, Cython and pip compile extension modules at run time.

use anyhow::Result;
use pyembed_format::BundlePath;

use crate::bundle::file::Origin;
use crate::bundle::intake::{Listed, Listing, Walk};
use crate::bundle::job::Job;

const CONFIGURATION: &str = "pyconfig.h";

pub fn list(job: &Job) -> Result<Listing> {
    let facts = &job.distribution.facts;
    let include = job.distribution.prefix.join("include");
    let directory = include.join(&facts.header_directory);
    if !directory.join("Python.h").is_file() {
        let message = "the distribution has no C headers, so the app cannot compile extensions";
        job.report.detail(message);
        return Ok(Listing::default());
    }
    let walk = Walk {
        origin: Origin::Distribution,
        is_skipped: &|_, _| false,
        job,
    };
    let destination = BundlePath::new("include").join(&facts.header_directory);
    let mut listing = walk.list(&directory, &destination)?;

    // Debian's only includes the one for the CPU, from among the host's own headers.
    let for_cpu = include.join(&facts.multiarch).join(&facts.header_directory);
    let for_cpu = for_cpu.join(CONFIGURATION);
    if for_cpu.is_file() {
        let file = Listed::on_disk(&for_cpu, Origin::Distribution);
        listing.add_file(destination.join(CONFIGURATION), file);
    }
    Ok(listing)
}
