//! Where a bundle's bytes go.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use pyembed_format::raw_settings as settings;
use serde::Serialize;

use crate::reader::{Item, Reader};
use crate::text::printable;

/// An entry is shown if it takes at least one part in this many.
const SMALLEST_SHARE: u64 = 100;

/// An entry with all below it.
#[derive(Clone, Default, Serialize)]
pub struct Row {
    pub path: String,
    pub depth: usize,
    /// Contents that several files share count for the first alone.
    pub stored: u64,
    pub size: u64,
    pub files: u64,
    /// Whether `exclude` under `[bundle]` can drop it.
    pub excludable: bool,
}

/// Each directory is followed by what it holds, the largest first.
pub fn tree(reader: &Reader, every_entry: bool) -> Result<Vec<Row>> {
    let mut totals = vec![
        Row {
            excludable: true,
            ..Row::default()
        };
        reader.items.len()
    ];
    let mut counted = HashSet::new();
    for (total, item) in totals
        .iter_mut()
        .zip(&reader.items)
        .filter(|(_, item)| item.entry.is_file())
    {
        let stored = item.entry.stored().len() as u64;
        total.stored = if counted.insert((item.entry.offset(), stored)) {
            stored
        } else {
            0
        };
        (total.size, total.files, total.excludable) =
            (item.entry.size(), 1, is_excludable(reader, item));
    }
    for item in reader.items.iter().rev() {
        let Some(parent) = item.entry.parent()? else {
            continue;
        };
        let (child, parent) = (
            totals[item.entry.id() as usize].clone(),
            &mut totals[parent.id() as usize],
        );
        parent.stored = parent.stored.saturating_add(child.stored);
        parent.size = parent.size.saturating_add(child.size);
        parent.files += child.files;
        parent.excludable &= child.excludable;
    }

    let least = if every_entry {
        0
    } else {
        (totals[0].stored / SMALLEST_SHARE).max(1)
    };
    let (mut rows, mut pending) = (Vec::new(), vec![(0, 0)]);
    while let Some((id, level)) = pending.pop() {
        let item: &Item = &reader.items[id];
        let mut children: Vec<_> = item
            .entry
            .children()
            .flatten()
            .map(|child| child.id() as usize)
            .collect();
        children.sort_by_key(|&child| Reverse(totals[child].stored));
        let shown = children
            .into_iter()
            .filter(|&child| totals[child].stored >= least);
        pending.extend(shown.rev().map(|child| (child, level + 1)));
        if id != 0 {
            let path = printable(&item.path) + if item.entry.is_directory() { "/" } else { "" };
            rows.push(Row {
                path,
                depth: level - 1,
                ..totals[id].clone()
            });
        }
    }
    Ok(rows)
}

/// The build adds these after it has applied the patterns. A library goes once nothing needs it.
fn is_excludable(reader: &Reader, item: &Item) -> bool {
    let is_interpreter = reader.bundle.raw_settings().get(settings::EXECUTABLE) == Some(&item.path);
    !(item.path.starts_with(b".packager/") || is_interpreter || is_distribution_library(item))
}

pub fn is_distribution_library(item: &Item) -> bool {
    let name = item.entry.name();
    item.path.strip_prefix(b"lib/") == Some(name) && memchr::memmem::find(name, b".so").is_some()
}
