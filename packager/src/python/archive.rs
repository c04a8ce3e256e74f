//! Checks a distribution's archive and unpacks it into the cache.

use std::fs::{File, Permissions};
use std::io::{self, BufRead as _, BufReader, Read, Seek as _};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};
use sha2::{Digest as _, Sha256};

use super::download;
use crate::Context;
use crate::report::hinted;
use crate::snapshot::Key;

const KIND: &str = "python";
const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

pub fn is_archive(path: &Path) -> bool {
    let head = crate::sniff::head(path).unwrap_or_default();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    head.starts_with(GZIP)
        || head.starts_with(ZSTD)
        || head.get(257..262) == Some(b"ustar")
        || [".tar", ".tgz", ".zip", ".conda"]
            .iter()
            .any(|suffix| name.ends_with(suffix))
        || name.contains(".tar.")
}

/// The unpacked archive with this hash, if it is in the cache.
pub fn cached(sha256: &str, context: &Context) -> Result<Option<PathBuf>> {
    context.cache.entry(KIND, sha256)?.get(&context.report)
}

pub fn from_url(url: &str, sha256: &str, context: &Context) -> Result<PathBuf> {
    context
        .cache
        .entry(KIND, sha256)?
        .get_or_fill(&context.report, |directory| {
            extract(
                download::fetch(url, context)?,
                &download::without_secrets(url),
                Some(sha256),
                directory,
                context,
            )
        })
}

pub fn from_file(path: &Path, sha256: Option<&str>, context: &Context) -> Result<PathBuf> {
    let file = fs_err::File::open(path)?;
    let key = Key::default()
        .add_identity(&file.metadata()?)
        .add(sha256.unwrap_or_default())
        .finish();
    context
        .cache
        .entry(KIND, &key)?
        .get_or_fill(&context.report, |directory| {
            extract(
                file.into_file(),
                &path.to_string_lossy(),
                sha256,
                directory,
                context,
            )
        })
}

fn extract(
    mut file: File,
    name: &str,
    sha256: Option<&str>,
    directory: &Path,
    context: &Context,
) -> Result<()> {
    let _phase = context.report.phase("Unpacking Python");
    if let Some(expected) = sha256 {
        let actual = hash(&file)?;
        if actual != expected {
            let cause =
                format!("wrong SHA-256 for `{name}`\n  expected {expected}\n  found    {actual}");
            return Err(hinted(
                cause,
                "the archive is damaged or is not the one meant; check its source and the hash",
            ));
        }
        file.rewind()?;
    }
    unpack(file, directory).map_err(|error| {
        let hint =
            "use a complete `.tar.gz`, `.tar.zst` or `.tar` of a Python prefix, and check that the cache has room";
        hinted(format!("cannot unpack `{name}`: {error:#}"), hint)
    })
}

pub fn hash(file: impl Read) -> Result<String> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 16, file), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(hasher
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}

fn unpack(file: File, directory: &Path) -> Result<()> {
    let mut reader = BufReader::new(file);
    let head = reader.fill_buf()?;
    let decoder: Box<dyn Read> = if head.starts_with(GZIP) {
        Box::new(flate2::bufread::MultiGzDecoder::new(reader))
    } else if head.starts_with(ZSTD) {
        Box::new(zstd::Decoder::with_buffer(reader)?)
    } else if head.get(257..262) == Some(b"ustar") {
        Box::new(reader)
    } else {
        bail!("its format is unknown");
    };
    let mut archive = tar::Archive::new(decoder);
    archive.set_mask(0o022);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let is_relative = path
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        // `unpack_in` also refuses to write through a link that leads outside.
        if !is_relative || !entry.unpack_in(directory)? {
            bail!(
                "an entry lies outside the archive's directory: `{}`",
                path.display()
            );
        }
        let unpacked = directory.join(path);
        if entry.header().entry_type().is_dir() && !unpacked.is_symlink() {
            // A read-only directory could be neither filled nor cleaned.
            fs_err::set_permissions(unpacked, Permissions::from_mode(0o755))?;
        }
    }
    // The compressed stream's checksum comes after the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(())
}
