//! Adds a directory of the disk to the bundle, whatever is in it.

use std::fs::Metadata;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::Flags;
use rayon::prelude::*;

use crate::bundle::tree::{self, Body, File, Origin, Tree};
use crate::report::Report;
use crate::text::printable;

pub struct Walk<'a> {
    pub origin: Origin,
    /// Given a path on the disk and whether it is a directory.
    pub is_skipped: &'a (dyn Fn(&Path, bool) -> bool + Sync),
    pub report: &'a Report,
}

enum Found {
    Entry(Body, Flags),
    Link(PathBuf),
    Directory(PathBuf),
}

impl Walk<'_> {
    /// A link stays a link if it leads to something else that is added here. Otherwise its target is copied.
    pub fn add(&self, tree: &mut Tree, directory: &Path, destination: &[u8]) -> Result<()> {
        self.add_within(tree, directory, destination, &[])
    }

    /// `outer` holds the directories with the links that led here.
    fn add_within(
        &self,
        tree: &mut Tree,
        directory: &Path,
        destination: &[u8],
        outer: &[PathBuf],
    ) -> Result<()> {
        let real_directory = fs_err::canonicalize(directory)?;
        tree.insert(destination, Body::Directory, Flags::NONE);
        let mut links = Vec::new();
        // One level at a time, since a tree can be deeper than a thread's stack allows recursion to go.
        let mut level = vec![(destination.to_vec(), directory.to_owned())];
        while !level.is_empty() {
            let listings = level
                .par_drain(..)
                .map(|(path, directory)| self.list(&directory, &path));
            for (path, found) in listings.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
                match found {
                    Found::Entry(body, flags) => tree.insert(path, body, flags),
                    Found::Link(link) => links.push((path, link)),
                    Found::Directory(directory) => {
                        tree.insert(path.clone(), Body::Directory, Flags::NONE);
                        level.push((path, directory));
                    }
                }
            }
        }
        for (path, link) in links {
            let Ok((target, status)) = link
                .canonicalize()
                .and_then(|target| Ok((target, link.metadata()?)))
            else {
                self.complain("a link that leads nowhere", &link);
                continue;
            };
            let inside = target
                .strip_prefix(&real_directory)
                .ok()
                .map(|rest| tree::join(destination, tree::bytes(rest)));
            // A module is copied, since its bytecode goes by its own name.
            match inside.filter(|inside| tree.items.contains_key(inside) && !path.ends_with(b".py"))
            {
                Some(inside) => tree.insert(path, Body::Link(inside), Flags::NONE),
                None if status.is_dir() => {
                    let outer = [outer, std::slice::from_ref(&real_directory)].concat();
                    if outer.iter().any(|walked| walked.starts_with(&target)) {
                        self.complain("a link to a directory that holds it", &link);
                    } else {
                        self.add_within(tree, &link, &path, &outer)?;
                    }
                }
                None => self
                    .file(link, &status)
                    .into_iter()
                    .for_each(|(body, flags)| tree.insert(path.clone(), body, flags)),
            }
        }
        Ok(())
    }

    /// The entries of `directory`, without following links, in a fixed order.
    fn list(&self, directory: &Path, destination: &[u8]) -> Result<Vec<(Vec<u8>, Found)>> {
        let mut entries = fs_err::read_dir(directory)?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_cached_key(fs_err::DirEntry::file_name);
        let list_one = |entry: fs_err::DirEntry| {
            let (source, status) = (entry.path(), entry.metadata()?);
            let path = tree::join(destination, entry.file_name().as_encoded_bytes());
            let is_directory = status.is_dir() || (status.is_symlink() && source.is_dir());
            if (is_directory && entry.file_name() == "__pycache__")
                || (self.is_skipped)(&source, is_directory)
            {
                return Ok(None);
            }
            Ok(if status.is_symlink() {
                Some((path, Found::Link(source)))
            } else if is_directory {
                Some((path, Found::Directory(source)))
            } else {
                self.file(source, &status)
                    .map(|(body, flags)| (path, Found::Entry(body, flags)))
            })
        };
        Ok(entries
            .into_par_iter()
            .map(list_one)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    fn file(&self, source: PathBuf, status: &Metadata) -> Option<(Body, Flags)> {
        if !status.is_file() {
            self.complain("a socket, pipe or device", &source);
            return None;
        }
        // Only the owner's bit, since the others depend on the umask.
        let flags = if status.permissions().mode() & 0o100 == 0 {
            Flags::NONE
        } else {
            Flags::EXECUTABLE
        };
        Some((Body::File(File::on_disk(source, self.origin)), flags))
    }

    fn complain(&self, what: &str, path: &Path) {
        let message = format!("leaving out {what}: `{}`", printable(tree::bytes(path)));
        if self.origin == Origin::Distribution {
            self.report.detail(message)
        } else {
            self.report.warn(message)
        }
    }
}
