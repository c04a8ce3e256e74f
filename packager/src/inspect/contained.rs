//! What packages and CPython carry inside them: libraries, wheels and copies of other packages.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read as _;

use anyhow::{Context as _, Result};
use pyembed_format::BundlePath;
use zip::ZipArchive;

use super::component::{Component, Id, Kind, add};
use super::copyleft;
use super::metadata::Metadata;
use super::packages::{Packages, describe, is_license_file, public_address};
use crate::config::normalize_project_name;
use crate::reader::Reader;
use crate::text::printable;

/// Where the tool that vendors Python packages lists their releases.
const VENDOR_LIST: &str = "/_vendor/vendor.txt";
/// How many digits of a hash auditwheel adds to the name of each library that it vendors.
const HASH_DIGITS: usize = 8;
/// No more than this is unpacked of a wheel's metadata.
const LARGEST_TEXT: u64 = 4 << 20;

/// `binaries` are those that packages own.
pub fn add_libraries(
    components: &mut Vec<Component>,
    packages: &Packages,
    binaries: &[&BundlePath],
) {
    let mut known = HashMap::new();
    for &path in binaries {
        let Some(name) = library_name(path) else {
            continue;
        };
        let container = packages.owner_of(path);
        // A wheel cannot hold links, so it may have one library under several names.
        let id = *known.entry((container, name.clone())).or_insert_with(|| {
            let library = Component {
                name,
                copyleft: copyleft::of_library(path),
                container,
                ..Component::default()
            };
            add(components, library)
        });
        components[id].files.push(path.to_owned());
    }
}

/// `libjpeg` for `pillow.libs/libjpeg-8a13c6e0.so.62`. `None` for a module or a program.
///
/// The number after `.so` is that of the interface, and would mislead as a version.
fn library_name(path: &BundlePath) -> Option<String> {
    let file_name = printable(path.name());
    let (stem, _) = file_name.split_once(".so")?;
    let is_module = stem.contains(".cpython-") || stem.ends_with(".abi3");
    let is_vendored = path.parent()?.has_suffix(".libs");
    if !is_vendored && (is_module || !stem.starts_with("lib")) {
        return None;
    }
    let mut parts = stem.split('-');
    let mut name = vec![parts.next()?];
    let is_hash = |part: &str| {
        let digits = part.split('.').next().unwrap_or(part);
        digits.len() == HASH_DIGITS && digits.bytes().all(|it| it.is_ascii_hexdigit())
    };
    name.extend(parts.take_while(|part| !is_hash(part)));
    Some(name.join("-"))
}

/// Adds the wheels that are bundled as they are, such as the pip of `ensurepip`.
pub fn add_wheels(
    components: &mut Vec<Component>,
    reader: &Reader,
    packages: &Packages,
    interpreter: Option<Id>,
) -> Result<()> {
    let stdlib = reader.bundle.settings().stdlib;
    for file in reader.files().filter(|it| it.path.has_suffix(".whl")) {
        let mut unpacked = tempfile::tempfile()?;
        reader.copy(file, &mut unpacked)?;
        // A file that is no proper wheel is only data, as in a package's tests.
        let Ok((mut wheel, vendor_lists)) = read_wheel(unpacked) else {
            continue;
        };
        let is_standard = file.path.starts_with(&stdlib.join("ensurepip"));
        wheel.container = packages
            .owner_of(&file.path)
            .or(interpreter.filter(|_| is_standard));
        if wheel
            .container
            .is_none_or(|it| components[it].purl.is_none())
        {
            wheel.purl = None;
        }
        wheel.files.push(file.path.clone());
        let id = add(components, wheel);
        for list in vendor_lists {
            add_listed(components, id, &list);
        }
    }
    Ok(())
}

/// Gives the package, and its lists of what it vendors.
fn read_wheel(file: File) -> Result<(Component, Vec<String>)> {
    let mut archive = ZipArchive::new(file)?;
    let mut names = Vec::new();
    for name in archive.file_names() {
        names.push(name?.into_owned());
    }
    let mut read = |name: &str| -> Result<String> {
        let mut bytes = Vec::new();
        archive
            .by_name(name)?
            .take(LARGEST_TEXT)
            .read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let mut tops = names.iter().filter_map(|name| name.split('/').next());
    let directory = tops
        .find(|it| it.ends_with(".dist-info"))
        .context("no metadata")?;
    let metadata = Metadata::parse(&read(&format!("{directory}/METADATA"))?)?;
    let mut texts = Vec::new();
    let mut vendor_lists = Vec::new();
    for name in names.iter().filter(|name| !name.ends_with('/')) {
        let mut parts = name.split('/');
        if name.ends_with(VENDOR_LIST) {
            vendor_lists.push(read(name)?);
        } else if parts.next() == Some(directory)
            && parts
                .next()
                .is_some_and(|it| is_license_file(it, &metadata))
        {
            texts.push(read(name)?);
        }
    }
    Ok((
        describe(&metadata, directory.as_bytes(), texts),
        vendor_lists,
    ))
}

pub fn add_vendor_lists(
    components: &mut Vec<Component>,
    reader: &Reader,
    packages: &Packages,
) -> Result<()> {
    for file in reader.files().filter(|it| it.path.has_suffix(VENDOR_LIST)) {
        if let Some(container) = packages.owner_of(&file.path) {
            add_listed(components, container, &reader.text(file)?);
        }
    }
    Ok(())
}

/// Adds each `name==version` of a list, unless that copy came with its own metadata.
fn add_listed(components: &mut Vec<Component>, container: Id, list: &str) {
    let is_public = components[container].purl.is_some();
    for line in list.lines() {
        let pin = line.split(['#', ';']).next().unwrap_or(line);
        let Some((name, version)) = pin.split_once("==") else {
            continue;
        };
        let (name, version) = (name.trim(), version.trim());
        let is_known = components.iter().any(|it| {
            it.container == Some(container)
                && normalize_project_name(&it.name) == normalize_project_name(name)
        });
        if !is_known {
            components.push(Component {
                kind: Kind::Package,
                name: printable(name),
                version: Some(printable(version)),
                purl: is_public.then(|| public_address(name, version)),
                container: Some(container),
                ..Component::default()
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_named_without_its_hash_and_a_module_is_none() {
        for (path, expected) in [
            ("a.libs/libjpeg-8a13c6e0.so.62.4.0", Some("libjpeg")),
            (
                "a.libs/libgfortran-040039e1-0352e75f.so.5",
                Some("libgfortran"),
            ),
            (
                "a.libs/libopenblasp-r0-15028c96.3.21.so",
                Some("libopenblasp-r0"),
            ),
            ("a/lib/libarrow.so.1900", Some("libarrow")),
            ("a/lib.cpython-313-x86_64-linux-gnu.so", None),
            ("a/_speedups.so", None),
            ("bin/library-tool", None),
        ] {
            assert_eq!(library_name(BundlePath::new(path)).as_deref(), expected);
        }
    }
}
