//! Chooses how each file is stored, and compresses it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::{Seek as _, Write as _};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use lz4::block::CompressionMode;
use pyembed_format::{ChunkSize, Codec, Kind as StoredKind};
use rayon::prelude::*;
use zstd::bulk::Compressor;
use zstd::dict::EncoderDictionary;
use zstd::zstd_safe::CParameter;

use super::dictionary;
use crate::bundle::blob::{Blob, Hash};
use crate::bundle::file::{File, Kind, Origin};
use crate::bundle::job::Job;
use crate::bundle::link::Linked;
use crate::bundle::objects::Objects;
use crate::config::Compression;
use crate::snapshot::Key;

/// Too small to gain from a frame of its own.
const TINY: u64 = 64;
/// Up to this size, a file is compressed with the dictionary.
const SMALL: u64 = 128 << 10;
/// Up to this size, a file is one frame, and is decompressed whole when it is opened.
const LARGEST_WHOLE_FILE: u64 = 1 << 20;
/// Up to this size, a library is one frame. That compresses better, and it is never read in part.
const LARGEST_WHOLE_LIBRARY: u64 = 32 << 20;

pub struct Compressed {
    pub dictionary: Vec<u8>,
    policy: Policy,
    /// The stored form of every file that is not stored raw, by the hash of its contents.
    by_hash: HashMap<Hash, (Codec, Blob)>,
}

impl Compressed {
    pub fn stored_form<'a>(&'a self, file: &'a File) -> (Codec, &'a Blob) {
        match self.by_hash.get(&file.contents.hash) {
            Some((codec, blob)) if self.policy.wants(file) => (*codec, blob),
            _ => (Codec::Raw, &file.contents),
        }
    }
}

pub fn compress(job: &Job, linked: &Linked, objects: &Objects) -> Result<Compressed> {
    let (setting, tree) = (job.app.compression, &linked.tree);
    let policy = Policy {
        setting,
        maps_libraries: job.distribution.target.has_file_system(),
    };
    if setting == Compression::None {
        return Ok(Compressed {
            dictionary: Vec::new(),
            policy,
            by_hash: HashMap::new(),
        });
    }
    let progress = job.report.phase("Compressing");
    let mut samples = Vec::new();
    let mut unique = HashMap::new();
    for (_, file) in tree.files().filter(|(_, file)| policy.wants(file)) {
        unique.insert(&file.contents.hash, file);
        // Only the distribution is learnt from, so that editing the app leaves the cache valid.
        if file.origin == Origin::Distribution && file.contents.size <= SMALL && !file.is_native() {
            samples.push(&file.contents);
        }
    }
    let encoder = Encoder::new(setting, dictionary::train(&samples, objects)?);

    // The largest come first and are handed out one at a time, so no thread has a long tail.
    let mut files: Vec<_> = unique.into_values().collect();
    files.sort_by_key(|file| Reverse(file.contents.size));
    progress.set_total(files.len() as u64);
    let launched = launched_files(job, linked);
    let encode = |file: &File| -> Result<_> {
        let (codec, blob) = if policy.maps_libraries && launched.contains(&file.contents.hash) {
            (Codec::Lz4, as_block(&file.contents, objects)?)
        } else {
            encoder.encode(file, objects)?
        };
        progress.advance(1);
        Ok((codec != Codec::Raw).then_some((file.contents.hash, (codec, blob))))
    };
    let results = files.into_iter().par_bridge().map(encode);
    let by_hash = results
        .filter_map(Result::transpose)
        .collect::<Result<_>>()?;
    Ok(Compressed {
        dictionary: encoder.dictionary,
        policy,
        by_hash,
    })
}

/// What every start decompresses whole. zstd would take as long over it as the rest of the start.
fn launched_files(job: &Job, linked: &Linked) -> HashSet<Hash> {
    let mut hashes = HashSet::new();
    for path in linked.preloads.iter().chain([&job.layout.interpreter]) {
        if let Some(file) = linked.tree.file(path)
            && file.contents.size <= Codec::LARGEST_LZ4
        {
            hashes.insert(file.contents.hash);
        }
    }
    hashes
}

fn as_block(blob: &Blob, objects: &Objects) -> Result<Blob> {
    const BEST: CompressionMode = CompressionMode::HIGHCOMPRESSION(12);
    let mut key = Key::default();
    key.add("lz4")
        .add(lz4::version().to_le_bytes())
        .add(blob.hash);
    let object = objects.get_or_make(&key, |output| {
        output.write_all(&lz4::block::compress(&blob.read()?, Some(BEST), false)?)?;
        Ok(Vec::new())
    })?;
    Ok(object.data)
}

#[derive(Clone, Copy)]
struct Policy {
    setting: Compression,
    /// Whether native code runs from the bundle, and not from a placed copy.
    maps_libraries: bool,
}

impl Policy {
    fn wants(self, file: &File) -> bool {
        let is_wanted = match (self.setting, file.kind) {
            (Compression::None, _) => false,
            // What is unmarshalled or mapped in place stays raw.
            (Compression::Auto, Kind::Bytecode) => false,
            (Compression::Auto, Kind::Native) => !self.maps_libraries,
            (Compression::Auto, Kind::Data | Kind::SpareBytecode | Kind::SpareLibrary) => true,
            (Compression::Max, _) => true,
        };
        is_wanted && file.contents.size > TINY
    }
}

/// `None` for one frame. Programs seek in data, and each seek decompresses a chunk.
fn chunk_size_for(kind: Kind, size: u64) -> Option<ChunkSize> {
    match kind {
        Kind::Native | Kind::SpareLibrary if size > LARGEST_WHOLE_LIBRARY => {
            Some(ChunkSize::LARGEST)
        }
        Kind::Data | Kind::Bytecode if size > LARGEST_WHOLE_FILE => Some(ChunkSize::SMALL),
        _ => None,
    }
}

struct Encoder {
    level: i32,
    /// For the files that are large enough for chunks, and would take too long at `level`.
    chunk_level: i32,
    dictionary: Vec<u8>,
    /// Made on first use: it takes longer than a rebuild that compresses nothing.
    prepared_dictionary: OnceLock<EncoderDictionary<'static>>,
    /// Changes whenever the same file might compress to something else.
    identity: String,
}

impl Encoder {
    fn new(setting: Compression, dictionary: Vec<u8>) -> Self {
        let (level, chunk_level) = match setting {
            Compression::Max => (19, 15),
            _ => (13, 3),
        };
        let identity = Key::default()
            .add(&dictionary)
            .add([level as u8])
            .add(zstd::zstd_safe::version_string())
            .finish();
        Self {
            level,
            chunk_level,
            dictionary,
            prepared_dictionary: OnceLock::new(),
            identity,
        }
    }

    /// The blob is empty if the file is best stored raw.
    fn encode(&self, file: &File, objects: &Objects) -> Result<(Codec, Blob)> {
        let blob = &file.contents;
        let chunk_size = chunk_size_for(file.kind, blob.size);
        let mut key = Key::default();
        key.add(&self.identity)
            .add(blob.hash)
            .add(chunk_size.map_or(0, ChunkSize::bytes).to_le_bytes());
        let object = objects.get_or_make(&key, |output| {
            let mut codec = match chunk_size {
                Some(size) => self.write_chunks(blob, size, output)?,
                None => self.write_frame(blob, output)?,
            };
            // A few percent are not worth losing the use of a file in place.
            if output.metadata()?.len() >= blob.size - blob.size / 16 {
                output.set_len(0)?;
                codec = Codec::Raw;
            }
            Ok(vec![StoredKind::File(codec).to_byte()])
        })?;
        match object.note.first().copied().and_then(StoredKind::from_byte) {
            Some(StoredKind::File(codec)) => Ok((codec, object.data)),
            _ => bail!("a compressed file in the cache does not name its codec"),
        }
    }

    fn write_frame(&self, blob: &Blob, output: &mut std::fs::File) -> Result<Codec> {
        let (codec, compressor) = if blob.size <= SMALL && !self.dictionary.is_empty() {
            let prepare = || EncoderDictionary::copy(&self.dictionary, self.level);
            let prepared = self.prepared_dictionary.get_or_init(prepare);
            let compressor = Compressor::with_prepared_dictionary(prepared)?;
            (Codec::ZstdDictionary, compressor)
        } else {
            (Codec::Zstd, Compressor::new(self.level)?)
        };
        output.write_all(&configured(compressor)?.compress(&blob.read()?)?)?;
        Ok(codec)
    }

    fn write_chunks(
        &self,
        blob: &Blob,
        size: ChunkSize,
        output: &mut std::fs::File,
    ) -> Result<Codec> {
        let mut compressor = configured(Compressor::new(self.chunk_level)?)?;
        // The table comes first, but is known last.
        let count = blob.size.div_ceil(size.bytes()) as usize;
        output.write_all(&size.table(&vec![0; count]))?;
        let mut lengths = Vec::with_capacity(count);
        blob.for_each_piece(size.bytes(), |chunk| {
            let frame = compressor.compress(chunk)?;
            lengths.push(frame.len() as u64);
            Ok(output.write_all(&frame)?)
        })?;
        output.rewind()?;
        output.write_all(&size.table(&lengths))?;
        Ok(Codec::ZstdChunks)
    }
}

fn configured(mut compressor: Compressor) -> Result<Compressor> {
    compressor.set_parameter(CParameter::ChecksumFlag(true))?;
    compressor.set_parameter(CParameter::DictIdFlag(false))?;
    Ok(compressor)
}
