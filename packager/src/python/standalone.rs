//! The default distribution: a pinned release of python-build-standalone.

use std::path::PathBuf;

use anyhow::Result;

use super::download::Unreachable;
use super::locate::Pythons;
use super::search::Search;
use super::{archive, fallback};
use crate::config::python::{Location, PythonRequest, PythonVersion};
use crate::report::hinted;
use crate::snapshot::Key;
use crate::target::Target;
use crate::{cache, env};

/// The default, and then what is tried where `requires-python` rules that out.
const PREFERRED_MINORS: [u32; 5] = [13, 14, 12, 15, 11];
const BASE_URL: &str = "https://github.com/astral-sh/python-build-standalone/releases/download";
pub const RELEASE: &str = "20261026";

pub struct Pin {
    pub minor: u32,
    pub patch: u32,
    pub sha256: &'static str,
}

pub const PINS: [Pin; 5] = [
    Pin {
        minor: 11,
        patch: 18,
        sha256: "17c4978a36c496dc53c08899ef8dad1ad2734f6325f08d6033a1e66419e0af26",
    },
    Pin {
        minor: 12,
        patch: 16,
        sha256: "ce4f6d0a6cfdb3bed6e44c2f9affd85943c76a42e25ad3a259002f31d6fb8a20",
    },
    Pin {
        minor: 13,
        patch: 18,
        sha256: "df15fe60d3ff55bf9dcf25824b5572756bb8816ff93865a273d3301d7066a8b7",
    },
    Pin {
        minor: 14,
        patch: 10,
        sha256: "4d3c16c59ed0802a3d1d34d8bce504b15ceeaff39d62dadecc6a9fa803412aed",
    },
    Pin {
        minor: 15,
        patch: 2,
        sha256: "7b03163a980c607ba8194709d4a4086735a7a9c488cc475b098157306927b36b",
    },
];

impl Pin {
    fn version(&self) -> PythonVersion {
        PythonVersion::new(3, self.minor, self.patch)
    }

    pub fn url(&self, target: Target, mirror: Option<&str>) -> String {
        let base = mirror.unwrap_or(BASE_URL).trim_end_matches('/');
        let version = self.version();
        let name = format!("cpython-{version}%2B{RELEASE}-{target}-install_only_stripped.tar.gz");
        format!("{base}/{RELEASE}/{name}")
    }
}

fn pin(request: &PythonRequest, minor: u32) -> Option<&'static Pin> {
    PINS.iter()
        .find(|pin| pin.minor == minor && request.accepts(pin.version()))
}

/// The minor version of CPython 3 that `request` gets when it names no distribution.
pub fn preferred_minor(request: &PythonRequest) -> Result<u32> {
    // A version with a pin comes first: `<=3.13` admits 3.13.0, but 3.12 is the better choice.
    for minor in PREFERRED_MINORS {
        if pin(request, minor).is_some() {
            return Ok(minor);
        }
    }
    for minor in PREFERRED_MINORS {
        if !request.releases(minor).is_empty() {
            return Ok(minor);
        }
    }
    Err(hinted(
        format!("no supported CPython fits {request}"),
        "choose a version from 3.11 to 3.15 that `requires-python` allows",
    ))
}

/// python-build-standalone if it can be had, and otherwise a fallback.
pub fn obtain(search: &mut Search) -> Result<Pythons> {
    let request = search.request;
    let mirror = mirror()?;
    let minor = preferred_minor(request)?;
    if request.static_library {
        return fallback::obtain(search, minor, "the default download has no static library");
    }
    if let Some(pin) = pin(request, minor) {
        return obtain_pinned(search, pin, mirror.as_deref());
    }
    for version in request.releases(minor).into_iter().rev() {
        if let Some(found) = installed_by_uv(search, version) {
            return Ok(found);
        }
    }
    fallback::obtain(
        search,
        minor,
        &format!("no download is pinned for {request}"),
    )
}

fn mirror() -> Result<Option<String>> {
    match env::PACKAGER_PYTHON_MIRROR.text() {
        Some(mirror) if Location::url(&mirror).is_none() => Err(hinted(
            format!("`PACKAGER_PYTHON_MIRROR` is not a URL: `{mirror}`"),
            "start it with `https://`, `http://` or `file://`",
        )),
        mirror => Ok(mirror),
    }
}

pub fn obtain_pinned(search: &mut Search, pin: &Pin, mirror: Option<&str>) -> Result<Pythons> {
    if let Some(unpacked) = archive::cached(pin.sha256, search.context)?
        && let Some(found) = search.try_directory(unpacked)
    {
        return Ok(found);
    }
    if let Some(found) = installed_by_uv(search, pin.version()) {
        return Ok(found);
    }
    download(search, pin, &pin.url(search.target, mirror))
}

fn download(search: &mut Search, pin: &Pin, url: &str) -> Result<Pythons> {
    let context = search.context;
    // Without this record, each build behind a firewall would wait for the download to fail.
    let failures = context.cache.directory("unreachable")?;
    let failure = failures.join(Key::default().add(url).finish());
    if !context.refresh
        && failure.exists()
        && let Some(found) = fallback::cached_conda(search, pin.minor)?
    {
        context.report.note(format_args!(
            "python-build-standalone was out of reach (`--refresh` tries again); \
            using conda-forge's CPython 3.{}",
            pin.minor
        ));
        return Ok(found);
    }

    let unpacked = match archive::from_url(url, pin.sha256, context) {
        Ok(unpacked) => unpacked,
        Err(error) => {
            // Any other error, such as a wrong hash, ends the build.
            let Unreachable(reason) = error.downcast()?;
            if !context.offline && !url.starts_with("file:") {
                cache::write_json(&failure, &reason)?;
            }
            return fallback::obtain(search, pin.minor, &reason);
        }
    };
    match search.try_directory(unpacked) {
        Some(found) => Ok(found),
        None => fallback::obtain(search, pin.minor, "the default download cannot be bundled"),
    }
}

fn installed_by_uv(search: &mut Search, version: PythonVersion) -> Option<Pythons> {
    let name = format!(
        "cpython-{version}-{}",
        search.target.uv_installation_suffix()
    );
    let prefix = uv_installations()?.join(name);
    if !prefix.join("bin/python3").is_file() {
        return None;
    }
    search.try_directory(prefix)
}

fn uv_installations() -> Option<PathBuf> {
    match env::UV_PYTHON_INSTALL_DIR.path() {
        Some(directory) => Some(directory),
        None => Some(env::data_home()?.join("uv/python")),
    }
}
