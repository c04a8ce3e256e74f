//! Makes the distribution's files independent of where it is installed.
//!
//! Its prefix becomes the bundle's root, so that nothing falls through to the disk and the output is the same
//! wherever it is built. Native code loses what is not needed to run it, such as debugging information.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use memchr::memmem::Finder;
use pyembed_format::ROOT;
use pyembed_format::elf::{Elf, FileHeader};
use zerocopy::FromBytes;

use super::blob::{Blob, map_file};
use super::{sysconfig, tree};
use crate::python::TargetPython;

/// conda reserves 255 bytes for the prefix in a C string, and fills what the real one leaves with zeros.
const CONDA_PADDING: usize = 64;

/// A file of this size or more is mapped, since much of it may be debugging information.
const SMALL: usize = 16 << 10;

pub struct Relocation {
    prefixes: Vec<(PathBuf, Finder<'static>)>,
    is_standalone: bool,
}

/// Whether the prefix belongs to the operating system, so that paths under it are about the host.
pub fn is_shared_prefix(prefix: &Path) -> bool {
    ["/", "/usr", "/usr/local"].map(Path::new).contains(&prefix)
}

impl Relocation {
    pub fn of(distribution: &TargetPython) -> Self {
        let facts = &distribution.facts;
        // A one-word prefix such as `/install` would also match in prose and URLs.
        let configured = Some(&facts.configured_prefix)
            .filter(|prefix| **prefix != distribution.prefix && prefix.iter().count() > 2);
        let prefixes = [&distribution.prefix]
            .into_iter()
            .chain(configured)
            .filter(|prefix| !is_shared_prefix(prefix));
        Self {
            is_standalone: facts.is_standalone,
            ..Self::with_prefixes(prefixes.cloned())
        }
    }

    fn with_prefixes(prefixes: impl Iterator<Item = PathBuf>) -> Self {
        Self {
            prefixes: prefixes
                .map(|prefix| {
                    (
                        prefix.clone(),
                        Finder::new(tree::bytes(&prefix)).into_owned(),
                    )
                })
                .collect(),
            is_standalone: false,
        }
    }

    /// Where a path under the prefix is in the bundle.
    pub fn bundle_path<'a>(&self, path: &'a Path) -> Option<&'a [u8]> {
        self.prefixes
            .iter()
            .find_map(|(prefix, _)| path.strip_prefix(prefix).ok())
            .map(tree::bytes)
    }

    pub fn read(&self, path: &Path) -> Result<Blob> {
        if self.is_standalone && sysconfig::is_configuration(path) {
            let mut bytes = fs_err::read(path)?;
            self.rewrite(&mut bytes);
            return Ok(Blob::in_memory(
                sysconfig::rewrite(&String::from_utf8_lossy(&bytes)).into_bytes(),
            ));
        }
        let mut bytes = Vec::with_capacity(SMALL);
        fs_err::File::open(path)?
            .take(SMALL as u64)
            .read_to_end(&mut bytes)?;
        if bytes.len() == SMALL {
            bytes = needed_part(&map_file(path)?);
        }
        let is_edited = self.rewrite(&mut bytes) || bytes.starts_with(pyembed_format::elf::MAGIC);
        Ok(if is_edited {
            Blob::in_memory(bytes)
        } else {
            Blob::in_memory(bytes).left_in(path)
        })
    }

    /// Returns whether anything was replaced.
    fn rewrite(&self, bytes: &mut Vec<u8>) -> bool {
        let mut is_edited = false;
        for (_, finder) in &self.prefixes {
            let length = finder.needle().len();
            let ends_there = |end: usize| {
                !bytes
                    .get(end)
                    .is_some_and(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte))
            };
            let matches: Vec<_> = finder
                .find_iter(bytes)
                .filter(|start| ends_there(start + length))
                .collect();
            is_edited |= !matches.is_empty();
            let is_text = !matches.is_empty() && !bytes.contains(&0);
            // From the end, so that the earlier positions stay right.
            for &start in matches.iter().rev() {
                if is_text {
                    bytes.splice(start..start + length, ROOT.bytes());
                } else {
                    replace_in_c_string(&mut bytes[start..], length);
                }
            }
        }
        is_edited
    }
}

/// Replaces the first `length` bytes without moving anything that follows their C string.
fn replace_in_c_string(bytes: &mut [u8], length: usize) {
    let end = memchr::memchr(0, bytes).unwrap_or(bytes.len());
    if bytes
        .get(end..end + CONDA_PADDING)
        .is_some_and(|padding| padding.iter().all(|&byte| byte == 0))
    {
        let shifted = [ROOT.as_bytes(), &bytes[length..end]].concat();
        bytes[..end].fill(0);
        bytes[..shifted.len()].copy_from_slice(&shifted);
        return;
    }
    // The linker may have pointed other strings at this one's tail, so that must stay where it is.
    // Where the string is the prefix alone, that includes its last name: pyenv's doubles as the version.
    let replaced = if end == length {
        tree::parent(&bytes[..length]).len()
    } else {
        length
    };
    if replaced >= ROOT.len() {
        bytes[..replaced].fill(b'/');
        bytes[..ROOT.len()].copy_from_slice(ROOT.as_bytes());
    }
}

/// Of native code, what its program headers cover. Rebuilding it from its sections would break BOLT's output.
fn needed_part(file: &[u8]) -> Vec<u8> {
    let Ok(elf) = Elf::parse(file) else {
        return file.to_vec();
    };
    let mut bytes = file[..elf.loaded_length() as usize].to_vec();
    if let Ok((header, _)) = FileHeader::mut_from_prefix(&mut bytes) {
        (
            header.sections_offset,
            header.section_count,
            header.section_names,
        ) = (0.into(), 0.into(), 0.into());
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        Relocation::with_prefixes([PathBuf::from("/opt/pythons/313")].into_iter())
            .rewrite(&mut bytes);
        bytes
    }

    #[test]
    fn text_is_rewritten_where_the_prefix_is_a_whole_path() {
        assert_eq!(
            rewritten(b"-I/opt/pythons/313/include /opt/pythons/3131"),
            b"-I/__bundle__/include /opt/pythons/3131"
        );
    }

    #[test]
    fn binaries_keep_their_length_and_the_tails_of_unpadded_strings() {
        assert_eq!(
            rewritten(b"\0/opt/pythons/313/lib\0x"),
            b"\0/__bundle__//////lib\0x"
        );
        assert_eq!(
            rewritten(b"\0/opt/pythons/313\0x"),
            b"\0/__bundle__//313\0x"
        );
        let padded = [
            &b"/opt/pythons/313/a:/opt/pythons/313/b"[..],
            &[0; 400],
            b"x",
        ]
        .concat();
        assert_eq!(
            rewritten(&padded),
            [&b"/__bundle__/a:/__bundle__/b"[..], &[0; 410], b"x"].concat()
        );
    }
}
