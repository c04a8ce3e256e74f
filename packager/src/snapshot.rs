//! Telling cheaply whether a file or a directory tree has changed.

use std::fs::Metadata;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::host;

/// A hash of several fields, in which the boundaries between them count.
#[derive(Default)]
pub struct Key(blake3::Hasher);

impl Key {
    pub fn add(&mut self, field: impl AsRef<[u8]>) -> &mut Self {
        self.0
            .update(&field.as_ref().len().to_le_bytes())
            .update(field.as_ref());
        self
    }

    pub fn add_path(&mut self, path: &Path) -> &mut Self {
        self.add(path.as_os_str().as_encoded_bytes())
    }

    /// Adds what changes whenever the file is written or replaced.
    pub fn add_identity(&mut self, file: &Metadata) -> &mut Self {
        self.add(file.len().to_le_bytes())
            .add(host::identity(file).map(i64::to_le_bytes).as_flattened())
    }

    pub fn finish(&self) -> String {
        self.0.finalize().to_hex()[..32].to_owned()
    }
}

/// Says which entries of a tree count.
pub type Filter<'a> = &'a dyn Fn(&DirEntry) -> bool;

/// Two digests of a tree: a quick one, and one that says for sure whether it has changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    metadata: String,
    contents: String,
}

/// What a digest covers of each file, beside its path.
#[derive(Clone, Copy)]
enum Evidence {
    Metadata,
    Contents,
}

impl Snapshot {
    pub fn take(root: &Path, filter: Filter) -> Result<Self> {
        Ok(Self {
            metadata: digest(root, filter, Evidence::Metadata)?,
            contents: digest(root, filter, Evidence::Contents)?,
        })
    }

    /// The up-to-date snapshot, if the contents are the same. A tree that can no longer be read
    /// counts as changed.
    ///
    /// Files are read only if their metadata differ, as after `touch` or when CI restores a cache.
    pub fn confirm(&self, root: &Path, filter: Filter) -> Option<Self> {
        let metadata = digest(root, filter, Evidence::Metadata).ok()?;
        if metadata != self.metadata
            && digest(root, filter, Evidence::Contents).ok()? != self.contents
        {
            return None;
        }
        Some(Self {
            metadata,
            contents: self.contents.clone(),
        })
    }
}

/// Passes over what may not be read, such as a database's directory, which no build reads either.
fn digest(root: &Path, filter: Filter, evidence: Evidence) -> Result<String> {
    let walk = WalkDir::new(root)
        .sort_by(|left, right| left.path().as_os_str().cmp(right.path().as_os_str()))
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || filter(entry));
    let mut key = Key::default();
    for entry in walk {
        let entry = match entry {
            Err(error) if error.depth() > 0 => continue,
            entry => entry?,
        };
        let below_root = &entry.path().as_os_str().as_encoded_bytes()[root.as_os_str().len()..];
        key.add(below_root);
        if !entry.file_type().is_dir() {
            add_file(&mut key, &entry, evidence)?;
        }
    }
    Ok(key.finish())
}

fn add_file(key: &mut Key, entry: &DirEntry, evidence: Evidence) -> Result<()> {
    let path = entry.path();
    if entry.path_is_symlink() {
        key.add_path(&fs_err::read_link(path)?);
    }
    let metadata = match path.metadata() {
        Ok(metadata) if metadata.is_file() => metadata,
        // A dangling link, a pipe or a socket has no contents.
        _ => return Ok(()),
    };
    key.add([u8::from(host::is_executable(path, &metadata))]);
    match evidence {
        Evidence::Metadata => {
            key.add_identity(&metadata);
        }
        Evidence::Contents => {
            // No build reads a file that may not be opened.
            if let Ok(file) = fs_err::File::open(path) {
                let hash = blake3::Hasher::new().update_reader(file)?.finalize();
                key.add(hash.as_bytes());
            }
        }
    }
    Ok(())
}
