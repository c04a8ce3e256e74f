//! Checks the rules that span several records, which a running bundle takes on trust.

use anyhow::{Result, anyhow};
use pyembed_format::{Bundle, BundlePath, BundlePathBuf, Entry, Kind};

use crate::text::printable;

const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4000;

pub struct Item<'a> {
    pub path: BundlePathBuf,
    pub entry: Entry<'a>,
}

/// Every entry with its path, if all names are plain and unique and all links lead where they say.
pub fn check<'a>(bundle: &'a Bundle<'a>) -> Result<Vec<Item<'a>>> {
    let mut items: Vec<Item> = Vec::new();
    for entry in bundle.entries() {
        let entry = entry?;
        let path = match entry.parent()? {
            Some(parent) => path_in(&items[parent.id() as usize], entry)?,
            None => BundlePath::root().to_owned(),
        };
        if !owns_its_children(entry)? {
            return Err(fault("a directory that holds another's entries", &path));
        }
        if entry.kind() == Kind::Link && !is(named_by_link(entry)?, entry.follow()?) {
            return Err(fault("a link that leads astray", &path));
        }
        items.push(Item { path, entry });
    }
    Ok(items)
}

fn fault(what: &str, name: impl AsRef<[u8]>) -> anyhow::Error {
    anyhow!("its index has {what}: `{}`", printable(name))
}

fn is(found: Option<Entry>, expected: Entry) -> bool {
    found.map(Entry::id) == Some(expected.id())
}

/// The path of `entry`, if its name is plain and finds it in `directory`.
fn path_in(directory: &Item, entry: Entry) -> Result<BundlePathBuf> {
    let name = entry.name();
    let path = directory.path.join(name);
    let is_plain =
        !matches!(name, b"" | b"." | b"..") && !name.contains(&b'/') && !name.contains(&0);
    if !is_plain || name.len() > LONGEST_NAME || path.as_bytes().len() > LONGEST_PATH {
        return Err(fault("a name that is not allowed", name));
    }
    if !is(directory.entry.child(name)?, entry) {
        return Err(fault("a repeated or misplaced entry", &path));
    }
    Ok(path)
}

fn owns_its_children(entry: Entry) -> Result<bool> {
    for child in entry.children() {
        if !is(child?.parent()?, entry) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What the kernel would reach by a link's text, if the way stays inside the bundle and passes
/// only through directories.
fn named_by_link(link: Entry) -> Result<Option<Entry>> {
    let text = link.link_text();
    if text.is_empty() || text.starts_with(b"/") {
        return Ok(None);
    }
    let mut reached = link.parent()?;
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
