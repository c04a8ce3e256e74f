//! `packager verify`: checks every file in an executable against its hash.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use indicatif::DecimalBytes;
use rayon::prelude::*;

use crate::reader::{self, Item, Reader};
use crate::report::Report;

#[derive(Args)]
pub struct Arguments {
    file: PathBuf,
}

pub fn run(arguments: &Arguments, report: &Report) -> Result<()> {
    let path = &arguments.file;
    reader::open(path, |reader| verify(reader, path, report))
}

fn verify(reader: &Reader, path: &Path, report: &Report) -> Result<()> {
    let files: Vec<_> = reader.files().collect();
    let failures = find_damage(reader, &files, report);
    for failure in &failures {
        report.detail(failure);
    }
    let count = files.len();
    let path = path.display();
    if let Some(first) = failures.first() {
        let failed = failures.len();
        bail!("{failed} of {count} files in `{path}` failed: {first}");
    }
    let size = DecimalBytes(files.iter().map(|file| file.entry.size()).sum());
    report.status(format_args!("Verified {count} files ({size}) in `{path}`"));
    Ok(())
}

fn find_damage<'a>(
    reader: &Reader<'a>,
    files: &[&Item<'a>],
    report: &Report,
) -> Vec<anyhow::Error> {
    let phase = report.phase("Verifying");
    phase.set_total(files.len() as u64);
    files
        .par_iter()
        .filter_map(|file| {
            phase.advance(1);
            reader.copy(file, &mut io::sink()).err()
        })
        .collect()
}
