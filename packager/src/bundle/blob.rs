//! Bytes with a known length and hash, which stay on disk unless they are few.

use std::borrow::Cow;
use std::io::{self, Read as _, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::platform::MAGIC_LENGTH;

pub type Hash = [u8; 32];

/// Most files end within this, and are then hashed without a larger buffer.
const FIRST_READ: usize = 4096;
const COPY_SIZE: u64 = 512 << 10;

#[derive(Clone)]
enum Place {
    Memory(Arc<Vec<u8>>),
    /// At the start of this file.
    File(Arc<Path>),
}

#[derive(Clone)]
pub struct Blob {
    place: Place,
    pub size: u64,
    pub hash: Hash,
    /// The first bytes, padded with zeros.
    pub magic: [u8; MAGIC_LENGTH],
}

impl Blob {
    pub fn in_memory(bytes: Vec<u8>) -> Self {
        Self {
            size: bytes.len() as u64,
            hash: blake3::hash(&bytes).into(),
            magic: magic_of(&bytes),
            place: Place::Memory(Arc::new(bytes)),
        }
    }

    pub fn of_file(path: Arc<Path>) -> io::Result<Self> {
        Self::of_file_start(path, u64::MAX)
    }

    /// The first `length` bytes of a file, or all that it has.
    pub fn of_file_start(path: Arc<Path>, length: u64) -> io::Result<Self> {
        let mut file = fs_err::File::open(&*path)?.take(length);
        let mut start = Vec::with_capacity(FIRST_READ);
        (&mut file)
            .take(FIRST_READ as u64)
            .read_to_end(&mut start)?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(&start);
        if start.len() == FIRST_READ {
            hasher.update_reader(file)?;
        }
        Ok(Self {
            place: Place::File(path),
            size: hasher.count(),
            hash: hasher.finalize().into(),
            magic: magic_of(&start),
        })
    }

    /// The same bytes, to be read from a file when they are needed, so that they take no memory.
    pub fn left_in(self, path: Arc<Path>) -> Self {
        Self {
            place: Place::File(path),
            ..self
        }
    }

    pub fn read(&self) -> Result<Cow<'_, [u8]>> {
        let path = match &self.place {
            Place::Memory(bytes) => return Ok(Cow::Borrowed(bytes)),
            Place::File(path) => path,
        };
        let mut bytes = Vec::with_capacity(self.size as usize);
        self.open(path)?.read_to_end(&mut bytes)?;
        self.check_unchanged(path, blake3::hash(&bytes))?;
        Ok(Cow::Owned(bytes))
    }

    /// Passes the bytes on in pieces of `size`.
    pub fn for_each_piece(
        &self,
        size: u64,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let path = match &self.place {
            Place::Memory(bytes) => return bytes.chunks(size as usize).try_for_each(take),
            Place::File(path) => path,
        };
        let mut file = self.open(path)?;
        let mut hasher = blake3::Hasher::new();
        let mut piece = Vec::with_capacity(size.min(self.size) as usize);
        while (&mut file).take(size).read_to_end(&mut piece)? > 0 {
            hasher.update(&piece);
            take(&piece)?;
            piece.clear();
        }
        self.check_unchanged(path, hasher.finalize())
    }

    pub fn write_to(&self, output: &mut dyn Write) -> Result<()> {
        self.for_each_piece(COPY_SIZE, |piece| Ok(output.write_all(piece)?))
    }

    /// Gives `look` all the bytes without reading those that it does not touch.
    pub fn inspect<T>(&self, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        Ok(match &self.place {
            Place::Memory(bytes) => look(bytes),
            Place::File(path) => look(&map_file(path)?),
        })
    }

    fn open(&self, path: &Path) -> io::Result<io::Take<fs_err::File>> {
        Ok(fs_err::File::open(path)?.take(self.size))
    }

    /// What was hashed must be what is cached and written.
    fn check_unchanged(&self, path: &Path, hash: blake3::Hash) -> Result<()> {
        ensure!(
            hash == self.hash,
            "a file changed during the build; build again: `{}`",
            path.display()
        );
        Ok(())
    }
}

fn magic_of(bytes: &[u8]) -> [u8; MAGIC_LENGTH] {
    let mut magic = [0; MAGIC_LENGTH];
    let length = bytes.len().min(MAGIC_LENGTH);
    magic[..length].copy_from_slice(&bytes[..length]);
    magic
}

pub fn map_file(path: &Path) -> Result<memmap2::Mmap> {
    let file = fs_err::File::open(path)?;
    // SAFETY: the map is brief and read-only. Truncating an input meanwhile ends the build with a
    // signal, and does no worse.
    Ok(unsafe { memmap2::Mmap::map(file.file()) }?)
}
