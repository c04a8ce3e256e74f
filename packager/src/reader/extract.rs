//! Unpacks a bundle.
//!
//! Every entry is created anew, so nothing is overwritten and no existing link is followed.
//! `std::fs` is used because `fs_err` would put the bundle's names into messages unescaped.

use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context as _, Result};
use pyembed_format::{BundlePath, Entry, Flags, Kind};

use super::contents::Reader;
use super::index::Item;
use crate::path_bytes;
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
    for item in reader.items.iter().filter(|item| !item.path.is_root()) {
        let path = destination(directory, item);
        let failed = || format!("cannot write `{}`", printable(path_bytes::of(&path)));
        let file = create(&path, item.entry).with_context(failed)?;
        if is_top_level(item) {
            created.push(path.clone());
        }
        if let Some(mut file) = file {
            reader.copy(item, &mut file).with_context(failed)?;
        }
        phase.advance(1);
    }
    Ok(())
}

/// Makes a directory or a link, or else an empty file, which is returned to be filled.
fn create(path: &Path, entry: Entry) -> io::Result<Option<fs::File>> {
    match entry.kind() {
        Kind::Directory => fs::create_dir(path)?,
        Kind::Link => symlink(path_bytes::to_path(entry.link_text()), path)?,
        Kind::File(_) => {
            let is_executable = entry.has(Flags::EXECUTABLE);
            let file = fs::File::options()
                .write(true)
                .create_new(true)
                .mode(if is_executable { 0o777 } else { 0o666 })
                .open(path)?;
            return Ok(Some(file));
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
    directory.join(path_bytes::to_path(&item.path))
}
