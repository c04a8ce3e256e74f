//! The entries of a bundle by path, as a phase leaves them.
//!
//! A phase's tree is a layer over the last phase's, and holds only what was added or removed. So
//! earlier results stay as they were, and a million entries are never copied.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound;

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf, Flags};
use rayon::prelude::*;

use super::file::File;
use super::layout::directory_of;

pub struct Entry<F = File> {
    pub body: Body<F>,
    pub flags: Flags,
}

pub enum Body<F = File> {
    Directory,
    /// Leads to this path, at which there is no further link.
    Link(BundlePathBuf),
    File(F),
}

/// `F` is what is known of each file.
pub struct Tree<'base, F = File> {
    base: Option<&'base Tree<'base, F>>,
    /// `None` hides an entry of the base.
    changes: BTreeMap<BundlePathBuf, Option<Entry<F>>>,
}

type Entries<'a, F> = Box<dyn Iterator<Item = (&'a BundlePath, &'a Entry<F>)> + 'a>;
type Bounds<'a> = (Bound<&'a BundlePath>, Bound<&'a BundlePath>);

impl<F> Default for Tree<'_, F> {
    fn default() -> Self {
        Self {
            base: None,
            changes: BTreeMap::new(),
        }
    }
}

/// Changing.
impl<'base, F> Tree<'base, F> {
    /// A tree that starts with the entries of `base`.
    pub fn over(base: &'base Self) -> Self {
        Self {
            base: Some(base),
            changes: BTreeMap::new(),
        }
    }

    /// Replaces whatever is at `path`, and adds the directories above it.
    pub fn insert(&mut self, path: BundlePathBuf, body: Body<F>, flags: Flags) {
        for directory in path.ancestors().skip(1) {
            if directory.is_root() || self.contains(directory) {
                break;
            }
            let entry = Entry {
                body: Body::Directory,
                flags: Flags::NONE,
            };
            self.changes.insert(directory.to_owned(), Some(entry));
        }
        if !path.is_root() {
            self.changes.insert(path, Some(Entry { body, flags }));
        }
    }

    pub fn add_file(&mut self, path: BundlePathBuf, file: F) {
        self.insert(path, Body::File(file), Flags::NONE);
    }

    /// Keeps the entry's flags.
    pub fn replace_file(&mut self, path: BundlePathBuf, file: F) {
        let flags = self.entry(&path).map_or(Flags::NONE, |entry| entry.flags);
        self.insert(path, Body::File(file), flags);
    }

    pub fn add_directory(&mut self, path: BundlePathBuf) {
        self.insert(path, Body::Directory, Flags::NONE);
    }

    /// Adds the entries of a tree that has no base. They replace those at the same paths.
    pub fn merge(&mut self, mut other: Tree<'_, F>) {
        // `append` takes time for the entries of both, so it pays only for the larger.
        if other.changes.len() > self.changes.len() {
            self.changes.append(&mut other.changes);
        } else {
            self.changes.extend(other.changes);
        }
    }

    /// The file at exactly this path, if this layer added it.
    pub fn file_mut(&mut self, path: &BundlePath) -> Option<&mut F> {
        match &mut self.changes.get_mut(path)?.as_mut()?.body {
            Body::File(file) => Some(file),
            _ => None,
        }
    }

    pub fn remove(&mut self, path: &BundlePath) {
        if self.base.is_some() {
            self.changes.insert(path.to_owned(), None);
        } else {
            self.changes.remove(path);
        }
    }

    /// Also removes the links that lead nowhere afterwards.
    pub fn remove_where(&mut self, is_unwanted: impl Fn(&BundlePath) -> bool) {
        let mut doomed = Vec::new();
        for (path, entry) in self.entries() {
            let will_dangle = match &entry.body {
                Body::Link(target) => is_unwanted(target) || !self.contains(target),
                _ => false,
            };
            if will_dangle || is_unwanted(path) {
                doomed.push(path.to_owned());
            }
        }
        for path in doomed {
            self.remove(&path);
        }
    }
}

/// Reading.
impl<F> Tree<'_, F> {
    /// The entry at exactly this path. No link is followed.
    pub fn entry(&self, path: &BundlePath) -> Option<&Entry<F>> {
        match self.changes.get(path) {
            Some(change) => change.as_ref(),
            None => self.base?.entry(path),
        }
    }

    pub fn contains(&self, path: &BundlePath) -> bool {
        self.entry(path).is_some()
    }

    /// The real path of an entry: the links on the way to it, and at it, are followed.
    pub fn canonical(&self, path: &BundlePath) -> Option<BundlePathBuf> {
        if let Some(entry) = self.entry(path) {
            return match &entry.body {
                Body::Link(target) => self.contains(target).then(|| target.clone()),
                _ => Some(path.to_owned()),
            };
        }
        let directory = path.parent()?;
        let real_directory = self.canonical(directory)?;
        if *real_directory == *directory {
            return None;
        }
        self.canonical(&real_directory.join(path.name()))
    }

    /// What is at `path`, with links followed.
    pub fn resolve(&self, path: &BundlePath) -> Option<&Body<F>> {
        let entry = match self.entry(path) {
            Some(entry) if !matches!(entry.body, Body::Link(_)) => entry,
            _ => self.entry(&self.canonical(path)?)?,
        };
        Some(&entry.body)
    }

    pub fn file(&self, path: &BundlePath) -> Option<&F> {
        match self.resolve(path)? {
            Body::File(file) => Some(file),
            _ => None,
        }
    }

    /// The real path of the file at `path`.
    pub fn find_file(&self, path: &BundlePath) -> Option<BundlePathBuf> {
        let real = self.canonical(path)?;
        self.file(&real).is_some().then_some(real)
    }

    pub fn is_directory(&self, path: &BundlePath) -> bool {
        matches!(self.resolve(path), Some(Body::Directory))
    }

    /// In the order of their paths, so a directory comes before all that is in it.
    pub fn entries(&self) -> Entries<'_, F> {
        self.range((Bound::Unbounded, Bound::Unbounded))
    }

    pub fn files(&self) -> impl Iterator<Item = (&BundlePath, &F)> {
        self.entries()
            .filter_map(|(path, entry)| match &entry.body {
                Body::File(file) => Some((path, file)),
                _ => None,
            })
    }

    /// The path of everything below a directory other than the root.
    pub fn below<'a>(
        &'a self,
        directory: &BundlePath,
    ) -> impl Iterator<Item = &'a BundlePath> + use<'a, F> {
        // `0` is the byte after `/`.
        let start = [directory.as_bytes(), b"/"].concat();
        let end = [directory.as_bytes(), b"0"].concat();
        let bounds = (
            Bound::Included(BundlePath::new(&start)),
            Bound::Excluded(BundlePath::new(&end)),
        );
        self.range(bounds).map(|(path, _)| path)
    }

    /// The paths of what is directly in a directory.
    pub fn children<'a>(
        &'a self,
        directory: &'a BundlePath,
    ) -> impl Iterator<Item = &'a BundlePath> {
        self.below(directory)
            .filter(move |path| directory_of(path) == directory)
    }

    /// Interleaves this layer's changes with the entries of the base.
    fn range<'a>(&'a self, bounds: Bounds<'_>) -> Entries<'a, F> {
        let mut changes = self.changes.range::<BundlePath, _>(bounds).peekable();
        let inherited: Entries<'a, F> = match self.base {
            Some(base) => base.range(bounds),
            None => Box::new(std::iter::empty()),
        };
        let mut inherited = inherited.peekable();
        Box::new(std::iter::from_fn(move || {
            while let Some(&(path, change)) = changes.peek() {
                let path: &BundlePath = path;
                match inherited.peek().map(|&(next, _)| next.cmp(path)) {
                    Some(Ordering::Less) => break,
                    Some(Ordering::Equal) => drop(inherited.next()),
                    Some(Ordering::Greater) | None => {}
                }
                changes.next();
                if let Some(entry) = change {
                    return Some((path, entry));
                }
            }
            inherited.next()
        }))
    }
}

impl<F: Send> Tree<'_, F> {
    /// Converts every file of a tree that has no base, in parallel.
    pub fn convert<G: Send>(
        self,
        convert: impl Fn(F) -> Result<G> + Sync,
    ) -> Result<Tree<'static, G>> {
        let convert_entry = |(path, change): (BundlePathBuf, Option<Entry<F>>)| {
            let Some(Entry { body, flags }) = change else {
                return Ok((path, None));
            };
            let body = match body {
                Body::Directory => Body::Directory,
                Body::Link(target) => Body::Link(target),
                Body::File(file) => Body::File(convert(file)?),
            };
            Ok((path, Some(Entry { body, flags })))
        };
        // A map that is built from a sorted list has full nodes, and so half the size.
        let sorted: Result<Vec<_>> = self.changes.into_par_iter().map(convert_entry).collect();
        Ok(Tree {
            base: None,
            changes: BTreeMap::from_iter(sorted?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(tree: &Tree<u8>) -> Vec<String> {
        tree.entries().map(|(path, _)| path.to_string()).collect()
    }

    fn sample() -> Tree<'static, u8> {
        let mut tree = Tree::default();
        tree.add_file("a/one".into(), 1);
        tree.add_file("a/two".into(), 2);
        tree.add_file("a.txt".into(), 3);
        tree.insert("b".into(), Body::Link("a".into()), Flags::NONE);
        tree.insert("c".into(), Body::Link("a/one".into()), Flags::NONE);
        tree
    }

    #[test]
    fn a_layer_adds_replaces_and_hides_and_leaves_its_base_alone() {
        let base = sample();
        let mut layer = Tree::over(&base);
        layer.add_file("a/new/deep".into(), 4);
        layer.add_file("a/two".into(), 5);
        layer.remove_where(|path| path.name() == b"one");

        let expected = ["a", "a.txt", "a/new", "a/new/deep", "a/two", "b"];
        assert_eq!(paths(&layer), expected);
        assert_eq!(layer.file(BundlePath::new("a/two")), Some(&5));
        assert_eq!(layer.file(BundlePath::new("a/one")), None);
        let children: Vec<_> = layer.children(BundlePath::new("a")).collect();
        assert_eq!(children, ["a/new", "a/two"].map(BundlePath::new));
        assert_eq!(paths(&base), ["a", "a.txt", "a/one", "a/two", "b", "c"]);
    }

    #[test]
    fn links_are_followed_on_the_way_and_at_the_end() {
        let tree = sample();
        let find = |path| tree.find_file(BundlePath::new(path));
        assert_eq!(find("b/two"), Some("a/two".into()));
        assert_eq!(find("c"), Some("a/one".into()));
        assert_eq!(find("b"), None);
        assert_eq!(find("b/three"), None);
        assert!(tree.is_directory(BundlePath::new("b")));
    }
}
