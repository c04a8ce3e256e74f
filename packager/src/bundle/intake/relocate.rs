//! Makes the distribution's files independent of where it is installed.
//!
//! Its prefix becomes the bundle's root, so that nothing falls through to the disk and the output
//! is the same wherever it is built. Native code loses what is not needed to run it.

use std::io::Read as _;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use memchr::memmem::Finder;
use pyembed_format::{BundlePathBuf, ROOT};

use super::sysconfig;
use crate::bundle::blob::{Blob, map_file};
use crate::bundle::job::Job;
use crate::config::Compression;
use crate::host;
use crate::platform::{Names, Platform};

/// A file of this size or more is mapped, since much of it may be debugging information.
const SMALL: usize = 16 << 10;

pub struct Relocation<'a> {
    platform: &'a dyn Platform,
    /// Where the distribution is, and where it was built to be.
    prefixes: Vec<Prefix<'a>>,
    is_standalone: bool,
    names: Names,
}

struct Prefix<'a> {
    path: &'a Path,
    finder: Finder<'a>,
}

/// Whether the prefix belongs to the operating system, so that paths under it are about the host.
pub fn is_shared_prefix(prefix: &Path) -> bool {
    ["/", "/usr", "/usr/local"].map(Path::new).contains(&prefix)
}

impl<'a> Relocation<'a> {
    pub fn of(job: &'a Job) -> Self {
        let facts = &job.distribution.facts;
        let mut paths = vec![job.distribution.prefix.as_path()];
        // A one-word prefix such as `/install` would also match in prose and URLs.
        let is_distinctive = facts.configured_prefix.iter().count() > 2;
        if is_distinctive && facts.configured_prefix != job.distribution.prefix {
            paths.push(&facts.configured_prefix);
        }
        paths.retain(|path| !is_shared_prefix(path));
        Self {
            platform: &*job.platform,
            prefixes: paths.into_iter().map(Prefix::new).collect(),
            is_standalone: facts.is_standalone,
            names: match job.app.compression {
                // No debugger can read the symbols of a compressed interpreter.
                Compression::Max => Names::Exported,
                _ => Names::AllOfPython,
            },
        }
    }

    /// Where a path is in the bundle, if it lies under the prefix.
    pub fn bundle_path(&self, path: &Path) -> Option<BundlePathBuf> {
        for prefix in &self.prefixes {
            if let Ok(inside) = path.strip_prefix(prefix.path) {
                return Some(BundlePathBuf::from(&host::bytes_of(inside)));
            }
        }
        None
    }

    /// The contents that a file of the distribution has in the bundle.
    pub fn read(&self, path: &Arc<Path>) -> Result<Blob> {
        if self.is_standalone && sysconfig::is_configuration(path) {
            let mut bytes = fs_err::read(path)?;
            self.rewrite(&mut bytes);
            let text = sysconfig::rewrite(&String::from_utf8_lossy(&bytes));
            return Ok(Blob::in_memory(text.into_bytes()));
        }
        let mut bytes = Vec::with_capacity(SMALL);
        let file = fs_err::File::open(&**path)?;
        file.take(SMALL as u64).read_to_end(&mut bytes)?;
        if bytes.len() == SMALL {
            bytes = self.platform.strip(&map_file(path)?, self.names);
        }
        let may_differ_from_disk = self.rewrite(&mut bytes) || self.platform.is_native(&bytes);
        let blob = Blob::in_memory(bytes);
        Ok(if may_differ_from_disk {
            blob
        } else {
            blob.left_in(path.clone())
        })
    }

    /// Returns whether anything was replaced.
    fn rewrite(&self, bytes: &mut Vec<u8>) -> bool {
        let mut is_edited = false;
        for prefix in &self.prefixes {
            let starts = prefix.mentions_in(bytes);
            if starts.is_empty() {
                continue;
            }
            is_edited = true;
            let is_text = !bytes.contains(&0);
            // From the end, so that the earlier positions stay right.
            for start in starts.into_iter().rev() {
                if is_text {
                    bytes.splice(start..start + prefix.length(), ROOT.bytes());
                } else {
                    self.platform
                        .redirect_path(&mut bytes[start..], prefix.length());
                }
            }
        }
        is_edited
    }
}

impl<'a> Prefix<'a> {
    fn new(path: &'a Path) -> Self {
        Self {
            path,
            finder: Finder::new(&host::bytes_of(path)).into_owned(),
        }
    }

    fn length(&self) -> usize {
        self.finder.needle().len()
    }

    /// Where the prefix occurs, other than as the start of a longer name.
    fn mentions_in(&self, bytes: &[u8]) -> Vec<usize> {
        let mut starts = Vec::new();
        for start in self.finder.find_iter(bytes) {
            match bytes.get(start + self.length()) {
                Some(next) if next.is_ascii_alphanumeric() || b"_-.".contains(next) => {}
                _ => starts.push(start),
            }
        }
        starts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        let relocation = Relocation {
            platform: &*crate::platform::of(crate::target::Target::HOST),
            prefixes: vec![Prefix::new(Path::new("/opt/pythons/313"))],
            is_standalone: false,
            names: Names::Exported,
        };
        relocation.rewrite(&mut bytes);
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
