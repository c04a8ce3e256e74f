//! Fetches pinned Debian packages, and unpacks them into the cache.

use std::fs::File;
use std::io::{BufReader, Seek as _};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};

use crate::python::{Unreachable, download, mirror, sha256_of, without_secrets};
use crate::report::hinted;
use crate::{Context, env};

const PINS: &str = include_str!("packages.txt");
/// Unlike a mirror, this keeps a file after a newer release has replaced it.
const SNAPSHOTS: &str = "https://snapshot.debian.org";
const KIND: &str = "glibc";

pub struct Package {
    pub name: &'static str,
    architecture: &'static str,
    pub version: &'static str,
    pool_path: &'static str,
    pub sha256: &'static str,
    sha1: &'static str,
}

fn all() -> impl Iterator<Item = Package> {
    PINS.lines().filter_map(|line| {
        let words: Vec<_> = line.split_whitespace().collect();
        let [name, architecture, version, pool_path, sha256, sha1] = words[..] else {
            return None;
        };
        Some(Package {
            name,
            architecture,
            version,
            pool_path,
            sha256,
            sha1,
        })
    })
}

impl Package {
    /// The one for this architecture, or with `None` for any.
    pub fn pinned(name: &str, architecture: Option<&str>) -> Result<Self> {
        let fits = |package: &Self| architecture.is_none_or(|it| it == package.architecture);
        all()
            .find(|package| package.name == name && fits(package))
            .with_context(|| format!("no release of `{name}` is pinned for this target"))
    }

    pub fn file_name(&self) -> &'static str {
        self.pool_path.rsplit('/').next().unwrap_or(self.pool_path)
    }

    /// Where the exact source of this package stays available.
    pub fn source_url(&self) -> String {
        let source = self.pool_path.rsplit('/').nth(1).unwrap_or(self.name);
        let version = self.version.replace('+', "%2B");
        format!("{SNAPSHOTS}/package/{source}/{version}/")
    }

    fn url(&self, mirror: Option<&str>) -> String {
        match mirror {
            Some(mirror) => {
                let path = self.pool_path.replace('+', "%2B");
                format!("{}/{path}", mirror.trim_end_matches('/'))
            }
            None => format!("{SNAPSHOTS}/file/{}", self.sha1),
        }
    }

    /// The directory that holds its files as a root would.
    pub fn unpacked(&self, context: &Context) -> Result<PathBuf> {
        let entry = context.cache.entry(KIND, self.sha256)?;
        entry.get_or_fill(&context.report, |directory| {
            let file = self.fetch(context)?;
            let _phase = context.report.phase("Unpacking glibc");
            unpack(file, directory).with_context(|| format!("cannot unpack `{}`", self.file_name()))
        })
    }

    fn fetch(&self, context: &Context) -> Result<File> {
        let url = self.url(mirror(env::PACKAGER_GLIBC_MIRROR)?.as_deref());
        let mut file = download(&url, "glibc", context).map_err(|error| {
            if !error.is::<Unreachable>() {
                return error;
            }
            hinted(
                format!("`carry-glibc` needs `{}`, but {error}", self.file_name()),
                "set `PACKAGER_GLIBC_MIRROR` to a Debian mirror, or `glibc-directory` to a glibc \
                 on this machine",
            )
        })?;
        let found = sha256_of(&file)?;
        if found != self.sha256 {
            let (url, expected) = (without_secrets(&url), self.sha256);
            return Err(hinted(
                format!("wrong SHA-256 for `{url}`\n  expected {expected}\n  found    {found}"),
                "the package is damaged or is not the one meant; try another `PACKAGER_GLIBC_MIRROR`",
            ));
        }
        file.rewind()?;
        Ok(file)
    }
}

/// The package's hash has been checked, so its paths can be trusted.
fn unpack(package: File, directory: &Path) -> Result<()> {
    let mut members = ar::Archive::new(package);
    while let Some(member) = members.next_entry() {
        let member = member?;
        if member.header().identifier() == b"data.tar.xz" {
            let mut files = Vec::new();
            lzma_rs::xz_decompress(&mut BufReader::new(member), &mut files)?;
            let mut archive = tar::Archive::new(&files[..]);
            archive.set_mask(0o022);
            return Ok(archive.unpack(directory)?);
        }
    }
    bail!("it has no `data.tar.xz`")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::PINNED_GLIBC;
    use crate::config::python::is_sha256;
    use crate::glibc::Part;
    use crate::target::Target;

    #[test]
    fn every_part_is_pinned_for_every_target() {
        for target in Target::ALL.into_iter().filter(|it| it.has_glibc()) {
            for part in Part::ALL {
                let package = part.pinned(target).unwrap();
                assert!(is_sha256(package.sha256), "{}", package.name);
            }
            let version = Part::Glibc.pinned(target).unwrap().version;
            assert!(version.starts_with(&format!("{PINNED_GLIBC}-")));
        }
    }

    #[test]
    fn a_mirror_is_laid_out_as_debians_are() {
        let package = Package::pinned("libstdc++6", Some("arm64")).unwrap();
        let url = package.url(Some("http://mirror.test/debian/"));
        let start = "http://mirror.test/debian/pool/main/g/gcc-12/libstdc%2B%2B6_";
        assert!(
            url.starts_with(start) && url.ends_with("_arm64.deb"),
            "{url}"
        );
    }
}
