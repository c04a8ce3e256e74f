//! Checks a distribution's archive and unpacks it into the cache.

use std::fs::File;
use std::io::{self, BufRead as _, BufReader, Read, Seek as _};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};
use sha2::{Digest as _, Sha256};

use super::download;
use crate::report::hinted;
use crate::snapshot::Key;
use crate::{Context, host, sniff};

const KIND: &str = "python";
const ARCHIVE_SUFFIXES: [&str; 4] = [".tar", ".tgz", ".zip", ".conda"];
const UNPACK_HINT: &str = "use a complete `.tar.gz`, `.tar.zst` or `.tar` of a Python prefix, \
    and check that the cache has room";

/// The kinds of archive that can be unpacked.
enum Format {
    Gzip,
    Zstd,
    Tar,
}

impl Format {
    fn of(head: &[u8]) -> Option<Self> {
        if head.starts_with(b"\x1f\x8b") {
            Some(Self::Gzip)
        } else if head.starts_with(b"\x28\xb5\x2f\xfd") {
            Some(Self::Zstd)
        } else if head.get(257..262) == Some(b"ustar") {
            Some(Self::Tar)
        } else {
            None
        }
    }
}

/// Archives of other formats count too, so that they get a better error than an interpreter would.
pub fn is_archive(path: &Path) -> Result<bool> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_suffix = ARCHIVE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    Ok(has_suffix || name.contains(".tar.") || Format::of(&sniff::head(path)?).is_some())
}

/// The unpacked archive with this hash, if it is in the cache.
pub fn cached(sha256: &str, context: &Context) -> Result<Option<PathBuf>> {
    context.cache.entry(KIND, sha256)?.get(&context.report)
}

/// Returns the directory into which the archive is unpacked.
pub fn from_url(url: &str, sha256: &str, context: &Context) -> Result<PathBuf> {
    let entry = context.cache.entry(KIND, sha256)?;
    entry.get_or_fill(&context.report, |directory| {
        let file = download::fetch(url, "Python", context)?;
        let name = download::without_secrets(url);
        extract(file, &name, Some(sha256), directory, context)
    })
}

/// Returns the directory into which the archive is unpacked.
pub fn from_file(path: &Path, sha256: Option<&str>, context: &Context) -> Result<PathBuf> {
    let file = fs_err::File::open(path)?;
    let key = Key::default()
        .add_identity(&file.metadata()?)
        .add(sha256.unwrap_or_default())
        .finish();
    let entry = context.cache.entry(KIND, &key)?;
    entry.get_or_fill(&context.report, |directory| {
        let name = path.to_string_lossy();
        extract(file.into_file(), &name, sha256, directory, context)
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
    unpack(file, directory)
        .map_err(|error| hinted(format!("cannot unpack `{name}`: {error:#}"), UNPACK_HINT))
}

/// The SHA-256, as `sha256sum` prints it.
pub fn hash(mut file: impl Read) -> Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => break,
            length => hasher.update(&buffer[..length]),
        }
    }
    let digest = hasher.finalize();
    Ok(digest.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn unpack(file: File, directory: &Path) -> Result<()> {
    let mut reader = BufReader::new(file);
    let decoder: Box<dyn Read> = match Format::of(reader.fill_buf()?) {
        Some(Format::Gzip) => Box::new(flate2::bufread::MultiGzDecoder::new(reader)),
        Some(Format::Zstd) => Box::new(zstd::Decoder::with_buffer(reader)?),
        Some(Format::Tar) => Box::new(reader),
        None => bail!("its format is unknown"),
    };
    let mut archive = tar::Archive::new(decoder);
    archive.set_mask(0o022);
    let mut links = Vec::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let is_relative = path
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if is_relative && !host::HAS_LINKS && entry.header().entry_type().is_symlink() {
            links.push((entry.link_name()?.unwrap_or_default().into_owned(), path));
            continue;
        }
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
            host::make_executable(&unpacked)?;
        }
    }
    host::link_all(directory, links)?;
    // The compressed stream's checksum comes after the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(())
}
