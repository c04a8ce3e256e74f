//! The default distribution: a pinned release of python-build-standalone.

use std::path::PathBuf;

use anyhow::Result;

use super::download::{self, Unreachable};
use super::locate::{self, Pythons};
use super::pins::{PINS, Pin};
use super::search::Search;
use super::{archive, fallback};
use crate::config::python::{PythonRequest, PythonVersion};
use crate::report::hinted;
use crate::snapshot::Key;
use crate::{cache, env};

/// The default, and then what is tried where `requires-python` rules that out.
const PREFERRED_MINORS: [u32; 5] = [13, 14, 12, 15, 11];

fn pin(request: &PythonRequest, minor: u32) -> Option<&'static Pin> {
    PINS.iter().find(|pin| {
        pin.minor == minor
            && pin.free_threaded == request.free_threaded
            && request.accepts(pin.version())
    })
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
        format!(
            "choose a version from {} to 3.15 that `requires-python` allows",
            if request.free_threaded {
                "3.14"
            } else {
                "3.11"
            }
        ),
    ))
}

/// python-build-standalone if it can be had, and otherwise a fallback.
pub fn obtain(search: &mut Search) -> Result<Pythons> {
    let request = search.request;
    let mirror = download::mirror(env::PACKAGER_PYTHON_MIRROR)?;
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

pub fn obtain_pinned(search: &mut Search, pin: &Pin, mirror: Option<&str>) -> Result<Pythons> {
    if let Some(unpacked) = archive::cached(pin.sha256(search.target), search.context)?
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
        search.announce(format_args!(
            "python-build-standalone was out of reach (`--refresh` tries again); \
            using conda-forge's CPython {}",
            search.series(pin.minor)
        ));
        return Ok(found);
    }

    let unpacked = match archive::from_url(url, pin.sha256(search.target), context) {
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
    let kind = if search.request.free_threaded {
        "+freethreaded"
    } else {
        ""
    };
    let name = format!(
        "cpython-{version}{kind}-{}",
        search.target.uv_installation_suffix()
    );
    let prefix = uv_installations()?.join(name);
    if locate::interpreter_in(&prefix, search.target).is_err() {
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
