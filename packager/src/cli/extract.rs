//! `packager extract`: unpacks an executable's files.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::reader;
use crate::report::Report;

#[derive(Args)]
pub struct Arguments {
    file: PathBuf,
    directory: PathBuf,
}

pub fn run(arguments: &Arguments, report: &Report) -> Result<()> {
    let Arguments { file, directory } = arguments;
    reader::open(file, |reader| {
        reader::extract(reader, directory, report)?;
        let count = reader.files().count();
        let directory = directory.display();
        report.status(format_args!("Extracted {count} files to `{directory}`"));
        Ok(())
    })
}
