//! The content-addressed cache of compiled and compressed files.
//!
//! An object is one file: the data, a note, and a trailer. It is renamed into place, so builds need
//! no lock, and one that fails its checksum is simply made again.

use std::fs::File;
use std::io::{self, Seek as _, Write as _};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::{Context as _, Result};
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::blob::{Blob, Hash};
use crate::cache::Cache;
use crate::host;
use crate::snapshot::Key;

/// An object of up to this size is read in one call.
const SMALL: u64 = 1 << 20;
/// Small objects stay in memory up to this total, which spares a rebuild from opening them twice.
const MEMORY_BUDGET: i64 = 48 << 20;

pub struct Objects {
    directory: PathBuf,
    memory_left: AtomicI64,
}

pub struct Object {
    /// What its maker has to say about the data.
    pub note: Vec<u8>,
    pub data: Blob,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Trailer {
    checksum: Hash,
    note_length: U64,
}

impl Trailer {
    fn of(data_hash: &Hash, note: &[u8]) -> Self {
        Self {
            checksum: blake3::keyed_hash(data_hash, note).into(),
            note_length: (note.len() as u64).into(),
        }
    }
}

impl Objects {
    pub fn open(cache: &Cache) -> Result<Self> {
        Ok(Self {
            directory: cache.directory("objects")?,
            memory_left: AtomicI64::new(MEMORY_BUDGET),
        })
    }

    /// The object under `key`. If there is none, `make` writes its data to an empty file and
    /// returns its note.
    pub fn get_or_make(
        &self,
        key: &Key,
        make: impl FnOnce(&mut File) -> Result<Vec<u8>>,
    ) -> Result<Object> {
        let key = key.finish();
        let directory = self.directory.join(&key[..2]);
        let path = directory.join(&key[2..]);
        // Whatever keeps an object from being read, making it again is the remedy.
        if let Ok(object) = self.read(&path) {
            return Ok(object);
        }
        write(&directory, &path, make)?;
        self.read(&path)
            .with_context(|| format!("cannot read back from the cache: `{}`", path.display()))
    }

    fn read(&self, path: &Path) -> io::Result<Object> {
        let damaged = || io::Error::from(io::ErrorKind::InvalidData);
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut tail = vec![0; size.min(SMALL) as usize];
        host::read_at(&file, &mut tail, size.saturating_sub(SMALL))?;

        let (_, trailer) = Trailer::read_from_suffix(&tail).map_err(|_| damaged())?;
        let note_end = size - size_of::<Trailer>() as u64;
        let note_length = trailer.note_length.get();
        let data_length = note_end.checked_sub(note_length).ok_or_else(damaged)?;
        let object = if size <= SMALL {
            let note = tail[data_length as usize..note_end as usize].to_vec();
            tail.truncate(data_length as usize);
            let data = self.keep_within_budget(Blob::in_memory(tail), path, size);
            Object { note, data }
        } else {
            let mut note = vec![0; note_length as usize];
            host::read_at(&file, &mut note, data_length)?;
            let data = Blob::of_file_start(path.into(), data_length)?;
            Object { note, data }
        };
        if Trailer::of(&object.data.hash, &object.note).checksum != trailer.checksum {
            return Err(damaged());
        }
        Ok(object)
    }

    fn keep_within_budget(&self, data: Blob, path: &Path, cost: u64) -> Blob {
        if self.memory_left.fetch_sub(cost as i64, Ordering::Relaxed) > 0 {
            data
        } else {
            data.left_in(path.into())
        }
    }
}

fn write(
    directory: &Path,
    path: &Path,
    make: impl FnOnce(&mut File) -> Result<Vec<u8>>,
) -> Result<()> {
    let cannot_write = || format!("cannot write to the cache: `{}`", directory.display());
    fs_err::create_dir_all(directory)?;
    let mut partial = tempfile::NamedTempFile::new_in(directory).with_context(cannot_write)?;
    let note = match make(partial.as_file_mut()) {
        Ok(note) => note,
        Err(error) if error.is::<io::Error>() => return Err(error.context(cannot_write())),
        Err(error) => return Err(error),
    };
    append_note(partial.as_file_mut(), &note).with_context(cannot_write)?;
    partial.persist(path).with_context(cannot_write)?;
    Ok(())
}

fn append_note(file: &mut File, note: &[u8]) -> io::Result<()> {
    file.rewind()?;
    let data_hash = blake3::Hasher::new().update_reader(&*file)?.finalize();
    let trailer = Trailer::of(data_hash.as_bytes(), note);
    file.write_all(&[note, trailer.as_bytes()].concat())
}
