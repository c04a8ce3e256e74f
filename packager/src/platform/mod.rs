//! All that depends on the format of the target's executables, with a folder for each system.

mod interface;
mod linux;
mod needs;
mod payload;

#[cfg(feature = "cli")]
pub use self::interface::Trial;
pub use self::interface::{Claim, MAGIC_LENGTH, Names, Platform};
pub use self::needs::{Library, Needs};
pub use self::payload::Payload;
use crate::python::Series;
use crate::target::Target;

pub fn of(target: Target) -> Box<dyn Platform> {
    Box::new(linux::Linux::new(target, None))
}

/// The same, and able to write executables for `series` if this `packager` carries what they need.
pub fn with_payload(target: Target, series: Series) -> Box<dyn Platform> {
    // A Rust host needs none. The commands that do have already asked for it, and been told why not.
    let payload = Payload::find(target, series).ok();
    Box::new(linux::Linux::new(target, payload))
}

/// Whether a file that starts with these bytes is native code for any supported target.
pub fn is_executable(start: &[u8]) -> bool {
    of(Target::HOST).is_native(start)
}
