//! Which CPython the user asks for.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pep440_rs::VersionSpecifiers;
use serde::{Deserialize, Serialize};

use crate::env;
use crate::report::hinted;

pub const SUPPORTED_MINORS: RangeInclusive<u32> = 11..=15;
/// 3.13 has a free-threaded build too, which PyO3 does not support.
const FIRST_FREE_THREADED_MINOR: u32 = 14;
pub const FREE_THREADED_HINT: &str = "use 3.14 or 3.15 for a free-threaded build";
/// More patch releases than any version of CPython has had.
pub const PATCH_LIMIT: u32 = 99;
const URL_SCHEMES: [&str; 3] = ["https://", "http://", "file://"];

#[derive(Clone, Debug, Default)]
pub struct PythonRequest {
    pub version: Option<RequestedVersion>,
    /// The `requires-python` of the project or script.
    pub requires: Option<VersionSpecifiers>,
    pub location: Option<Location>,
    /// The hash of the archive at `location`, in lower case.
    pub sha256: Option<String>,
    /// Whether CPython must be a build without the global interpreter lock.
    pub free_threaded: bool,
    /// Look for a distribution that has `libpython.a`, which embedding needs.
    pub static_library: bool,
}

impl PythonRequest {
    /// Puts the value of `--python` or `PACKAGER_PYTHON` in place of the version and distribution
    /// in the `[python]` table.
    pub fn overridden(&self, choice: &OsStr) -> Result<Self> {
        let mut request = Self {
            requires: self.requires.clone(),
            free_threaded: self.free_threaded,
            static_library: self.static_library,
            ..Self::default()
        };
        let text = choice.to_string_lossy();
        let (address, hash) = text.split_once("#sha256=").unwrap_or((&text, ""));

        if let Some((version, has_suffix)) = RequestedVersion::parse_with_suffix(&text)
            && version.is_supported()
        {
            request.version = Some(version);
            request.free_threaded |= has_suffix;
            if request.free_threaded && !version.may_be_free_threaded() {
                let cause = format!("not a supported version of free-threaded CPython: `{text}`");
                return Err(hinted(cause, FREE_THREADED_HINT));
            }
        } else if let Some(url) = Location::url(address) {
            if !is_sha256(hash) {
                return Err(hinted(
                    "a URL for Python needs a hash",
                    "end it with `#sha256=` and the archive's 64 digits",
                ));
            }
            request.location = Some(url);
            request.sha256 = Some(hash.to_lowercase());
        } else if text.contains('/') || Path::new(choice).exists() {
            request.location = Some(Location::Path(std::path::absolute(choice)?));
        } else if text.starts_with(|first: char| first.is_ascii_digit()) {
            return Err(unsupported_version(&text));
        } else {
            request.location = Some(Location::Program(choice.to_owned()));
        }
        Ok(request)
    }

    /// How the user chooses another Python. A build script has no command line.
    pub fn option(&self) -> &'static str {
        if self.static_library {
            env::PACKAGER_PYTHON.0
        } else {
            "--python"
        }
    }

    pub fn accepts(&self, version: PythonVersion) -> bool {
        if self.version.is_some_and(|asked| !asked.matches(version)) {
            return false;
        }
        if self.free_threaded && version.minor < FIRST_FREE_THREADED_MINOR {
            return false;
        }
        let Some(range) = &self.requires else {
            return true;
        };
        let numbers = [version.major, version.minor, version.patch];
        range.contains(&pep440_rs::Version::new(numbers.map(u64::from)))
    }

    /// The acceptable releases of 3.`minor`, oldest first.
    pub fn releases(&self, minor: u32) -> Vec<PythonVersion> {
        (0..=PATCH_LIMIT)
            .map(|patch| PythonVersion::new(3, minor, patch))
            .filter(|&version| self.accepts(version))
            .collect()
    }
}

impl fmt::Display for PythonRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.free_threaded {
            write!(formatter, "`free-threaded = true` and ")?;
        }
        match (&self.version, &self.requires) {
            (Some(version), Some(range)) => write!(
                formatter,
                "version {version} and `requires-python = \"{range}\"`"
            ),
            (Some(version), None) => write!(formatter, "version {version}"),
            (None, Some(range)) => write!(formatter, "`requires-python = \"{range}\"`"),
            (None, None) if self.free_threaded => write!(formatter, "versions 3.14 to 3.15"),
            (None, None) => write!(formatter, "versions 3.11 to 3.15"),
        }
    }
}

fn unsupported_version(text: &str) -> anyhow::Error {
    hinted(
        format!("not a supported version of CPython: `{text}`"),
        "use a version from 3.11 to 3.15, such as `3.13`",
    )
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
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
    /// `None` unless `text` is a URL that can be fetched.
    pub fn url(text: &str) -> Option<Self> {
        let is_url = URL_SCHEMES.iter().any(|scheme| text.starts_with(scheme));
        is_url.then(|| Self::Url(text.to_owned()))
    }
}

/// A release of Python.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PythonVersion {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl PythonVersion {
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self {
            major,
            minor,
            patch,
        }
    }

    pub fn is_supported(self) -> bool {
        is_supported(self.major, self.minor)
    }
}

impl fmt::Display for PythonVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

/// A version as users write it: `3.13` or `3.13.1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestedVersion {
    pub major: u32,
    pub minor: u32,
    pub patch: Option<u32>,
}

impl RequestedVersion {
    /// `None` unless `text` is two or three numbers.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers: Result<Vec<u32>, _> = text.trim().split('.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[major, minor, ref rest @ ..]) if rest.len() <= 1 => Some(Self {
                major,
                minor,
                patch: rest.first().copied(),
            }),
            _ => None,
        }
    }

    /// Also takes `3.14t`, and tells whether the `t` was there.
    pub fn parse_with_suffix(text: &str) -> Option<(Self, bool)> {
        match text.trim().strip_suffix('t') {
            Some(numbers) => Some((Self::parse(numbers)?, true)),
            None => Some((Self::parse(text)?, false)),
        }
    }

    pub fn is_supported(&self) -> bool {
        is_supported(self.major, self.minor)
    }

    pub fn may_be_free_threaded(self) -> bool {
        self.minor >= FIRST_FREE_THREADED_MINOR
    }

    fn matches(self, release: PythonVersion) -> bool {
        self.major == release.major
            && self.minor == release.minor
            && self.patch.is_none_or(|patch| patch == release.patch)
    }
}

impl fmt::Display for RequestedVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)?;
        if let Some(patch) = self.patch {
            write!(formatter, ".{patch}")?;
        }
        Ok(())
    }
}

fn is_supported(major: u32, minor: u32) -> bool {
    major == 3 && SUPPORTED_MINORS.contains(&minor)
}
