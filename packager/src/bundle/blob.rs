//! Bytes with a known length and hash, which stay on disk unless they are few.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use pyembed_format::elf;

pub type Hash = [u8; 32];

#[derive(Clone)]
enum Place {
    Memory(Arc<Vec<u8>>),
    /// At the start of this file.
    File(PathBuf),
}

#[derive(Clone)]
pub struct Blob {
    place: Place,
    pub size: u64,
    pub hash: Hash,
    pub is_elf: bool,
}

impl Blob {
    pub fn in_memory(bytes: Vec<u8>) -> Self {
        let (size, hash, is_elf) = (
            bytes.len() as u64,
            blake3::hash(&bytes).into(),
            bytes.starts_with(elf::MAGIC),
        );
        Self {
            place: Place::Memory(Arc::new(bytes)),
            size,
            hash,
            is_elf,
        }
    }

    /// Hashes a file, or its first `limit` bytes.
    pub fn of_file(path: &Path, limit: u64) -> Result<Self> {
        let mut file = fs_err::File::open(path)?.take(limit);
        let mut start = Vec::with_capacity(4096);
        (&mut file).take(4096).read_to_end(&mut start)?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(&start);
        if start.len() == 4096 {
            hasher.update_reader(file)?;
        }
        let place = Place::File(path.to_owned());
        Ok(Self {
            place,
            size: hasher.count(),
            hash: hasher.finalize().into(),
            is_elf: start.starts_with(elf::MAGIC),
        })
    }

    /// The same bytes, to be read from a file when they are needed, so that they take no memory meanwhile.
    pub fn left_in(self, path: &Path) -> Self {
        Self {
            place: Place::File(path.to_owned()),
            ..self
        }
    }

    fn reader(&self) -> Result<Box<dyn Read + '_>> {
        Ok(match &self.place {
            Place::Memory(bytes) => Box::new(&bytes[..]),
            Place::File(path) => Box::new(fs_err::File::open(path)?.take(self.size)),
        })
    }

    pub fn read(&self) -> Result<Cow<'_, [u8]>> {
        if let Place::Memory(bytes) = &self.place {
            return Ok(Cow::Borrowed(bytes));
        }
        let mut bytes = Vec::with_capacity(self.size as usize);
        self.reader()?.read_to_end(&mut bytes)?;
        self.check_unchanged(&blake3::hash(&bytes))?;
        Ok(Cow::Owned(bytes))
    }

    /// Passes the bytes on in pieces of `size`.
    pub fn for_each_piece(
        &self,
        size: u64,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if let Place::Memory(bytes) = &self.place {
            return bytes.chunks(size as usize).try_for_each(take);
        }
        let (mut reader, mut hasher) = (self.reader()?, blake3::Hasher::new());
        let mut piece = Vec::with_capacity(size.min(self.size) as usize);
        while (&mut reader).take(size).read_to_end(&mut piece)? > 0 {
            hasher.update(&piece);
            take(&piece)?;
            piece.clear();
        }
        self.check_unchanged(&hasher.finalize())
    }

    /// Gives `inspect` all the bytes without reading those that it does not touch.
    pub fn map<T>(&self, inspect: impl FnOnce(&[u8]) -> T) -> Result<T> {
        Ok(match &self.place {
            Place::Memory(bytes) => inspect(bytes),
            Place::File(path) => inspect(&map_file(path)?),
        })
    }

    /// What was hashed must be what is cached and written.
    fn check_unchanged(&self, hash: &blake3::Hash) -> Result<()> {
        if let Place::File(path) = &self.place {
            ensure!(
                *hash == self.hash,
                "a file changed during the build; build again: `{}`",
                path.display()
            );
        }
        Ok(())
    }
}

pub fn map_file(path: &Path) -> Result<memmap2::Mmap> {
    // SAFETY: the map is brief and read-only. Truncating an input meanwhile ends the build with a signal, no worse.
    Ok(unsafe { memmap2::Mmap::map(fs_err::File::open(path)?.file())? })
}
