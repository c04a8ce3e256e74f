//! Where a bundle's bytes go.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use pyembed_format::{BundlePath, Entry};
use serde::Serialize;

use super::inventory::is_distribution_library;
use crate::bundle::CARRIED_DIRECTORY;
use crate::reader::{Item, Reader};
use crate::text::printable;

/// An entry is shown if it takes at least one part in this many.
const SMALLEST_SHARE: u64 = 100;

#[derive(Serialize)]
pub struct Row {
    pub path: String,
    pub depth: usize,
    #[serde(flatten)]
    pub total: Total,
}

/// An entry with all below it.
#[derive(Clone, Copy, Serialize)]
pub struct Total {
    /// Contents that several files share count for the first alone.
    pub stored: u64,
    pub size: u64,
    pub files: u64,
    /// Whether `exclude` under `[bundle]` can drop it.
    pub excludable: bool,
}

impl Total {
    const EMPTY: Self = Self {
        stored: 0,
        size: 0,
        files: 0,
        excludable: true,
    };

    fn add(&mut self, other: Self) {
        self.stored = self.stored.saturating_add(other.stored);
        self.size = self.size.saturating_add(other.size);
        self.files += other.files;
        self.excludable &= other.excludable;
    }
}

/// Each directory is followed by what it holds, the largest first.
pub fn tree(reader: &Reader, every_entry: bool) -> Result<Vec<Row>> {
    let totals = totals_by_id(reader)?;
    let total_of = |entry: Entry| totals[entry.id() as usize];
    let root = reader.bundle.root()?;
    let least_shown = if every_entry {
        0
    } else {
        (total_of(root).stored / SMALLEST_SHARE).max(1)
    };

    let mut rows = Vec::new();
    let mut pending = vec![root];
    while let Some(entry) = pending.pop() {
        if entry.id() != root.id() {
            rows.push(row(reader.item(entry), total_of(entry)));
        }
        let mut children = entry.children().collect::<Result<Vec<_>, _>>()?;
        children.retain(|&child| total_of(child).stored >= least_shown);
        children.sort_by_key(|&child| Reverse(total_of(child).stored));
        pending.extend(children.into_iter().rev());
    }
    Ok(rows)
}

fn row(item: &Item, total: Total) -> Row {
    let slash = if item.entry.is_directory() { "/" } else { "" };
    Row {
        path: printable(&item.path) + slash,
        depth: item.path.names().count() - 1,
        total,
    }
}

fn totals_by_id(reader: &Reader) -> Result<Vec<Total>> {
    let mut totals = vec![Total::EMPTY; reader.items.len()];
    let mut counted = HashSet::new();
    for file in reader.files() {
        let stored = file.entry.stored().len() as u64;
        let is_first_use = counted.insert((file.entry.offset(), stored));
        totals[file.entry.id() as usize] = Total {
            stored: if is_first_use { stored } else { 0 },
            size: file.entry.size(),
            files: 1,
            excludable: is_excludable(reader, &file.path),
        };
    }
    // Backwards, so that a directory is complete before it is added to its parent.
    for item in reader.items.iter().rev() {
        if let Some(parent) = item.entry.parent()? {
            let total = totals[item.entry.id() as usize];
            totals[parent.id() as usize].add(total);
        }
    }
    Ok(totals)
}

/// The build adds its own files, the interpreter and the libraries after it has applied the
/// patterns. A library goes once nothing needs it.
fn is_excludable(reader: &Reader, path: &BundlePath) -> bool {
    !path.starts_with(BundlePath::new(".packager"))
        && !path.starts_with(BundlePath::new(CARRIED_DIRECTORY))
        && path != reader.bundle.settings().executable
        && !is_distribution_library(path)
}
