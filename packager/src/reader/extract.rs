//! Unpacks a bundle.
//!
//! Every entry is created anew, so nothing is overwritten and no existing link is followed.
//! `std::fs` is used because `fs_err` would put the bundle's names into messages unescaped.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context as _, Result};
use pyembed_format::{BundlePath, Entry, Flags, Kind};

use super::contents::Reader;
use super::index::Item;
use crate::host;
use crate::report::{Report, hinted};
use crate::text::printable;

/// Unpacks all of a bundle into `directory`, or else leaves none of it there.
pub fn extract(reader: &Reader, directory: &Path, report: &Report) -> Result<()> {
    check_names_are_free(reader, directory)?;
    fs_err::create_dir_all(directory)?;
    let mut created = Vec::new();
    let outcome = write_all(reader, directory, &mut created, report);
    if outcome.is_err() {
        for path in created {
            // The error that stopped the work is the one worth reporting.
            let _ = remove(&path);
        }
    }
    outcome
}

fn check_names_are_free(reader: &Reader, directory: &Path) -> Result<()> {
    for item in reader.items.iter().filter(|item| is_top_level(item)) {
        let path = destination(directory, item);
        if path.is_symlink() || path.exists() {
            let name = printable(&item.path);
            let cause = format!("`{}` already holds `{name}`", directory.display());
            return Err(hinted(cause, "name a new or empty directory"));
        }
    }
    Ok(())
}

/// `created` receives each top-level path as soon as it exists.
fn write_all(
    reader: &Reader,
    directory: &Path,
    created: &mut Vec<PathBuf>,
    report: &Report,
) -> Result<()> {
    let phase = report.phase("Extracting");
    phase.set_total(reader.items.len() as u64);
    let mut links = Vec::new();
    for item in reader.items.iter().filter(|item| !item.path.is_root()) {
        if let Some(fault) = host::fault_in_name(item.path.name()) {
            let name = printable(&item.path);
            let cause = format!("this system cannot hold a name that {fault}: `{name}`");
            return Err(hinted(cause, "extract it on Linux"));
        }
        let path = destination(directory, item);
        let failed = || format!("cannot write `{}`", printable(host::bytes_of(&path)));
        let file = create(&path, item.entry).with_context(failed)?;
        if is_top_level(item) {
            created.push(path.clone());
        }
        if let Some(mut file) = file {
            reader.copy(item, &mut file).with_context(failed)?;
        }
        if item.entry.kind() == Kind::Link {
            let text = host::path_of(item.entry.link_text()).into_owned();
            links.push((text, host::path_of(&item.path).into_owned()));
        }
        phase.advance(1);
    }
    host::link_all(directory, links).context("cannot write a link")
}

/// Makes a directory, or else an empty file, which is returned to be filled. Links come last.
fn create(path: &Path, entry: Entry) -> io::Result<Option<fs::File>> {
    match entry.kind() {
        Kind::Directory => fs::create_dir(path)?,
        Kind::Link => {}
        Kind::File(_) => {
            let mut options = host::new_file_options(entry.has(Flags::EXECUTABLE));
            return options.create_new(true).open(path).map(Some);
        }
    }
    Ok(None)
}

fn remove(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    }
}

fn is_top_level(item: &Item) -> bool {
    item.path.parent() == Some(BundlePath::root())
}

fn destination(directory: &Path, item: &Item) -> PathBuf {
    directory.join(host::path_of(&item.path))
}
