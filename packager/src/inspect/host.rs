//! What a bundle's native code needs of the machine that runs it.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use pyembed_format::BundlePath;
use serde::Serialize;

use crate::bundle::{CARRIED_DIRECTORY, map_file};
use crate::platform::{self, Library, MAGIC_LENGTH, Needs, Platform};
use crate::reader::{Item, Reader};
use crate::target::{GlibcVersion, Target};
use crate::text::printable;

#[derive(Serialize)]
pub struct Host {
    /// `None` for a target that has none.
    pub glibc: Option<Glibc>,
    /// Each library that is not bundled, with the files that need it.
    pub libraries: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize)]
pub struct Glibc {
    #[serde(serialize_with = "as_text")]
    pub version: GlibcVersion,
    pub set_by: Option<String>,
    /// When the bundle runs on a glibc of its own, and so needs none of the host.
    pub carried: Carried,
}

/// The values of `carry-glibc`.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Carried {
    Never,
    Auto,
    Always,
}

impl Carried {
    fn of(reader: &Reader) -> Self {
        let glibc = reader.bundle.settings().glibc;
        match glibc.loader {
            None => Self::Never,
            Some(_) if glibc.always => Self::Always,
            Some(_) => Self::Auto,
        }
    }
}

/// Such a file is loaded only with the carried glibc, and asks nothing of the host.
fn is_carried(path: &BundlePath) -> bool {
    path.starts_with(BundlePath::new(CARRIED_DIRECTORY))
        || path.starts_with(BundlePath::new(".packager/glibc"))
}

fn as_text<S: serde::Serializer>(version: &GlibcVersion, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(version)
}

/// An executable or a library in the bundle.
pub struct Binary<'a> {
    pub path: &'a BundlePath,
    needs: Needs,
}

/// In the order of their paths, and without a carried glibc.
pub fn binaries<'a>(reader: &'a Reader<'a>, platform: &dyn Platform) -> Result<Vec<Binary<'a>>> {
    let mut found = Vec::new();
    for file in reader.files().filter(|file| !is_carried(&file.path)) {
        if let Some(needs) = needs_of(file, reader, platform)? {
            let path = &file.path;
            found.push(Binary { path, needs });
        }
    }
    found.sort_by_key(|binary| binary.path);
    Ok(found)
}

/// `None` for a file that the host would never load.
fn needs_of<'a>(
    file: &Item<'a>,
    reader: &Reader<'a>,
    platform: &dyn Platform,
) -> Result<Option<Needs>> {
    // Damage is for `verify` to report. What is intact can still be described.
    let Ok(start) = reader.start_of(file, MAGIC_LENGTH) else {
        return Ok(None);
    };
    if !platform.is_native(&start) {
        return Ok(None);
    }
    let needs = if let Some(bytes) = file.entry.raw() {
        platform.needs(bytes)
    } else {
        // A library may be larger than this machine's memory.
        let mut unpacked = tempfile::NamedTempFile::new()?;
        reader.copy(file, &mut unpacked)?;
        platform.needs(&map_file(unpacked.path())?)
    };
    // A binary for another system is only data here.
    Ok(needs.ok())
}

impl Host {
    pub fn needed_by(reader: &Reader, binaries: &[Binary], target: Target) -> Self {
        let platform = platform::of(target);
        let runtime = reader.bundle.settings().preloads.iter().next();
        let carried = Carried::of(reader);
        let mut host = Self {
            glibc: target.has_glibc().then(|| Glibc {
                version: GlibcVersion::OLDEST,
                set_by: runtime.map(printable),
                carried,
            }),
            libraries: BTreeMap::new(),
        };
        // A Rust program that embeds a bundle has needs of its own, which the bundle cannot meet.
        // A bare bundle is no program, and has none.
        if let Ok(needs) = platform.needs(reader.file) {
            host.add("the program itself", &needs, |_| false);
        }
        let mut bundled = HashSet::new();
        for item in &reader.items {
            let is_in_use = carried == Carried::Always || !is_carried(&item.path);
            if is_in_use && !item.entry.is_directory() {
                bundled.insert(platform.library_named(item.path.name()));
            }
        }
        let is_provided =
            |name: &[u8]| bundled.contains(&Library::new(name)) || platform.is_python_library(name);
        for binary in binaries {
            host.add(&printable(binary.path), &binary.needs, is_provided);
        }
        host
    }

    fn add(&mut self, file: &str, needs: &Needs, is_provided: impl Fn(&[u8]) -> bool) {
        for library in &needs.libraries {
            let name = library.file_name();
            if !is_provided(name) {
                let needed_by = self.libraries.entry(printable(name)).or_default();
                needed_by.push(file.to_owned());
            }
        }
        if let (Some(version), Some(glibc)) = (needs.glibc, &mut self.glibc)
            && version > glibc.version
        {
            glibc.version = version;
            glibc.set_by = Some(file.to_owned());
        }
    }
}
