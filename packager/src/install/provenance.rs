//! Where each installed package came from, and the hash of its archive.
//!
//! uv records neither for a package from an index, but a `pylock.toml` has both.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use pep440_rs::Version;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::packages::Packages;
use crate::cache;
use crate::config::{is_remote, local_path, normalize_project_name, read_table};
use crate::host::children;
use crate::python::sha256_of;
use crate::target::Target;

/// By the names of the `.dist-info` directories.
pub type Provenances = BTreeMap<String, Provenance>;

/// It goes into the bundle, so it has no path or URL: those may be private.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub origin: PackageOrigin,
    pub archive: Option<Archive>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PackageOrigin {
    PublicIndex,
    OtherIndex,
    /// An archive or a repository that a requirement names.
    Url,
    /// A file, a project or an index on the build machine.
    Local,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    pub name: String,
    pub sha256: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lock {
    packages: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: Option<Version>,
    #[serde(default)]
    wheels: Vec<LockedFile>,
    sdist: Option<LockedFile>,
    archive: Option<LockedFile>,
}

#[derive(Deserialize)]
struct LockedFile {
    url: Option<String>,
    path: Option<String>,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
}

/// What an installed package's `.dist-info` says of it.
struct Installed {
    directory_name: String,
    name: String,
    version: String,
    /// Unless it came from an index.
    url: Option<String>,
    tags: BTreeSet<String>,
}

/// Nothing is known of a package that uv did not install.
pub fn read(packages: &Packages) -> Provenances {
    cache::read_json(&file_of(packages)).unwrap_or_default()
}

fn file_of(packages: &Packages) -> PathBuf {
    packages.prefix.with_file_name("provenance.json")
}

/// Constraints that hold a new resolution to the releases which were installed from indexes.
/// `None` if no package is left for a resolution to trace.
pub fn pins(packages: &Packages) -> Result<Option<String>> {
    let known = read(packages);
    let mut pins = String::new();
    let mut is_needed = false;
    for package in installed(&packages.site_packages)? {
        let is_local = package.url.as_ref().is_some_and(|url| !is_remote(url));
        is_needed |= !is_local && !known.contains_key(&package.directory_name);
        if package.url.is_none() && package.version.parse::<Version>().is_ok() {
            pins += &format!("{}=={}\n", package.name, package.version);
        }
    }
    Ok(is_needed.then_some(pins))
}

/// A release that was built from source into a wheel for this machine's CPU, if there is one.
pub fn compiled_here(packages: &Packages) -> Result<Option<String>> {
    let known = read(packages);
    let platform = format!("-{}", Target::HOST.tag_of_own_builds());
    for package in installed(&packages.site_packages)? {
        let provenance = known.get(&package.directory_name);
        let archive = provenance.and_then(|it| it.archive.as_ref());
        // A wheel that was renamed for another platform may keep its first tags.
        let is_from_wheel = archive.is_some_and(|it| it.name.ends_with(".whl"));
        if !is_from_wheel && package.tags.iter().any(|tag| tag.ends_with(&platform)) {
            return Ok(Some(format!("{}=={}", package.name, package.version)));
        }
    }
    Ok(None)
}

fn installed(site_packages: &Path) -> Result<Vec<Installed>> {
    let mut packages = Vec::new();
    for directory in children(site_packages)? {
        let directory_name = directory.file_name().unwrap_or_default().to_string_lossy();
        let release = directory_name.strip_suffix(".dist-info");
        let Some((name, version)) = release.and_then(|it| it.rsplit_once('-')) else {
            continue;
        };
        // Without tags, the package passes for one that was built from source.
        let wheel = fs_err::read_to_string(directory.join("WHEEL")).unwrap_or_default();
        let tags = wheel.lines().filter_map(|line| line.strip_prefix("Tag:"));
        let direct: Option<serde_json::Value> =
            cache::read_json(&directory.join("direct_url.json"));
        packages.push(Installed {
            name: normalize_project_name(name),
            version: version.to_owned(),
            url: direct.and_then(|it| Some(it["url"].as_str()?.to_owned())),
            tags: tags.flat_map(|tag| expand_tags(tag.trim())).collect(),
            directory_name: directory_name.into_owned(),
        });
    }
    Ok(packages)
}

/// Traces the packages that are new. `lock` is a `pylock.toml` that lists those from indexes.
pub fn record(packages: &Packages, lock: Option<&Path>) -> Result<()> {
    let (locked, directory): (Lock, _) = match lock {
        Some(lock) => (read_table(lock)?.try_into()?, lock.parent()),
        None => (Lock::default(), None),
    };
    let mut provenances = read(packages);
    let mut new = installed(&packages.site_packages)?;
    new.retain(|package| !provenances.contains_key(&package.directory_name));
    for package in &new {
        let file = locked.file_of(package);
        let Some(url) = package.url.as_deref().or(file.map(LockedFile::location)) else {
            continue;
        };
        let mut sha256 = file.and_then(|it| it.hashes.get("sha256")).cloned();
        let origin = if !is_remote(url) {
            let path = local_path(url, directory.unwrap_or(Path::new("/")));
            if path.is_file() {
                sha256 = Some(sha256_of(fs_err::File::open(path)?)?);
            }
            PackageOrigin::Local
        } else if is_on_public_index(url) {
            PackageOrigin::PublicIndex
        } else if package.url.is_some() {
            PackageOrigin::Url
        } else {
            PackageOrigin::OtherIndex
        };
        let name = file_name(url);
        let archive = sha256.map(|sha256| Archive { name, sha256 });
        provenances.insert(
            package.directory_name.clone(),
            Provenance { origin, archive },
        );
    }
    cache::write_json(&file_of(packages), &provenances)
}

impl LockedFile {
    fn location(&self) -> &str {
        let location = self.path.as_ref().or(self.url.as_ref());
        location.map_or("", String::as_str)
    }
}

impl Lock {
    /// The wheel that has the installed package's tags, or else the source archive.
    fn file_of(&self, package: &Installed) -> Option<&LockedFile> {
        // A directory's name may spell the version in no way that can be compared.
        let version: Option<Version> = package.version.parse().ok();
        let locked = self.packages.iter().find(|it| {
            normalize_project_name(&it.name) == package.name
                && (it.version.is_none() || it.version == version)
        })?;
        let wheel_with = |fits: &dyn Fn(&BTreeSet<String>) -> bool| {
            locked
                .wheels
                .iter()
                .find(|it| fits(&tags_of(it.location())))
        };
        // Some wheels were renamed for more platforms than their own metadata lists.
        let is_portable = |tag: &String| !tag.contains("-linux_");
        wheel_with(&|tags| *tags == package.tags)
            .or_else(|| wheel_with(&|tags| tags.intersection(&package.tags).any(is_portable)))
            .or(locked.archive.as_ref())
            .or(locked.sdist.as_ref())
            .or(locked.wheels.first().filter(|_| locked.wheels.len() == 1))
    }
}

/// The public index files each archive under its BLAKE2 hash, and most mirrors keep that path.
/// An index's address would not tell: one server often has both public and private packages.
fn is_on_public_index(url: &str) -> bool {
    let folders: Vec<_> = without_query(url).rsplit('/').skip(1).take(4).collect();
    let [rest, second, first, "packages"] = folders[..] else {
        return false;
    };
    [first.len(), second.len(), rest.len()] == [2, 2, 60]
        && [first, second, rest]
            .concat()
            .bytes()
            .all(|it| it.is_ascii_hexdigit())
}

fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

fn file_name(url: &str) -> String {
    let name = without_query(url).rsplit('/').next().unwrap_or_default();
    percent_decode_str(name).decode_utf8_lossy().into_owned()
}

fn tags_of(wheel_url: &str) -> BTreeSet<String> {
    let name = file_name(wheel_url);
    expand_tags(name.trim_end_matches(".whl"))
}

/// Spells out the tags at the end of `text`, which are two in `py2.py3-none-any`.
fn expand_tags(text: &str) -> BTreeSet<String> {
    let mut tags = BTreeSet::new();
    let parts: Vec<_> = text.rsplit('-').take(3).collect();
    if let [platforms, abis, pythons] = parts[..] {
        for python in pythons.split('.') {
            for abi in abis.split('.') {
                tags.extend(
                    platforms
                        .split('.')
                        .map(|it| format!("{python}-{abi}-{it}")),
                );
            }
        }
    }
    tags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_archive_is_the_one_with_the_installed_tags() {
        let lock: Lock = toml::from_str(
            "[[packages]]\nname = 'A_b'\nversion = '1.0.0'\nsdist.url = 'source'\nwheels = [\
            { url = 'a-1-py2.py3-none-any.whl' }, { url = 'a-1-cp3-abi3-new.old.whl' }, \
            { path = 'a-1-cp3-abi3-new.whl' }]",
        )
        .unwrap();
        for (tag, expected) in [
            ("py3-none-any", "a-1-py2.py3-none-any.whl"),
            ("cp3-abi3-new", "a-1-cp3-abi3-new.whl"),
            ("cp3-abi3-old.new", "a-1-cp3-abi3-new.old.whl"),
            ("cp3-cp3-linux_x86_64", "source"),
        ] {
            let package = Installed {
                directory_name: String::new(),
                name: "a-b".into(),
                version: "1.0".into(),
                url: None,
                tags: expand_tags(tag),
            };
            assert_eq!(lock.file_of(&package).unwrap().location(), expected);
        }
    }
}
