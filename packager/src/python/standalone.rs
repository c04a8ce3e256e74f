//! The default distribution: a pinned release of python-build-standalone.

use std::path::PathBuf;

use anyhow::Result;

use super::download::Unreachable;
use super::{PythonRequest, Rejected, TargetPython, archive, fallback};
use crate::snapshot::Key;
use crate::{Context, cache, env};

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
    pub fn url(&self, mirror: Option<&str>) -> String {
        let base = mirror.unwrap_or(BASE_URL).trim_end_matches('/');
        let Self { minor, patch, .. } = self;
        format!(
            "{base}/{RELEASE}/cpython-3.{minor}.{patch}%2B{RELEASE}-x86_64-unknown-linux-gnu-install_only_stripped.tar.gz"
        )
    }
}

pub fn pin(request: &PythonRequest, minor: u32) -> Option<&'static Pin> {
    PINS.iter().find(|pin| {
        pin.minor == minor && request.accepts(super::PythonVersion::new(3, minor, pin.patch))
    })
}

pub fn preferred_minor(request: &PythonRequest) -> Result<u32> {
    const PREFERRED_MINORS: [u32; 5] = [13, 14, 12, 15, 11];
    let with_pin = PREFERRED_MINORS
        .into_iter()
        .find(|&minor| pin(request, minor).is_some());
    let any = || {
        PREFERRED_MINORS
            .into_iter()
            .find(|&minor| !request.releases(minor).is_empty())
    };
    with_pin.or_else(any).ok_or_else(|| {
        crate::report::hinted(
            format!("no supported CPython fits {request}"),
            "choose a version from 3.11 to 3.15 that `requires-python` allows",
        )
    })
}

pub fn obtain(
    request: &PythonRequest,
    mirror: Option<&str>,
    rejected: &mut Rejected,
    context: &Context,
) -> Result<TargetPython> {
    if let Some(mirror) = mirror.filter(|mirror| super::Location::url(mirror).is_none()) {
        let cause = format!("`PACKAGER_PYTHON_MIRROR` is not a URL: `{mirror}`");
        return Err(crate::report::hinted(
            cause,
            "start it with `https://`, `http://` or `file://`",
        ));
    }
    let minor = preferred_minor(request)?;
    if request.static_library {
        return fallback::obtain(
            request,
            minor,
            "the default download has no static library",
            rejected,
            context,
        );
    }
    if let Some(pin) = pin(request, minor) {
        return obtain_pinned(request, pin, mirror, rejected, context);
    }
    let installed: Vec<_> = request
        .releases(minor)
        .into_iter()
        .filter_map(|version| installed_by_uv(minor, version.patch))
        .collect();
    match installed
        .into_iter()
        .rev()
        .find_map(|prefix| rejected.sift(prefix, context))
    {
        Some(distribution) => Ok(distribution),
        None => fallback::obtain(
            request,
            minor,
            &format!("no download is pinned for {request}"),
            rejected,
            context,
        ),
    }
}

pub fn obtain_pinned(
    request: &PythonRequest,
    pin: &Pin,
    mirror: Option<&str>,
    rejected: &mut Rejected,
    context: &Context,
) -> Result<TargetPython> {
    let at_hand = [
        archive::cached(pin.sha256, context)?,
        installed_by_uv(pin.minor, pin.patch),
    ];
    if let Some(distribution) = at_hand
        .into_iter()
        .flatten()
        .find_map(|directory| rejected.sift(directory, context))
    {
        return Ok(distribution);
    }
    // Without this record, each build behind a firewall would wait for the download to fail.
    let url = pin.url(mirror);
    let failure = context
        .cache
        .directory("unreachable")?
        .join(Key::default().add(&url).finish());
    if !context.refresh
        && failure.exists()
        && let Some(distribution) = fallback::cached_conda(request, pin.minor, rejected, context)?
    {
        context.report.note(format_args!(
            "python-build-standalone was out of reach (`--refresh` tries again); using conda-forge's CPython 3.{}",
            pin.minor
        ));
        return Ok(distribution);
    }
    match archive::from_url(&url, pin.sha256, context)
        .map_err(anyhow::Error::downcast::<Unreachable>)
    {
        Ok(directory) => match rejected.sift(directory, context) {
            Some(distribution) => Ok(distribution),
            None => fallback::obtain(
                request,
                pin.minor,
                "the default download cannot be bundled",
                rejected,
                context,
            ),
        },
        Err(Ok(Unreachable(reason))) => {
            if !context.offline && !url.starts_with("file:") {
                cache::write_json(&failure, &reason)?;
            }
            fallback::obtain(request, pin.minor, &reason, rejected, context)
        }
        Err(Err(error)) => Err(error),
    }
}

fn installed_by_uv(minor: u32, patch: u32) -> Option<PathBuf> {
    let default =
        || Some(env::base_directory(env::XDG_DATA_HOME, ".local/share")?.join("uv/python"));
    let prefix = env::UV_PYTHON_INSTALL_DIR
        .path()
        .or_else(default)?
        .join(format!("cpython-3.{minor}.{patch}-linux-x86_64-gnu"));
    prefix.join("bin/python3").is_file().then_some(prefix)
}
