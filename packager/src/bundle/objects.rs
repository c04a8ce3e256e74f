//! The content-addressed cache of compiled and compressed files.
//!
//! An object is one file: the data, a note, a checksum and the length of the note. It is renamed into place, so
//! builds need no lock, and one that fails its checksum is simply made again.

use std::io::{Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use anyhow::{Context as _, Result};

use super::blob::{Blob, Hash};
use crate::cache::Cache;
use crate::snapshot::Key;

const TRAILER_SIZE: usize = size_of::<Hash>() + 8;
/// Small objects stay in memory up to this total, which spares a rebuild from opening them twice.
const MEMORY_BUDGET: i64 = 48 << 20;
const SMALL: u64 = 1 << 20;

pub struct Objects {
    directory: PathBuf,
    memory_left: AtomicI64,
}

pub struct Object {
    pub note: Vec<u8>,
    pub data: Blob,
}

impl Objects {
    pub fn open(cache: &Cache) -> Result<Self> {
        Ok(Self {
            directory: cache.directory("objects")?,
            memory_left: AtomicI64::new(MEMORY_BUDGET),
        })
    }

    /// The object under `key`. If there is none, `make` writes its data to an empty file and returns its note.
    pub fn get_or_make(
        &self,
        key: &Key,
        make: impl FnOnce(&mut std::fs::File) -> Result<Vec<u8>>,
    ) -> Result<Object> {
        let key = key.finish();
        let path = self.directory.join(&key[..2]).join(&key[2..]);
        if let Some(object) = self.read(&path) {
            return Ok(object);
        }
        write(&path, make)?;
        self.read(&path)
            .with_context(|| format!("cannot read back from the cache: `{}`", path.display()))
    }

    fn read(&self, path: &Path) -> Option<Object> {
        let file = std::fs::File::open(path).ok()?;
        let size = file.metadata().ok()?.len();
        let mut tail = vec![0; size.min(SMALL) as usize];
        file.read_exact_at(&mut tail, size.saturating_sub(SMALL))
            .ok()?;
        let trailer = tail.split_off(tail.len().checked_sub(TRAILER_SIZE)?);
        let (stored_checksum, note_length) =
            trailer.split_first_chunk::<{ size_of::<Hash>() }>()?;
        let note_length = u64::from_le_bytes(note_length.try_into().ok()?);
        let data_length = (size - TRAILER_SIZE as u64).checked_sub(note_length)?;
        let (note, data) = if size <= SMALL {
            let note = tail.split_off(data_length as usize);
            let is_kept = self.memory_left.fetch_sub(size as i64, Relaxed) > 0;
            (
                note,
                if is_kept {
                    Blob::in_memory(tail)
                } else {
                    Blob::in_memory(tail).left_in(path)
                },
            )
        } else {
            let mut note = vec![0; note_length as usize];
            file.read_exact_at(&mut note, data_length).ok()?;
            (note, Blob::of_file(path, data_length).ok()?)
        };
        (checksum(&data.hash, &note) == *stored_checksum).then_some(Object { note, data })
    }
}

fn checksum(data: &Hash, note: &[u8]) -> Hash {
    blake3::keyed_hash(data, note).into()
}

fn write(path: &Path, make: impl FnOnce(&mut std::fs::File) -> Result<Vec<u8>>) -> Result<()> {
    let directory = path.parent().unwrap_or(path);
    let in_cache = || format!("cannot write to the cache: `{}`", directory.display());
    fs_err::create_dir_all(directory)?;
    let mut partial = tempfile::NamedTempFile::new_in(directory).with_context(in_cache)?;
    let file = partial.as_file_mut();
    let note = make(file).map_err(|error| {
        if error.is::<std::io::Error>() {
            error.context(in_cache())
        } else {
            error
        }
    })?;
    let mut finish = || {
        file.rewind()?;
        let hash = blake3::Hasher::new()
            .update_reader(Read::by_ref(file))?
            .finalize()
            .into();
        file.write_all(
            &[
                &note[..],
                &checksum(&hash, &note),
                &(note.len() as u64).to_le_bytes(),
            ]
            .concat(),
        )
    };
    finish().with_context(in_cache)?;
    partial.persist(path).map(drop).with_context(in_cache)
}
