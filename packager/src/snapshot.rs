//! Telling cheaply whether a file or a directory tree has changed.

use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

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
        self.add(path.as_os_str().as_bytes())
    }

    /// Adds what changes whenever the file is written or replaced.
    pub fn add_identity(&mut self, file: &Metadata) -> &mut Self {
        let times = [
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ];
        self.add(file.ino().to_le_bytes())
            .add(file.len().to_le_bytes())
            .add(times.map(i64::to_le_bytes).as_flattened())
    }

    pub fn finish(&self) -> String {
        self.0.finalize().to_hex()[..32].to_owned()
    }
}

/// Says which entries of a tree count.
pub type Filter<'a> = &'a dyn Fn(&DirEntry) -> bool;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    metadata: String,
    contents: String,
}

impl Snapshot {
    pub fn take(root: &Path, filter: Filter) -> Result<Self> {
        Ok(Self {
            metadata: digest(root, filter, false)?,
            contents: digest(root, filter, true)?,
        })
    }

    /// The up-to-date snapshot, if the contents are the same. Files are read only when their metadata differ, as it
    /// does after `touch` or when CI restores a cache.
    pub fn confirm(&self, root: &Path, filter: Filter) -> Option<Self> {
        let metadata = digest(root, filter, false).ok()?;
        let is_same =
            metadata == self.metadata || digest(root, filter, true).ok()? == self.contents;
        is_same.then(|| Self {
            metadata,
            contents: self.contents.clone(),
        })
    }
}

fn digest(root: &Path, filter: Filter, read_files: bool) -> Result<String> {
    let mut key = Key::default();
    let walk = WalkDir::new(root)
        .sort_by(|left, right| left.path().as_os_str().cmp(right.path().as_os_str()));
    for entry in walk
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || filter(entry))
    {
        let entry = match entry {
            // What we may not read, such as a database's directory in a project, no build reads either.
            Err(error) if error.depth() > 0 => continue,
            entry => entry?,
        };
        let path = entry.path();
        key.add(&path.as_os_str().as_bytes()[root.as_os_str().len()..]);
        if entry.file_type().is_dir() {
            continue;
        }
        if entry.path_is_symlink() {
            key.add_path(&fs_err::read_link(path)?);
        }
        let Some(file) = path.metadata().ok().filter(Metadata::is_file) else {
            continue;
        };
        key.add([u8::from(file.mode() & 0o100 != 0)]);
        if !read_files {
            key.add_identity(&file);
        } else if let Ok(contents) = fs_err::File::open(path) {
            key.add(
                blake3::Hasher::new()
                    .update_reader(contents)?
                    .finalize()
                    .as_bytes(),
            );
        }
    }
    Ok(key.finish())
}
