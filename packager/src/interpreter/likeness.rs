//! Which builds of CPython can stand in for each other in a build.

use std::fmt;

use super::distribution::Series;
use crate::config::python::PythonVersion;

/// The last byte of `sys.hexversion` in all but pre-releases.
pub const FINAL_RELEASE: u32 = 0xf0;

/// What two builds of CPython must share to compile the same bytecode and take the same wheels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Likeness {
    pub version: PythonVersion,
    pub hex_version: u32,
    pub free_threaded: bool,
}

impl Likeness {
    pub fn series(self) -> Series {
        Series {
            minor: self.version.minor,
            free_threaded: self.free_threaded,
        }
    }

    /// CPython keeps the format of bytecode unchanged from a series' first final release on.
    pub fn is_compatible_with(self, other: Self) -> bool {
        let is_final = |it: Self| it.hex_version & 0xff == FINAL_RELEASE;
        self == other || (self.series() == other.series() && is_final(self) && is_final(other))
    }
}

impl fmt::Display for Likeness {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "CPython {}{}",
            self.version,
            self.series().suffix()
        )
    }
}
