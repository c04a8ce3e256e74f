//! Checks the rules that span several records, which a running bundle takes on trust.

use anyhow::{Result, ensure};
use pyembed_format::{Bundle, Entry, Kind};

use super::Item;
use crate::text::printable;

const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4000;

/// Every entry with its path, if all names are plain and unique and all links lead where they say.
pub fn check<'a>(bundle: &'a Bundle<'a>) -> Result<Vec<Item<'a>>> {
    let mut items: Vec<Item> = Vec::new();
    for entry in bundle.entries() {
        let entry = entry?;
        let mut path = Vec::new();
        if let Some(parent) = entry.parent()? {
            let (directory, name) = (&items[parent.id() as usize].path, entry.name());
            path = if directory.is_empty() {
                name.to_vec()
            } else {
                [directory, &b"/"[..], name].concat()
            };
            let is_plain =
                !matches!(name, b"" | b"." | b"..") && !name.contains(&b'/') && !name.contains(&0);
            let fits = name.len() <= LONGEST_NAME && path.len() <= LONGEST_PATH;
            ensure!(
                is_plain && fits,
                "its index has a name that is not allowed: `{}`",
                printable(name)
            );
            let is_found = parent
                .child(name)?
                .is_some_and(|found| found.id() == entry.id());
            ensure!(
                is_found,
                "its index has a repeated or misplaced entry: `{}`",
                printable(&path)
            );
        }
        for child in entry.children() {
            let is_own = child?
                .parent()?
                .is_some_and(|parent| parent.id() == entry.id());
            ensure!(
                is_own,
                "its index has a directory that holds another's entries: `{}`",
                printable(&path)
            );
        }
        if entry.kind() == Kind::Link {
            let leads_to_target =
                named_by_link(entry)?.map(Entry::id) == Some(entry.follow()?.id());
            ensure!(
                leads_to_target,
                "its index has a link that leads astray: `{}`",
                printable(&path)
            );
        }
        items.push(Item { path, entry });
    }
    Ok(items)
}

/// What the kernel would reach by a link's text, if the way stays inside and passes only through directories.
fn named_by_link(link: Entry) -> Result<Option<Entry>> {
    let text = link.link_text();
    let mut reached = link
        .parent()?
        .filter(|_| !matches!(text.first(), None | Some(b'/')));
    for name in text.split(|&byte| byte == b'/') {
        let Some(directory) = reached.filter(|entry| entry.is_directory()) else {
            return Ok(None);
        };
        reached = match name {
            b"" | b"." => Some(directory),
            b".." => directory.parent()?,
            _ => directory.child(name)?,
        };
    }
    Ok(reached)
}
