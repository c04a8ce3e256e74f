//! Reads a bundle that anyone may have made: `verify` checks it and `extract` unpacks it.

mod extract;
mod index;

use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use indicatif::DecimalBytes;
use pyembed_format::{Bundle, Codec, Entry, Kind};
use rayon::prelude::*;
use zstd::stream::read::Decoder;

pub use self::extract::extract;
use crate::bundle::map_file;
use crate::report::Report;
use crate::text::printable;

const GET_A_NEW_COPY: &str = "get a new copy of the file";

/// A bundle whose index is a proper tree, so that its paths and links all stay inside it.
pub struct Reader<'a> {
    /// The whole file that holds the bundle.
    pub file: &'a [u8],
    pub bundle: &'a Bundle<'a>,
    /// By id, so each directory comes before what it holds.
    pub items: Vec<Item<'a>>,
}

pub struct Item<'a> {
    pub path: Vec<u8>,
    pub entry: Entry<'a>,
}

/// Finds the bundle in an executable, checks its index, and passes it to `work`.
pub fn open<T>(path: &Path, work: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
    let failed = || format!("cannot read `{}`", path.display());
    // Opening a pipe would wait for ever.
    let status = std::fs::metadata(path).with_context(failed)?;
    ensure!(
        status.is_file(),
        "{}: it is not a regular file; name an executable that holds a bundle",
        failed()
    );
    let file = map_file(path)?;
    let bundle = Bundle::find(&file).map_err(|error| {
        let remedy = match error {
            pyembed_format::Error::NotABundle => "name an executable that holds a bundle",
            pyembed_format::Error::UnknownVersion(_) => "use a newer `packager`",
            _ => GET_A_NEW_COPY,
        };
        anyhow!("{}: {error}; {remedy}", failed())
    })?;
    let items = index::check(&bundle)
        .map_err(|error| anyhow!("{}: {error}; {GET_A_NEW_COPY}", failed()))?;
    work(&Reader {
        file: &file,
        bundle: &bundle,
        items,
    })
}

impl<'a> Reader<'a> {
    pub fn files(&self) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter().filter(|item| item.entry.is_file())
    }

    /// The file at `path`, through any links.
    pub fn file_at(&self, path: &[u8]) -> Option<&Item<'a>> {
        self.bundle
            .get(path)
            .ok()?
            .filter(|entry| entry.is_file())
            .map(|entry| &self.items[entry.id() as usize])
    }

    /// A file's contents, not yet checked against their hash.
    pub fn stream(&self, entry: Entry<'a>) -> io::Result<impl Read + use<'a>> {
        let stream: Box<dyn Read> = match entry.kind() {
            Kind::File(Codec::Zstd | Codec::ZstdChunks) => {
                Box::new(Decoder::with_buffer(entry.stored())?)
            }
            Kind::File(Codec::ZstdDictionary) => Box::new(Decoder::with_dictionary(
                entry.stored(),
                self.bundle.dictionary(),
            )?),
            _ => Box::new(entry.stored()),
        };
        // One byte more shows that there is too much, without unpacking all of it.
        Ok(stream.take(entry.size().saturating_add(1)))
    }

    /// Streams a file's contents, and fails at the end unless they were intact.
    pub fn copy(&self, item: &Item<'a>, output: &mut dyn Write) -> Result<()> {
        let entry = item.entry;
        let damaged = || {
            anyhow!(
                "the contents of `{}` are damaged; {GET_A_NEW_COPY}",
                printable(&item.path)
            )
        };
        let (mut stream, mut hasher) = (
            self.stream(entry).map_err(|_| damaged())?,
            blake3::Hasher::new(),
        );
        let mut buffer = vec![0; entry.size().clamp(1, 256 << 10) as usize];
        while let length @ 1.. = stream.read(&mut buffer).map_err(|_| damaged())? {
            hasher.update(&buffer[..length]);
            output.write_all(&buffer[..length])?;
        }
        let is_intact = hasher.count() == entry.size()
            && hasher.finalize() == *entry.hash()
            && (entry.kind() != Kind::File(Codec::ZstdChunks) || has_true_chunk_table(entry));
        if is_intact { Ok(()) } else { Err(damaged()) }
    }

    /// The contents of a file that is expected to be small.
    pub fn text(&self, item: &Item<'a>) -> Result<String> {
        const LARGEST: u64 = 64 << 20;
        ensure!(
            item.entry.size() <= LARGEST,
            "a file is too large to be metadata: `{}`",
            printable(&item.path)
        );
        let mut bytes = Vec::new();
        self.copy(item, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Decompressing from start to end skips the table, but a running bundle seeks with it.
fn has_true_chunk_table(entry: Entry) -> bool {
    let Some(size) = entry.chunk_size() else {
        return false;
    };
    let (mut rest, mut lengths) = (entry.stored(), Vec::new());
    while let Ok(length @ 1..) = zstd::zstd_safe::find_frame_compressed_size(rest) {
        lengths.push(length as u64);
        rest = rest.get(length..).unwrap_or_default();
    }
    let frames = lengths.get(1..).unwrap_or_default();
    frames.len() as u64 == entry.size().div_ceil(size.bytes())
        && entry.stored().starts_with(&size.table(frames))
}

pub fn verify(path: &Path, report: &Report) -> Result<()> {
    open(path, |reader| {
        let (files, phase): (Vec<_>, _) = (reader.files().collect(), report.phase("Verifying"));
        phase.set_total(files.len() as u64);
        let check = |item: &&Item| {
            phase.advance(1);
            reader.copy(item, &mut io::sink()).err()
        };
        let failures: Vec<_> = files.par_iter().filter_map(check).collect();
        drop(phase);
        if let Some(first) = failures.first() {
            failures.iter().for_each(|failure| report.detail(failure));
            bail!(
                "{} of {} files in `{}` failed: {first}",
                failures.len(),
                files.len(),
                path.display()
            );
        }
        let size = DecimalBytes(files.iter().map(|item| item.entry.size()).sum());
        report.status(format_args!(
            "Verified {} files ({size}) in `{}`",
            files.len(),
            path.display()
        ));
        Ok(())
    })
}
