//! The errors for a Python that cannot be bundled.

use std::fmt::{self, Display};
use std::path::Path;

use crate::config::python::PythonVersion;
use crate::report::hinted;
use crate::target::Target;

pub const LOCATION_HINT: &str =
    "give a version such as `3.13`, an interpreter, a prefix with `bin/python3`, or an archive";

/// A kind of Python that is not supported.
#[derive(Debug)]
pub enum Refusal {
    OtherSystem,
    OtherCpu,
    Musl,
    FreeThreaded(PythonVersion),
    Implementation(String),
    Version(String),
}

impl Refusal {
    pub fn error(self, interpreter: &Path, target: Target) -> anyhow::Error {
        let reason = match self {
            Self::OtherSystem => "it is built for Windows or macOS".to_owned(),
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

pub fn cannot_bundle(interpreter: &Path, reason: impl Display, target: Target) -> anyhow::Error {
    hinted(
        format!("cannot bundle `{}`: {reason:#}", interpreter.display()),
        format!(
            "use an ordinary CPython 3.11 to 3.15 for {} with glibc, such as `--python 3.13`",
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
