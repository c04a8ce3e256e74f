//! Makes the table of units, by which the runtime places files on disk for other programs.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf, Flags, units};

use super::extract::Extracted;
use super::owners::{Owner, Owners};
use crate::bundle::collect::Collected;
use crate::bundle::job::Job;
use crate::bundle::layout::directory_of;
use crate::bundle::link::Linked;
use crate::bundle::tree::{Body, Entry, Tree};

const KEY_LENGTH: usize = 32;

#[derive(Default)]
struct Unit<'a> {
    contents: blake3::Hasher,
    tops: Vec<&'a BundlePath>,
    needs: BTreeSet<usize>,
}

#[derive(Default)]
struct Units<'a> {
    numbers: HashMap<Owner<'a>, usize>,
    all: Vec<Unit<'a>>,
}

/// The unit that owns all of a directory, or `None` if several share it.
type Directories<'a> = HashMap<&'a BundlePath, Option<usize>>;

pub fn table(
    job: &Job,
    collected: &Collected,
    linked: &Linked,
    extracted: &Extracted,
    for_tools: &[(BundlePathBuf, &BundlePathBuf)],
) -> Result<Vec<u8>> {
    let tree = &linked.tree;
    let owners = Owners::find(job, tree, &collected.sources)?;
    let entries = listed_entries(tree);
    let mut units = Units::default();
    let mut directories = Directories::from([(BundlePath::root(), None)]);
    let mut owned = Vec::new();
    // Backwards, so that a directory comes after all that is in it.
    for &(path, entry) in entries.iter().rev() {
        let number = match directories.get(path) {
            Some(number) => *number,
            None => Some(units.number_of(owners.of(path, entry)?)),
        };
        let of_parent = directories.entry(directory_of(path)).or_insert(number);
        if *of_parent != number {
            *of_parent = None;
        }
        owned.extend(number.map(|number| (path, entry, number)));
    }

    for (path, entry, number) in owned {
        let is_top = directories[directory_of(path)].is_none();
        units.all[number].add(path, entry, is_top);
        for target in referred_to(job, linked, path, entry) {
            let need = match (directories.get(target), tree.entry(target)) {
                (Some(need), _) => *need,
                (None, Some(entry)) => units.known_number(owners.of(target, entry)?),
                (None, None) => None,
            };
            units.all[number].needs.extend(need);
        }
    }
    let scripts = units.known_number(Owner::Scripts);
    for package in &owners.with_programs {
        if let Some(number) = units.known_number(*package) {
            units.all[number].needs.extend(scripts);
        }
    }

    let mut table = Vec::new();
    for (number, unit) in units.all.iter().enumerate() {
        unit.append_to(&mut table, false, &units.closure_of(number));
    }
    if !for_tools.is_empty() {
        let mut unit = Unit::default();
        for (path, original) in for_tools {
            if let Some(entry) = tree.entry(original) {
                unit.add(path, entry, true);
            }
        }
        unit.append_to(&mut table, false, &[]);
    }
    if !extracted.is_empty() {
        let mut unit = Unit::default();
        for &(path, entry) in entries.iter().filter(|(path, _)| extracted.contains(path)) {
            let directory = directory_of(path);
            unit.add(
                path,
                entry,
                directory.is_root() || !extracted.contains(directory),
            );
        }
        unit.append_to(&mut table, true, &[]);
    }
    Ok(table)
}

/// Bytecode and the runtime's own files are never placed.
fn listed_entries<'a>(tree: &'a Tree) -> Vec<(&'a BundlePath, &'a Entry)> {
    let mut unlisted = HashSet::new();
    let mut entries = Vec::new();
    for (path, entry) in tree.entries() {
        if !entry.flags.contains(Flags::UNLISTED) && !unlisted.contains(directory_of(path)) {
            entries.push((path, entry));
        } else if matches!(entry.body, Body::Directory) {
            unlisted.insert(path);
        }
    }
    entries
}

/// The target of a link, or the libraries of native code.
fn referred_to<'a>(
    job: &Job,
    linked: &'a Linked,
    path: &BundlePath,
    entry: &'a Entry,
) -> Vec<&'a BundlePath> {
    match &entry.body {
        Body::Link(target) => vec![target],
        // What is placed for the interpreter is a link to the bundle, which needs nothing.
        Body::File(file) if file.is_native() && path != &*job.layout.interpreter => linked
            .dependencies
            .of(path)
            .iter()
            .map(|it| &**it)
            .collect(),
        _ => Vec::new(),
    }
}

impl<'a> Units<'a> {
    fn number_of(&mut self, owner: Owner<'a>) -> usize {
        // Past the format's limit, owners share a unit. The last two are for tools and `extract`.
        let next = self.all.len().min(units::MOST - 3);
        let number = *self.numbers.entry(owner).or_insert(next);
        if number == self.all.len() {
            self.all.push(Unit::default());
        }
        number
    }

    fn known_number(&self, owner: Owner<'a>) -> Option<usize> {
        self.numbers.get(&owner).copied()
    }

    fn closure_of(&self, number: usize) -> Vec<usize> {
        let mut closure = BTreeSet::from([number]);
        let mut pending = vec![number];
        while let Some(next) = pending.pop() {
            for &need in &self.all[next].needs {
                if closure.insert(need) {
                    pending.push(need);
                }
            }
        }
        closure.remove(&number);
        closure.into_iter().collect()
    }
}

impl<'a> Unit<'a> {
    fn add(&mut self, path: &'a BundlePath, entry: &Entry, is_top: bool) {
        if is_top {
            self.tops.push(path);
        }
        let (kind, contents) = match &entry.body {
            Body::Directory => (b'd', &b""[..]),
            Body::Link(target) => (b'l', target.as_bytes()),
            Body::File(file) if entry.flags.contains(Flags::EXECUTABLE) => {
                (b'x', &file.contents.hash[..])
            }
            Body::File(file) => (b'f', &file.contents.hash[..]),
        };
        self.contents.update(path.as_bytes()).update(&[0, kind]);
        self.contents.update(contents).update(&[0]);
    }

    fn append_to(&self, table: &mut Vec<u8>, is_extract: bool, needs: &[usize]) {
        let mut contents = self.contents.clone();
        let key = contents.update(&[is_extract.into()]).finalize().to_hex();
        units::append(table, is_extract, &key[..KEY_LENGTH], &self.tops, needs);
    }
}
