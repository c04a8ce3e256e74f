//! Which CPython the user asks for.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pep440_rs::VersionSpecifiers;

use crate::report::hinted;

const DEFAULT_MINOR: u32 = 13;
pub const SUPPORTED_MINORS: RangeInclusive<u32> = 11..=15;
/// Tried in turn where `requires-python` rules out the default.
const PREFERRED_MINORS: [u32; 5] = [DEFAULT_MINOR, 14, 12, 15, 11];
/// More patch releases than any version of CPython has had.
pub const PATCH_LIMIT: u32 = 99;

#[derive(Clone, Debug, Default)]
pub struct PythonRequest {
    pub version: Option<Version>,
    /// The `requires-python` of the project or script.
    pub requires: Option<VersionSpecifiers>,
    pub location: Option<Location>,
    /// The hash of the archive at `location`, in lower case.
    pub sha256: Option<String>,
    /// Look for a distribution that has `libpython.a`, which embedding needs.
    pub static_library: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// An archive, a prefix or an interpreter.
    Path(PathBuf),
    /// An interpreter on `PATH`.
    Program(OsString),
    Url(String),
}

impl Location {
    pub fn url(text: &str) -> Option<Self> {
        ["https://", "http://", "file://"]
            .iter()
            .any(|scheme| text.starts_with(scheme))
            .then(|| Self::Url(text.to_owned()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: Option<u32>,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        match text
            .trim()
            .split('.')
            .map(|part| part.parse().ok())
            .collect::<Option<Vec<u32>>>()?[..]
        {
            [major, minor] => Some(Self {
                major,
                minor,
                patch: None,
            }),
            [major, minor, patch] => Some(Self {
                major,
                minor,
                patch: Some(patch),
            }),
            _ => None,
        }
    }

    pub fn is_supported(&self) -> bool {
        self.major == 3 && SUPPORTED_MINORS.contains(&self.minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)?;
        self.patch
            .map_or(Ok(()), |patch| write!(formatter, ".{patch}"))
    }
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl PythonRequest {
    /// Puts the value of `--python` or `PACKAGER_PYTHON` in place of the `[python]` table.
    pub fn overridden(&self, choice: &OsStr) -> Result<Self> {
        let mut request = Self {
            version: None,
            location: None,
            sha256: None,
            ..self.clone()
        };
        let text = choice.to_string_lossy();
        let (address, hash) = text.split_once("#sha256=").unwrap_or((&text, ""));
        let looks_like_version =
            text.starts_with(|c: char| c.is_ascii_digit()) && !Path::new(choice).exists();
        if let Some(version) = Version::parse(&text).filter(Version::is_supported) {
            request.version = Some(version);
        } else if looks_like_version && !text.contains('/') {
            let kind = if text.ends_with('t') {
                "free-threaded CPython is not supported"
            } else {
                "not a supported version of CPython"
            };
            return Err(hinted(
                format!("{kind}: `{text}`"),
                "use a version from 3.11 to 3.15, such as `3.13`",
            ));
        } else if let Some(url) = Location::url(address) {
            if !is_sha256(hash) {
                return Err(hinted(
                    "a URL for Python needs a hash",
                    "end it with `#sha256=` and the archive's 64 digits",
                ));
            }
            (request.location, request.sha256) = (Some(url), Some(hash.to_lowercase()));
        } else if text.contains('/') || Path::new(choice).exists() {
            request.location = Some(Location::Path(std::path::absolute(choice)?));
        } else {
            request.location = Some(Location::Program(choice.to_owned()));
        }
        Ok(request)
    }

    /// How the user chooses another Python. A build script has no command line.
    pub fn option(&self) -> &'static str {
        if self.static_library {
            crate::env::PACKAGER_PYTHON.0
        } else {
            "--python"
        }
    }

    pub fn accepts(&self, (major, minor, patch): (u32, u32, u32)) -> bool {
        let is_asked = |asked: Version| {
            (asked.major, asked.minor, asked.patch.unwrap_or(patch)) == (major, minor, patch)
        };
        let release = pep440_rs::Version::new([major, minor, patch].map(u64::from));
        self.version.is_none_or(is_asked)
            && self
                .requires
                .as_ref()
                .is_none_or(|range| range.contains(&release))
    }

    /// The acceptable patch releases of 3.`minor`.
    pub fn patches(&self, minor: u32) -> impl Iterator<Item = u32> {
        (0..=PATCH_LIMIT).filter(move |&patch| self.accepts((3, minor, patch)))
    }

    pub fn preferred_minor(&self) -> Result<u32> {
        // `>3.13` admits 3.13.1, but `<=3.13` admits only 3.13.0, so a version with a pin is a better choice.
        let with_pin = PREFERRED_MINORS
            .into_iter()
            .find(|&minor| super::standalone::pin(self, minor).is_some());
        let any = || {
            PREFERRED_MINORS
                .into_iter()
                .find(|&minor| self.patches(minor).next().is_some())
        };
        with_pin.or_else(any).ok_or_else(|| {
            hinted(
                format!("no supported CPython fits {self}"),
                "choose a version from 3.11 to 3.15 that `requires-python` allows",
            )
        })
    }
}

impl fmt::Display for PythonRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.version, &self.requires) {
            (Some(version), Some(range)) => write!(
                formatter,
                "version {version} and `requires-python = \"{range}\"`"
            ),
            (Some(version), None) => write!(formatter, "version {version}"),
            (None, Some(range)) => write!(formatter, "`requires-python = \"{range}\"`"),
            (None, None) => write!(formatter, "versions 3.11 to 3.15"),
        }
    }
}
