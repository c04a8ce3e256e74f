//! The build cache, which several builds may use at once.
//!
//! An entry is a directory of *generations* and a `seal` that names the complete one. A generation
//! is filled where it will stay, because conda bakes its location into the files, and it counts
//! only once the seal is renamed into place. Builds hold a shared lock on each generation that they
//! use, so a replaced one outlives its last reader.

mod lock;
mod runs;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use self::lock::{lock, lock_if_unused};
use crate::env;
use crate::host::{self, Lock};
use crate::report::{Report, hinted};
use crate::snapshot::{Key, Snapshot};
use crate::tool_directory::{BYTECODE, CACHE_MARKER};

/// Holds all that we make, so that cleaning spares whatever else is in the cache's directory.
const STORE: &str = "packager-store-1";
const BACKUP_EXCLUSION: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

pub struct Cache {
    store: PathBuf,
    /// Shared locks on the cache and on each generation in use, held until the build ends.
    locks: Mutex<Vec<File>>,
}

impl Cache {
    pub fn location() -> Result<PathBuf> {
        if let Some(chosen) = env::PACKAGER_CACHE_DIR.path() {
            return Ok(std::path::absolute(chosen)?);
        }
        match env::cache_home() {
            Some(home) => Ok(std::path::absolute(home.join("packager"))?),
            None => Err(hinted(
                "there is no home directory for the cache",
                "set `PACKAGER_CACHE_DIR`",
            )),
        }
    }

    pub fn open() -> Result<Self> {
        Self::open_at(&Self::location()?)
    }

    pub fn open_at(root: &Path) -> Result<Self> {
        Self::create_and_lock(root).map_err(|error| {
            hinted(
                format!("cannot open the cache: {error:#}"),
                "set `PACKAGER_CACHE_DIR` to a writable directory",
            )
        })
    }

    fn create_and_lock(root: &Path) -> Result<Self> {
        fs_err::create_dir_all(root)?;
        let in_use = lock(root, Lock::Shared)?;
        let store = host::real_path(root)?.join(STORE);
        if !store.exists() {
            fs_err::create_dir_all(&store)?;
            fs_err::write(store.join(CACHE_MARKER), BACKUP_EXCLUSION)?;
        }
        Ok(Self {
            store,
            locks: Mutex::new(vec![in_use]),
        })
    }

    /// A directory for one kind of content, created if need be.
    pub fn directory(&self, kind: &str) -> Result<PathBuf> {
        let directory = self.store.join(kind);
        fs_err::create_dir_all(&directory)?;
        Ok(directory)
    }

    /// Takes an entry, waiting while another build checks or fills it.
    pub fn entry(&self, kind: &str, key: &str) -> Result<Entry<'_>> {
        let directory = self.directory(&format!("{kind}/{key}"))?;
        Ok(Entry {
            cache: self,
            _exclusive: lock(&directory, Lock::Exclusive)?,
            directory,
        })
    }

    /// An empty directory for an executable. It is kept while this cache is open, or that runs.
    pub fn new_run(&self) -> Result<PathBuf> {
        let (directory, in_use) = runs::begin(&self.directory(runs::KIND)?)?;
        self.keep(in_use);
        Ok(directory)
    }

    fn keep(&self, lock: File) {
        let mut locks = self.locks.lock().unwrap_or_else(PoisonError::into_inner);
        locks.push(lock);
    }

    /// The size in bytes of each kind of content under `root`.
    pub fn sizes(root: &Path) -> Vec<(String, u64)> {
        let kinds = WalkDir::new(root.join(STORE)).min_depth(1).max_depth(1);
        let mut sizes = Vec::new();
        // A cache that was never used has no store to list.
        for kind in kinds.sort_by_file_name().into_iter().flatten() {
            if kind.file_type().is_dir() {
                let name = kind.file_name().to_string_lossy().into_owned();
                sizes.push((name, size_of_tree(kind.path())));
            }
        }
        sizes
    }

    /// Empties the cache under `root`, but for apps that are running. Returns the bytes freed.
    pub fn clean(root: &Path) -> Result<u64> {
        if !root.join(STORE).exists() {
            return Ok(0);
        }
        let Some(_exclusive) = lock_if_unused(root)? else {
            return Err(hinted(
                format!("a build is using the cache: `{}`", root.display()),
                "try again when it has finished",
            ));
        };
        let total = || -> u64 { Self::sizes(root).iter().map(|(_, size)| size).sum() };
        let before = total();
        let store = root.join(STORE);
        let runs = store.join(runs::KIND);
        if runs.exists() {
            runs::remove_ended(&runs)?;
        }
        if runs.exists() && fs_err::read_dir(&runs)?.next().is_some() {
            remove_directories_beside(&runs, &store)?;
        } else {
            fs_err::remove_dir_all(store)?;
        }
        Ok(before.saturating_sub(total()))
    }
}

fn remove_directories_beside(spared: &Path, parent: &Path) -> Result<()> {
    for entry in fs_err::read_dir(parent)? {
        let path = entry?.path();
        if path != spared && path.is_dir() {
            fs_err::remove_dir_all(path)?;
        }
    }
    Ok(())
}

/// A running build may remove files meanwhile, so what cannot be read counts for nothing.
fn size_of_tree(top: &Path) -> u64 {
    let mut size = 0;
    for entry in WalkDir::new(top).into_iter().flatten() {
        if let Ok(metadata) = entry.metadata()
            && metadata.is_file()
        {
            size += metadata.len();
        }
    }
    size
}

/// Names an entry's complete generation. It needs no checksum: a damaged seal matches nothing.
#[derive(Serialize, Deserialize)]
struct Seal {
    generation: PathBuf,
    snapshot: Snapshot,
}

pub struct Entry<'a> {
    cache: &'a Cache,
    directory: PathBuf,
    _exclusive: File,
}

impl Entry<'_> {
    /// The entry's contents, if they are complete and undamaged.
    pub fn get(&self, report: &Report) -> Result<Option<PathBuf>> {
        let Some(seal) = read_json::<Seal>(&self.seal_path()) else {
            return Ok(None);
        };
        let generation = self.directory.join(&seal.generation);
        let Some(snapshot) = seal.snapshot.confirm(&generation, &is_not_bytecode) else {
            report.warn(format_args!(
                "replacing a damaged cache entry: `{}`",
                generation.display()
            ));
            fs_err::remove_file(self.seal_path())?;
            return Ok(None);
        };
        if snapshot != seal.snapshot {
            write_json(&self.seal_path(), &Seal { snapshot, ..seal })?;
        }
        self.hold(generation).map(Some)
    }

    /// Has `fill` write new contents into an empty directory. If it fails, the old contents stay.
    pub fn replace(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        self.remove_unused_generations();
        let fresh = tempfile::Builder::new()
            .prefix("g")
            .tempdir_in(&self.directory)?;
        fill(fresh.path())?;
        let name = fresh.path().strip_prefix(&self.directory)?;
        let seal = Seal {
            generation: name.to_owned(),
            snapshot: Snapshot::take(fresh.path(), &is_not_bytecode)?,
        };
        write_json(&self.seal_path(), &seal)?;
        let generation = self.hold(fresh.keep())?;
        self.remove_unused_generations();
        Ok(generation)
    }

    pub fn get_or_fill(
        &self,
        report: &Report,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        match self.get(report)? {
            Some(generation) => Ok(generation),
            None => self.replace(fill),
        }
    }

    fn seal_path(&self) -> PathBuf {
        self.directory.join("seal")
    }

    /// Keeps other builds from removing `generation` until this one ends.
    fn hold(&self, generation: PathBuf) -> Result<PathBuf> {
        let in_use = lock(&generation, Lock::Shared)?;
        self.cache.keep(in_use);
        Ok(generation)
    }

    /// Removes replaced generations and the remains of killed builds.
    /// Errors are dropped, since a failure only wastes space.
    fn remove_unused_generations(&self) {
        let seal = read_json::<Seal>(&self.seal_path());
        let current = seal.map(|seal| self.directory.join(seal.generation));
        let Ok(children) = fs_err::read_dir(&self.directory) else {
            return;
        };
        for child in children.flatten() {
            let path = child.path();
            if path.is_dir()
                && Some(&path) != current.as_ref()
                && let Ok(Some(_exclusive)) = lock_if_unused(&path)
            {
                let _ = fs_err::remove_dir_all(path);
            }
        }
    }
}

/// Running a cached interpreter by hand adds bytecode, which is no damage.
fn is_not_bytecode(entry: &DirEntry) -> bool {
    entry.file_name() != BYTECODE
}

/// A file that is missing or malformed is simply not cached.
/// Other damage goes unseen: see [`read_record`].
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs_err::read(path).ok()?).ok()
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, &serde_json::to_string(value)?)
}

/// Reads what [`write_record`] wrote. A record that is missing or damaged is simply not cached.
pub fn read_record<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let text = fs_err::read_to_string(path).ok()?;
    let (json, checksum) = text.split_once('\n')?;
    if checksum != record_checksum(path, json) {
        return None;
    }
    serde_json::from_str(json).ok()
}

/// Writes a line of JSON and a checksum, for a value outside any entry, which no seal vouches for.
pub fn write_record(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value)?;
    write_atomically(path, &format!("{json}\n{}", record_checksum(path, &json)))
}

/// Covers the name too, so that one record cannot pass for another.
fn record_checksum(path: &Path, json: &str) -> String {
    Key::default()
        .add(path.file_name().unwrap_or_default().as_encoded_bytes())
        .add(json)
        .finish()
}

fn write_atomically(path: &Path, text: &str) -> Result<()> {
    let write = || -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write `{}`", path.display()))
}
