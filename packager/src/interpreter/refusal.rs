//! The errors for a Python that cannot be bundled.

use std::fmt::{self, Display};
use std::path::Path;

use crate::config::python::PythonVersion;
use crate::report::hinted;
use crate::sniff;
use crate::target::Target;

pub const LOCATION_HINT: &str =
    "give a version such as `3.13`, an interpreter, its prefix, or an archive";

/// A kind of Python that is not supported.
#[derive(Debug)]
pub enum Refusal {
    OtherSystem,
    OtherCpu,
    /// It is for this one.
    OtherTarget(Target),
    Musl,
    FreeThreaded(PythonVersion),
    Implementation(String),
    Version(String),
}

impl Refusal {
    /// Judges a program by its first bytes. These would fail later, in ways that explain nothing.
    pub fn by_header(head: &[u8], target: Target) -> Option<Self> {
        match Target::of_program(head) {
            Some(found) if found != target => Some(Self::OtherTarget(found)),
            Some(_) => memchr::memmem::find(head, b"ld-musl-").map(|_| Self::Musl),
            None if head.starts_with(sniff::ELF) => Some(Self::OtherCpu),
            None if sniff::is_for_windows_or_macos(head) => Some(Self::OtherSystem),
            None => None,
        }
    }

    pub fn error(self, interpreter: &Path, target: Target) -> anyhow::Error {
        let reason = match self {
            Self::OtherSystem => "it is built for macOS, or for Windows on another CPU".to_owned(),
            Self::OtherTarget(other) => return for_other_target(interpreter, other, target),
            Self::OtherCpu => {
                format!(
                    "it is built for a CPU other than {}",
                    target.cpu_description()
                )
            }
            Self::Musl => "it is built for musl, and bundles need glibc".to_owned(),
            Self::FreeThreaded(version) => format!(
                "it is free-threaded CPython {version}, and of those only 3.14t and 3.15t are \
                 supported"
            ),
            Self::Implementation(name) => format!("it is {name}, not CPython"),
            Self::Version(version) => {
                format!("it is Python {version}, and only 3.11 to 3.15 are supported")
            }
        };
        cannot_bundle(interpreter, reason, target)
    }
}

fn for_other_target(interpreter: &Path, other: Target, target: Target) -> anyhow::Error {
    let cause = format!(
        "cannot bundle `{}`: it is built for {}, and not for {}",
        interpreter.display(),
        other.description(),
        target.description(),
    );
    let hint = format!(
        "build with `--target {other}` alone, or give a version such as `--python 3.13`, \
         which serves every target"
    );
    hinted(cause, hint)
}

pub fn cannot_bundle(interpreter: &Path, reason: impl Display, target: Target) -> anyhow::Error {
    hinted(
        format!("cannot bundle `{}`: {reason:#}", interpreter.display()),
        format!(
            "use an ordinary CPython 3.11 to 3.15 for {}, such as `--python 3.13`",
            target.description()
        ),
    )
}

/// The distribution is at fault, and not the app or this machine, so another may do.
#[derive(Debug)]
pub struct Unusable(anyhow::Error);

impl Unusable {
    pub fn error(cause: impl Display, hint: impl Display) -> anyhow::Error {
        Self(hinted(cause, hint)).into()
    }
}

impl Display for Unusable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#}", self.0)
    }
}

impl std::error::Error for Unusable {}
