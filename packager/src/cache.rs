//! The build cache, which several builds may use at once.
//!
//! An entry is a directory of *generations* and a `seal` that names the complete one. A generation is filled where it
//! will stay, because conda bakes its location into the files, and it counts only once the seal is renamed into
//! place. Builds hold a shared lock on each generation that they use, so a replaced one outlives its last reader.

use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result};
use rustix::fs::{FlockOperation, flock};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::env;
use crate::report::{Report, hinted};
use crate::snapshot::{Key, Snapshot};

/// Holds all that we make, so that cleaning spares whatever else the user keeps in the cache's directory.
const STORE: &str = "packager-store-1";
const BACKUP_EXCLUSION: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

pub struct Cache {
    store: PathBuf,
    locks: Mutex<Vec<File>>,
}

impl Cache {
    pub fn location() -> Result<PathBuf> {
        let default = || Some(env::base_directory(env::XDG_CACHE_HOME, ".cache")?.join("packager"));
        let root = env::PACKAGER_CACHE_DIR.path().or_else(default);
        let root = root.ok_or_else(|| {
            hinted(
                "there is no home directory for the cache",
                "set `PACKAGER_CACHE_DIR`",
            )
        })?;
        Ok(std::path::absolute(root)?)
    }

    pub fn open() -> Result<Self> {
        Self::open_at(&Self::location()?)
    }

    pub fn open_at(root: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            fs_err::create_dir_all(root)?;
            let in_use = lock(root, FlockOperation::LockShared)?;
            let store = fs_err::canonicalize(root)?.join(STORE);
            if !store.exists() {
                fs_err::create_dir_all(&store)?;
                fs_err::write(store.join("CACHEDIR.TAG"), BACKUP_EXCLUSION)?;
            }
            Ok(Self {
                store,
                locks: Mutex::new(vec![in_use]),
            })
        };
        open().map_err(|error| {
            hinted(
                format!("cannot open the cache: {error:#}"),
                "set `PACKAGER_CACHE_DIR` to a writable directory",
            )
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
            _exclusive: lock(&directory, FlockOperation::LockExclusive)?,
            directory,
        })
    }

    /// The size in bytes of each kind of content under `root`.
    pub fn sizes(root: &Path) -> Vec<(String, u64)> {
        let size = |path: &Path| -> u64 {
            let files = WalkDir::new(path)
                .into_iter()
                .flatten()
                .filter(|entry| entry.file_type().is_file());
            files
                .filter_map(|entry| entry.metadata().ok())
                .map(|file| file.len())
                .sum()
        };
        let kinds = WalkDir::new(root.join(STORE))
            .min_depth(1)
            .max_depth(1)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        kinds
            .filter(|kind| kind.file_type().is_dir())
            .map(|kind| {
                (
                    kind.file_name().to_string_lossy().into_owned(),
                    size(kind.path()),
                )
            })
            .collect()
    }

    /// Empties the cache under `root` and returns the number of bytes freed.
    pub fn clean(root: &Path) -> Result<u64> {
        if !root.join(STORE).exists() {
            return Ok(0);
        }
        let _exclusive = lock(root, FlockOperation::NonBlockingLockExclusive).map_err(|_| {
            hinted(
                format!("a build is using the cache: `{}`", root.display()),
                "try again when it has finished",
            )
        })?;
        let size = Self::sizes(root).iter().map(|(_, size)| size).sum();
        fs_err::remove_dir_all(root.join(STORE))?;
        Ok(size)
    }
}

/// It needs no checksum: a damaged one no longer matches its generation.
#[derive(Serialize, Deserialize)]
struct Seal {
    generation: String,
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
        let generation = fresh
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        write_json(
            &self.seal_path(),
            &Seal {
                generation,
                snapshot: Snapshot::take(fresh.path(), &is_not_bytecode)?,
            },
        )?;
        let kept = self.hold(fresh.keep());
        self.remove_unused_generations();
        kept
    }

    pub fn get_or_fill(
        &self,
        report: &Report,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        self.get(report)?.map_or_else(|| self.replace(fill), Ok)
    }

    fn seal_path(&self) -> PathBuf {
        self.directory.join("seal")
    }

    fn hold(&self, generation: PathBuf) -> Result<PathBuf> {
        let in_use = lock(&generation, FlockOperation::LockShared)?;
        self.cache
            .locks
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(in_use);
        Ok(generation)
    }

    /// Removes replaced generations and the remains of killed builds. A failure only wastes space.
    fn remove_unused_generations(&self) {
        let current =
            read_json::<Seal>(&self.seal_path()).map(|seal| self.directory.join(seal.generation));
        for path in fs_err::read_dir(&self.directory)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
        {
            if path.is_dir()
                && Some(&path) != current.as_ref()
                && lock(&path, FlockOperation::NonBlockingLockExclusive).is_ok()
            {
                let _ = fs_err::remove_dir_all(path);
            }
        }
    }
}

/// Running a cached interpreter by hand adds bytecode, which is no damage.
fn is_not_bytecode(entry: &DirEntry) -> bool {
    entry.file_name() != "__pycache__"
}

fn lock(directory: &Path, operation: FlockOperation) -> Result<File> {
    let file = fs_err::File::open(directory)?.into_file();
    rustix::io::retry_on_intr(|| flock(&file, operation))
        .with_context(|| format!("cannot lock `{}`", directory.display()))?;
    Ok(file)
}

/// A file that is missing or malformed is simply not cached. Other damage goes unseen: see [`read_record`].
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

/// Writes a value that lies outside any entry, so that no seal vouches for it: a line of JSON, then a checksum.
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

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;
    use crate::Context;
    use crate::testing::{Tree, assert_fails};

    fn fill(context: &Context, text: &str) -> PathBuf {
        let write = |directory: &Path| Ok(fs_err::write(directory.join("file"), text)?);
        context
            .cache
            .entry("kind", "key")
            .unwrap()
            .get_or_fill(&context.report, write)
            .unwrap()
            .join("file")
    }

    #[test]
    fn damage_is_repaired_but_a_new_timestamp_is_no_damage() {
        let tree = Tree::new(&[]);
        let context = tree.context();
        let file = fill(&context, "one");
        File::open(&file)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
        assert_eq!(fill(&context, "two"), file);
        fs_err::write(&file, "eno").unwrap();
        let repaired = fill(&context, "two");
        assert_eq!(fs_err::read_to_string(&repaired).unwrap(), "two");
        fs_err::remove_file(repaired).unwrap();
        assert_eq!(
            fs_err::read_to_string(fill(&context, "three")).unwrap(),
            "three"
        );
    }

    /// Calls `check` with each byte of the file wrong in turn.
    fn with_each_byte_damaged(path: &Path, check: impl Fn()) {
        let intact = fs_err::read(path).unwrap();
        for position in 0..intact.len() {
            let mut damaged = intact.clone();
            damaged[position] ^= 1;
            fs_err::write(path, damaged).unwrap();
            check();
        }
    }

    #[test]
    fn a_damaged_or_misplaced_record_is_not_used() {
        let tree = Tree::new(&[]);
        let path = tree.path("record");
        write_record(&path, &["cpython-313"]).unwrap();
        assert_eq!(read_record::<Vec<String>>(&path).unwrap(), ["cpython-313"]);
        assert_eq!(
            read_record::<Vec<String>>(&tree.write("other", fs_err::read(&path).unwrap())),
            None
        );
        with_each_byte_damaged(&path, || {
            assert_eq!(read_record::<Vec<String>>(&path), None)
        });
    }

    #[test]
    fn a_damaged_seal_never_leads_to_other_contents() {
        let tree = Tree::new(&[]);
        let context = tree.context();
        let file = fill(&context, "one");
        let entry = context.cache.entry("kind", "key").unwrap();
        with_each_byte_damaged(&entry.seal_path(), || {
            let found = entry.get(&context.report).unwrap();
            assert!(found.is_none_or(|generation| generation.join("file") == file));
        });
    }

    #[test]
    fn old_contents_survive_a_failure_and_last_as_long_as_their_readers() {
        let tree = Tree::new(&[]);
        let (reader, writer) = (tree.context(), tree.context());
        let old = fill(&reader, "old");
        let entry = || writer.cache.entry("kind", "key").unwrap();
        assert_fails(entry().replace(|_| anyhow::bail!("disk full")), "disk full");
        assert_eq!(fill(&reader, "new"), old);
        entry().replace(|_| Ok(())).unwrap();
        assert!(old.exists());
        // Not left to `drop`: a child that another test is starting may briefly share the descriptors.
        reader
            .cache
            .locks
            .lock()
            .unwrap()
            .iter()
            .for_each(|file| flock(file, FlockOperation::Unlock).unwrap());
        entry().replace(|_| Ok(())).unwrap();
        assert!(!old.exists());
    }

    #[test]
    fn racing_builds_fill_an_entry_once() {
        let (tree, fills) = (Tree::new(&[]), AtomicU32::new(0));
        let build = || {
            let context = tree.context();
            let count = |_: &Path| {
                fills.fetch_add(1, Ordering::SeqCst);
                Ok(())
            };
            context
                .cache
                .entry("kind", "key")
                .unwrap()
                .get_or_fill(&context.report, count)
                .unwrap();
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(build))));
        assert_eq!(fills.into_inner(), 1);
    }

    #[test]
    fn cleaning_is_refused_under_a_build() {
        let tree = Tree::new(&[]);
        let context = tree.context();
        let file = fill(&context, "one");
        assert_fails(
            Cache::clean(&tree.path("cache")),
            "a build is using the cache",
        );
        assert!(file.exists());
    }
}
