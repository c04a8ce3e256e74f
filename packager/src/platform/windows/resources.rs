//! Gives the launcher its manifest, and an app's icon, version and kind of window.

use anyhow::Result;
use editpe::types::{VersionU16, VersionU32};
use editpe::{Image, ResourceDirectory, VersionInfo, VersionStringTable};
use object::pe::IMAGE_SUBSYSTEM_WINDOWS_GUI;
use pep440_rs::Version;

use super::{TARGET, icon};
use crate::config::App;

/// It asks for what `python.exe`'s does: long paths, the true version of Windows, and themed controls.
const MANIFEST: &str = include_str!("app.manifest");
const US_ENGLISH: u16 = 0x409;
const UTF_16: u16 = 1200;

pub fn for_script(launcher: &[u8]) -> Result<Vec<u8>> {
    with_manifest(Image::parse(launcher)?, ResourceDirectory::default())
}

pub fn for_app(launcher: &[u8], app: &App) -> Result<Vec<u8>> {
    let mut image = Image::parse(launcher)?;
    if !app.windows.console {
        image.set_subsystem(IMAGE_SUBSYSTEM_WINDOWS_GUI.0);
    }
    let mut resources = ResourceDirectory::default();
    resources.set_version_info(&version_of(app))?;
    if let Some(path) = &app.windows.icon {
        resources.set_main_icon(icon::read(path)?)?;
    }
    with_manifest(image, resources)
}

fn with_manifest(mut image: Image, mut resources: ResourceDirectory) -> Result<Vec<u8>> {
    resources.set_manifest(MANIFEST)?;
    image.set_resource_directory(resources)?;
    Ok(image.data().to_vec())
}

fn version_of(app: &App) -> VersionInfo {
    let mut strings = vec![
        ("FileDescription", app.name.clone()),
        ("InternalName", app.name.clone()),
        ("OriginalFilename", app.file_name(TARGET)),
        ("ProductName", app.name.clone()),
    ];
    if let Some(version) = &app.version {
        strings.extend(["FileVersion", "ProductVersion"].map(|key| (key, version.clone())));
    }
    let mut version = VersionInfo::default();
    version.strings.push(VersionStringTable {
        key: format!("{US_ENGLISH:04x}{UTF_16:04x}"),
        strings: strings
            .into_iter()
            .map(|(key, text)| (key.to_owned(), text))
            .collect(),
    });
    version.vars.push(VersionU16 {
        major: US_ENGLISH,
        minor: UTF_16,
    });
    let [a, b, c, d] = numbers_of(app.version.as_deref().unwrap_or_default());
    version.info.file_version = VersionU32 {
        major: a << 16 | b,
        minor: c << 16 | d,
    };
    version.info.product_version = version.info.file_version;
    version
}

/// The four numbers of 16 bits that installers compare. A text that is no version has only zeros.
fn numbers_of(version: &str) -> [u32; 4] {
    let mut numbers = [0; 4];
    if let Ok(version) = version.parse::<Version>() {
        for (number, &part) in numbers.iter_mut().zip(version.release()) {
            *number = part.min(u16::MAX.into()) as u32;
        }
    }
    numbers
}

#[cfg(test)]
mod tests {
    use super::numbers_of;

    #[test]
    fn the_numbers_are_the_releases_as_far_as_they_fit() {
        assert_eq!(numbers_of("1.4.0rc1"), [1, 4, 0, 0]);
        assert_eq!(numbers_of("v20261230.2.3.4.5"), [65535, 2, 3, 4]);
        assert_eq!(numbers_of("nightly"), [0; 4]);
    }
}
