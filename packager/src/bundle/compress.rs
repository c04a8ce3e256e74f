//! Chooses how each file is stored, and compresses it.

use std::collections::HashMap;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;

use anyhow::Result;
use pyembed_format::{ChunkSize, Codec, Kind};
use rayon::prelude::*;
use zstd::bulk::Compressor;
use zstd::dict::EncoderDictionary;
use zstd::zstd_safe::CParameter;

use super::Inputs;
use super::blob::{Blob, Hash};
use super::objects::Objects;
use super::tree::{File, Origin, Tree};
use crate::config::Compression;
use crate::snapshot::Key;

/// Too small to gain from a frame of its own.
const TINY: u64 = 64;
/// Up to this size, a file is compressed with the dictionary.
const SMALL: u64 = 128 << 10;
/// Up to this size, a file is one frame, and is decompressed whole when it is opened.
const LARGEST_WHOLE_FILE: u64 = 1 << 20;
/// Up to this size, a library is one frame, which compresses better than chunks and is never read in part.
const LARGEST_WHOLE_LIBRARY: u64 = 32 << 20;

/// The stored form of every file that is not stored raw, by the hash of its contents.
#[derive(Default)]
pub struct Compressed {
    pub dictionary: Vec<u8>,
    by_hash: HashMap<Hash, (Codec, Blob)>,
    everything: bool,
}

impl Compressed {
    pub fn stored<'a>(&'a self, file: &'a File) -> (Codec, &'a Blob) {
        let found = self
            .by_hash
            .get(&file.contents().hash)
            .filter(|_| is_candidate(file, self.everything));
        found.map_or((Codec::Raw, file.contents()), |(codec, blob)| {
            (*codec, blob)
        })
    }
}

/// By default, what is mapped or unmarshalled in place stays raw.
fn is_candidate(file: &File, everything: bool) -> bool {
    file.contents().size > TINY && (everything || !(file.is_bytecode || file.contents().is_elf))
}

pub fn all(tree: &Tree, inputs: &Inputs, objects: &Objects) -> Result<Compressed> {
    let everything = match inputs.app.compression {
        Compression::None => return Ok(Compressed::default()),
        compression => compression == Compression::Max,
    };
    let phase = inputs.context.report.phase("Compressing");
    let candidates = || {
        tree.files()
            .map(|(_, file)| file)
            .filter(|file| is_candidate(file, everything))
    };
    // Trained on the distribution alone, so that editing the app leaves it, and the cache, valid.
    let dictionary = train(
        candidates()
            .filter(|file| file.origin == Origin::Distribution)
            .map(File::contents),
        objects,
    )?;
    let (level, bulk_level) = if everything { (19, 15) } else { (13, 3) };
    let prepared = std::sync::LazyLock::new(|| EncoderDictionary::copy(&dictionary, level));
    let settings = Key::default()
        .add(&dictionary)
        .add([level as u8])
        .add(zstd::zstd_safe::version_string())
        .finish();

    let unique: HashMap<_, _> = candidates()
        .map(|file| (file.contents().hash, file.contents()))
        .collect();
    let mut blobs: Vec<_> = unique.into_values().collect();
    blobs.sort_by_key(|blob| std::cmp::Reverse(blob.size));
    phase.set_total(blobs.len() as u64);
    let compress = |blob: &Blob| {
        let mut key = Key::default();
        let chunk_size = chunk_size_for(blob);
        key.add(&settings)
            .add(blob.hash)
            .add(chunk_size.map_or(0, ChunkSize::bytes).to_le_bytes());
        let object = objects.get_or_make(&key, |output| {
            let codec = if let Some(size) = chunk_size {
                write_chunks(blob, size, bulk_level, output)?
            } else if blob.size <= SMALL && !dictionary.is_empty() {
                write_frame(
                    blob,
                    Compressor::with_prepared_dictionary(&prepared)?,
                    output,
                )
                .map(|()| Codec::ZstdDictionary)?
            } else {
                write_frame(blob, Compressor::new(level)?, output).map(|()| Codec::Zstd)?
            };
            // A few percent are not worth losing the use of a file in place.
            let is_worthwhile = output.stream_position()? < blob.size - blob.size / 16;
            if !is_worthwhile {
                output.set_len(0)?;
            }
            Ok(vec![
                Kind::File(if is_worthwhile { codec } else { Codec::Raw }).to_byte(),
            ])
        })?;
        phase.advance(1);
        Ok(
            match object.note.first().copied().and_then(Kind::from_byte) {
                Some(Kind::File(codec)) if codec != Codec::Raw => {
                    Some((blob.hash, (codec, object.data)))
                }
                _ => None,
            },
        )
    };
    // The largest come first and are handed out one at a time, so that no thread is left with a long tail.
    let by_hash = blobs
        .into_iter()
        .par_bridge()
        .map(compress)
        .filter_map(Result::transpose)
        .collect::<Result<_>>()?;
    drop(prepared);
    Ok(Compressed {
        dictionary,
        by_hash,
        everything,
    })
}

/// Programs seek in data, and each seek decompresses a chunk.
fn chunk_size_for(blob: &Blob) -> Option<ChunkSize> {
    if blob.is_elf {
        (blob.size > LARGEST_WHOLE_LIBRARY).then_some(ChunkSize::LARGEST)
    } else {
        (blob.size > LARGEST_WHOLE_FILE).then_some(ChunkSize::SMALL)
    }
}

fn configured(mut compressor: Compressor) -> Result<Compressor> {
    compressor.set_parameter(CParameter::ChecksumFlag(true))?;
    compressor.set_parameter(CParameter::DictIdFlag(false))?;
    Ok(compressor)
}

fn write_frame(blob: &Blob, compressor: Compressor, output: &mut std::fs::File) -> Result<()> {
    Ok(output.write_all(&configured(compressor)?.compress(&blob.read()?)?)?)
}

fn write_chunks(
    blob: &Blob,
    size: ChunkSize,
    level: i32,
    output: &mut std::fs::File,
) -> Result<Codec> {
    let mut compressor = configured(Compressor::new(level)?)?;
    output.write_all(&size.table(&vec![0; blob.size.div_ceil(size.bytes()) as usize]))?;
    let mut lengths = Vec::new();
    blob.for_each_piece(size.bytes(), |chunk| {
        let frame = compressor.compress(chunk)?;
        lengths.push(frame.len() as u64);
        Ok(output.write_all(&frame)?)
    })?;
    output.write_all_at(&size.table(&lengths), 0)?;
    Ok(Codec::ZstdChunks)
}

fn train<'a>(blobs: impl Iterator<Item = &'a Blob>, objects: &Objects) -> Result<Vec<u8>> {
    const LONGEST_SAMPLE: usize = 16 << 10;
    let samples: Vec<_> = blobs
        .filter(|blob| blob.size <= SMALL && !blob.is_elf)
        .collect();
    let total: u64 = samples.iter().map(|blob| blob.size).sum();
    let size = (total / 48).min(256 << 10) as usize;
    let mut key = Key::default();
    key.add("dictionary")
        .add(size.to_le_bytes())
        .add(zstd::zstd_safe::version_string());
    samples.iter().for_each(|blob| _ = key.add(blob.hash));
    let object = objects.get_or_make(&key, |output| {
        let start = |blob: &&Blob| {
            blob.read()
                .map(|bytes| bytes[..bytes.len().min(LONGEST_SAMPLE)].to_vec())
        };
        // zstd refuses when there is too little to learn from, and then no dictionary is needed.
        output.write_all(
            &zstd::dict::from_samples(
                &samples.iter().map(start).collect::<Result<Vec<_>>>()?,
                size,
            )
            .unwrap_or_default(),
        )?;
        Ok(Vec::new())
    })?;
    Ok(object.data.read()?.into_owned())
}
