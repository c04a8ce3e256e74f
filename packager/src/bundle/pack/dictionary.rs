//! Trains the zstd dictionary with which small files are compressed.

use std::io::Write as _;

use anyhow::Result;

use crate::bundle::blob::Blob;
use crate::bundle::objects::Objects;
use crate::snapshot::Key;

const LONGEST_SAMPLE: usize = 16 << 10;
/// The dictionary is this many times smaller than the files that it is trained on.
const RATIO: u64 = 48;
const LARGEST: u64 = 256 << 10;

/// It is empty if there is too little to learn from.
pub fn train(files: &[&Blob], objects: &Objects) -> Result<Vec<u8>> {
    let total: u64 = files.iter().map(|blob| blob.size).sum();
    let size = (total / RATIO).min(LARGEST) as usize;
    let mut key = Key::default();
    key.add("dictionary")
        .add(size.to_le_bytes())
        .add(zstd::zstd_safe::version_string());
    for blob in files {
        key.add(blob.hash);
    }
    let object = objects.get_or_make(&key, |output| {
        let mut samples = Vec::new();
        for blob in files {
            let bytes = blob.read()?;
            samples.push(bytes[..bytes.len().min(LONGEST_SAMPLE)].to_vec());
        }
        // zstd refuses when there is too little to learn from, and then no dictionary is needed.
        if let Ok(dictionary) = zstd::dict::from_samples(&samples, size) {
            output.write_all(&dictionary)?;
        }
        Ok(Vec::new())
    })?;
    Ok(object.data.read()?.into_owned())
}
