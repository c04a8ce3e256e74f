//! Opens a bundle, and checks each file against its hash as it is read.

use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use pyembed_format::elf::FileHeader;
use pyembed_format::{Bundle, BundlePath, Codec, Entry, Kind};
use zstd::stream::read::Decoder;

use super::index::{self, Item};
use crate::bundle::map_file;
use crate::target::Target;
use crate::text::printable;

const GET_A_NEW_COPY: &str = "get a new copy of the file";
const NAME_A_BUNDLE: &str = "name an executable that holds a bundle";
const LARGEST_BUFFER: u64 = 256 << 10;
const LARGEST_TEXT: u64 = 64 << 20;

/// A bundle whose index is a proper tree, so that its paths and links all stay inside it.
pub struct Reader<'a> {
    /// The whole file that holds the bundle.
    pub file: &'a [u8],
    pub bundle: &'a Bundle<'a>,
    /// By id, so each directory comes before what it holds.
    pub items: Vec<Item<'a>>,
}

/// Finds the bundle in an executable, checks its index, and passes it to `work`.
pub fn open<T>(path: &Path, work: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
    let failed = format!("cannot read `{}`", path.display());
    // Opening a pipe would wait for ever.
    if !std::fs::metadata(path).context(failed.clone())?.is_file() {
        bail!("{failed}: it is not a regular file; {NAME_A_BUNDLE}");
    }
    let file = map_file(path)?;
    let bundle =
        Bundle::find(&file).map_err(|error| anyhow!("{failed}: {error}; {}", remedy(error)))?;
    let items =
        index::check(&bundle).map_err(|error| anyhow!("{failed}: {error}; {GET_A_NEW_COPY}"))?;
    work(&Reader {
        file: &file,
        bundle: &bundle,
        items,
    })
}

/// A block can only be unpacked whole.
fn unpack_block(entry: Entry) -> io::Result<Vec<u8>> {
    match i32::try_from(entry.size()) {
        Ok(size) if entry.size() <= Codec::LARGEST_LZ4 => {
            lz4::block::decompress(entry.stored(), Some(size))
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

fn remedy(error: pyembed_format::Error) -> &'static str {
    match error {
        pyembed_format::Error::NotABundle => NAME_A_BUNDLE,
        pyembed_format::Error::UnknownVersion(_) => "use a newer `packager`",
        _ => GET_A_NEW_COPY,
    }
}

impl<'a> Reader<'a> {
    pub fn files(&self) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter().filter(|item| item.entry.is_file())
    }

    pub fn item(&self, entry: Entry) -> &Item<'a> {
        &self.items[entry.id() as usize]
    }

    /// What the program is for. A bundle that is not yet in a program goes by its interpreter.
    #[allow(dead_code)]
    pub fn target(&self) -> Result<Target> {
        let mut target = Target::of_program(self.file);
        if target.is_none()
            && let Some(interpreter) = self.file_at(self.bundle.settings().executable)?
            // Damage is for `verify` to report.
            && let Ok(start) = self.start_of(interpreter, size_of::<FileHeader>())
        {
            target = Target::of_program(&start);
        }
        Ok(target.unwrap_or(Target::HOST))
    }

    /// The file at `path`, through any links.
    pub fn file_at(&self, path: &BundlePath) -> Result<Option<&Item<'a>>> {
        match self.bundle.get(path)? {
            Some(entry) if entry.is_file() => Ok(Some(self.item(entry))),
            _ => Ok(None),
        }
    }

    /// Up to `length` bytes of a file. Only that much is unpacked, so its hash is not checked.
    pub fn start_of(&self, file: &Item<'a>, length: usize) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        let mut stream = self.stream(file.entry)?.take(length as u64);
        stream.read_to_end(&mut start)?;
        Ok(start)
    }

    /// A file's contents, which are not checked against its hash.
    pub fn stream(&self, entry: Entry<'a>) -> io::Result<impl Read + use<'a>> {
        let stored = entry.stored();
        let stream: Box<dyn Read> = match entry.kind() {
            Kind::File(Codec::Zstd | Codec::ZstdChunks) => Box::new(Decoder::with_buffer(stored)?),
            Kind::File(Codec::ZstdDictionary) => {
                Box::new(Decoder::with_dictionary(stored, self.bundle.dictionary())?)
            }
            Kind::File(Codec::Lz4) => Box::new(io::Cursor::new(unpack_block(entry)?)),
            _ => Box::new(stored),
        };
        // One byte more shows that there is too much, without unpacking all of it.
        Ok(stream.take(entry.size().saturating_add(1)))
    }

    /// Streams a file's contents, and fails at the end unless they were intact.
    pub fn copy(&self, file: &Item<'a>, output: &mut dyn Write) -> Result<()> {
        let entry = file.entry;
        // The input is in memory, so any error of the decoder's means damage.
        let mut stream = self.stream(entry).map_err(|_| damaged(file))?;
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; entry.size().clamp(1, LARGEST_BUFFER) as usize];
        loop {
            let length = stream.read(&mut buffer).map_err(|_| damaged(file))?;
            if length == 0 {
                break;
            }
            hasher.update(&buffer[..length]);
            output.write_all(&buffer[..length])?;
        }
        if hasher.count() != entry.size() || hasher.finalize() != *entry.hash() {
            return Err(damaged(file));
        }
        if entry.kind() == Kind::File(Codec::ZstdChunks) && !has_true_chunk_table(entry) {
            return Err(damaged(file));
        }
        Ok(())
    }

    /// The contents of a file that is expected to be small.
    pub fn text(&self, file: &Item<'a>) -> Result<String> {
        ensure!(
            file.entry.size() <= LARGEST_TEXT,
            "a file is too large to be metadata: `{}`",
            printable(&file.path)
        );
        let mut bytes = Vec::new();
        self.copy(file, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The contents of the small file at `path`, if there is one.
    pub fn text_at(&self, path: &BundlePath) -> Result<Option<String>> {
        match self.file_at(path)? {
            Some(file) => Ok(Some(self.text(file)?)),
            None => Ok(None),
        }
    }
}

fn damaged(file: &Item) -> anyhow::Error {
    let path = printable(&file.path);
    anyhow!("the contents of `{path}` are damaged; {GET_A_NEW_COPY}")
}

/// Decompressing from start to end skips the table, but a running bundle seeks with it.
fn has_true_chunk_table(entry: Entry) -> bool {
    let Some(chunk_size) = entry.chunk_size() else {
        return false;
    };
    let lengths = frame_lengths(entry.stored());
    let Some((_table, chunks)) = lengths.split_first() else {
        return false;
    };
    chunks.len() as u64 == entry.size().div_ceil(chunk_size.bytes())
        && entry.stored().starts_with(&chunk_size.table(chunks))
}

/// The length of each zstd frame, up to the first bytes that are not one.
fn frame_lengths(mut stored: &[u8]) -> Vec<u64> {
    let mut lengths = Vec::new();
    while let Ok(length @ 1..) = zstd::zstd_safe::find_frame_compressed_size(stored)
        && let Some(rest) = stored.get(length..)
    {
        lengths.push(length as u64);
        stored = rest;
    }
    lengths
}
