//! `packager inspect`: says what an executable holds and needs.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::output::{print_result, to_json, write_document};
use crate::inspect::{Summary, licenses, sbom};
use crate::reader;
use crate::report::Report;

pub const EXAMPLE: &str = "\
Example:
  packager inspect dist/app --sbom app.cdx.json --licenses THIRD-PARTY.txt";

#[derive(Args)]
pub struct Arguments {
    /// An executable that `packager` built, or a Rust program that embeds a bundle
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Show the size of every entry, not only of those that take 1% or more
    #[arg(long)]
    all: bool,
    /// Write a CycloneDX bill of materials
    #[arg(long, value_name = "FILE")]
    sbom: Option<PathBuf>,
    /// Write the licence texts of the third-party parts
    #[arg(long, value_name = "FILE")]
    licenses: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, report: &Report) -> Result<()> {
    let input = &arguments.file;
    let summary = reader::open(input, |reader| {
        let summary = Summary::of(reader, arguments.all)?;
        if let Some(path) = &arguments.sbom {
            let document = sbom::cyclonedx(&summary, reader, report)?;
            write_document(path, &to_json(&document)?, input, report)?;
        }
        Ok(summary)
    })?;
    if let Some(path) = &arguments.licenses {
        write_document(path, &licenses::document(&summary, report), input, report)?;
    }
    print_result(&summary, arguments.json)
}
