//! Lists a directory of the disk for the bundle, whatever is in it.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf, Flags};
use rayon::prelude::*;

use super::listing::{Listed, Listing};
use crate::bundle::file::Origin;
use crate::bundle::job::Job;
use crate::bundle::tree::Body;
use crate::text::printable;
use crate::{host, tool_directory};

/// Says whether to leave something out, given its path on the disk and whether it is a directory.
pub type Skip<'a> = &'a (dyn Fn(&Path, bool) -> bool + Sync);

pub struct Walk<'a> {
    pub origin: Origin,
    pub is_skipped: Skip<'a>,
    pub job: &'a Job<'a>,
}

/// Something on the disk, and its path in the bundle.
struct Found {
    source: PathBuf,
    path: BundlePathBuf,
    shape: Shape,
}

enum Shape {
    Directory,
    Link,
    File(Flags),
    /// A socket, pipe or device.
    Special,
}

impl Shape {
    fn of(path: &Path, status: &Metadata) -> Self {
        if status.is_symlink() {
            Self::Link
        } else if status.is_dir() {
            Self::Directory
        } else if !status.is_file() {
            Self::Special
        } else if host::is_executable(path, status) {
            Self::File(Flags::EXECUTABLE)
        } else {
            Self::File(Flags::NONE)
        }
    }
}

impl Walk<'_> {
    /// A link stays a link if it leads to something else that is listed here, and the runtime serves
    /// the files. Otherwise its target is copied.
    pub fn list(&self, directory: &Path, destination: &BundlePath) -> Result<Listing> {
        self.list_within(directory, destination, &[])
    }

    /// The same for what may be a single file.
    pub fn list_any(&self, source: &Path, destination: &BundlePath) -> Result<Listing> {
        if source.is_dir() {
            return self.list(source, destination);
        }
        let mut listing = Listing::default();
        listing.insert(destination.to_owned(), self.file(source), Flags::NONE);
        Ok(listing)
    }

    /// `outer` holds the real paths of the directories whose links led here.
    fn list_within(
        &self,
        directory: &Path,
        destination: &BundlePath,
        outer: &[&Path],
    ) -> Result<Listing> {
        let real_directory = host::real_path(directory)?;
        let walked = [outer, &[&real_directory]].concat();
        let (mut listing, links) = self.list_without_links(directory, destination)?;
        for Found { source, path, .. } in links {
            // Whatever keeps a link from being followed, a running program could not follow it.
            let (Ok(target), Ok(status)) = (host::real_path(&source), source.metadata()) else {
                self.complain("a link that leads nowhere", &source);
                continue;
            };
            if self.job.distribution.target.has_file_system()
                && let Ok(rest) = target.strip_prefix(&real_directory)
            {
                let inside = destination.join(host::bytes_of(rest));
                // A module is copied, since its bytecode goes by its own name.
                if listing.contains(&inside) && !path.has_suffix(".py") {
                    listing.insert(path, Body::Link(inside), Flags::NONE);
                    continue;
                }
            }
            match Shape::of(&target, &status) {
                Shape::Directory if walked.iter().any(|it| it.starts_with(&target)) => {
                    self.complain("a link to a directory that holds it", &source);
                }
                Shape::Directory => listing.merge(self.list_within(&source, &path, &walked)?),
                Shape::File(flags) => listing.insert(path, self.file(&source), flags),
                Shape::Link | Shape::Special => self.complain_of_special(&source),
            }
        }
        Ok(listing)
    }

    /// Returns the links apart, since they can be judged only once all else is known.
    fn list_without_links(
        &self,
        directory: &Path,
        destination: &BundlePath,
    ) -> Result<(Listing, Vec<Found>)> {
        let mut listing = Listing::default();
        let mut links = Vec::new();
        listing.add_directory(destination.to_owned());
        // One level at a time, since a tree can be deeper than a thread's stack lets recursion go.
        let mut level = vec![(directory.to_owned(), destination.to_owned())];
        while !level.is_empty() {
            let contents: Vec<Vec<Found>> = level
                .par_drain(..)
                .map(|(source, path)| self.read_directory(&source, &path))
                .collect::<Result<_>>()?;
            for found in contents.into_iter().flatten() {
                match found.shape {
                    Shape::Directory => {
                        listing.add_directory(found.path.clone());
                        level.push((found.source, found.path));
                    }
                    Shape::Link => links.push(found),
                    Shape::File(flags) => {
                        listing.insert(found.path, self.file(&found.source), flags);
                    }
                    Shape::Special => self.complain_of_special(&found.source),
                }
            }
        }
        Ok((listing, links))
    }

    /// The entries of `directory` that are not skipped, in the order of their names.
    fn read_directory(&self, directory: &Path, destination: &BundlePath) -> Result<Vec<Found>> {
        let mut entries = fs_err::read_dir(directory)?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_cached_key(fs_err::DirEntry::file_name);
        entries
            .into_par_iter()
            .filter_map(|entry| self.examine(&entry, destination).transpose())
            .collect()
    }

    fn examine(&self, entry: &fs_err::DirEntry, destination: &BundlePath) -> Result<Option<Found>> {
        let source = entry.path();
        let name = entry.file_name();
        let status = entry.metadata()?;
        let is_directory = status.is_dir() || (status.is_symlink() && source.is_dir());
        let is_old_bytecode = is_directory && name == tool_directory::BYTECODE;
        if is_old_bytecode || (self.is_skipped)(&source, is_directory) {
            return Ok(None);
        }
        Ok(Some(Found {
            shape: Shape::of(&source, &status),
            source,
            path: destination.join(name.as_encoded_bytes()),
        }))
    }

    fn file(&self, source: &Path) -> Body<Listed> {
        Body::File(Listed::on_disk(source, self.origin))
    }

    fn complain_of_special(&self, path: &Path) {
        self.complain("a socket, pipe or device", path);
    }

    fn complain(&self, what: &str, path: &Path) {
        let message = format!("leaving out {what}: `{}`", printable(host::bytes_of(path)));
        if self.origin == Origin::Distribution {
            self.job.report.detail(message);
        } else {
            self.job.report.warn(message);
        }
    }
}
