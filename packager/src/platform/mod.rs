//! All that depends on the format of the target's executables, with a folder for each system.

mod interface;
mod linux;
mod needs;
mod payload;
mod strings;
mod windows;

#[cfg(feature = "cli")]
pub use self::interface::Trial;
pub use self::interface::{Claim, MAGIC_LENGTH, Names, Platform};
pub use self::needs::{Library, Needs};
pub use self::payload::Payload;
use crate::interpreter::Series;
use crate::target::{Os, Target};

pub fn of(target: Target) -> Box<dyn Platform> {
    new(target, None)
}

/// The same, and able to write executables for `series` if this `packager` carries what they need.
pub fn with_payload(target: Target, series: Series) -> Box<dyn Platform> {
    // A Rust host needs none. The commands that do have already asked for it, and been told why not.
    let payload = Payload::find(target, series).ok();
    new(target, payload.map(|payload| (payload, series)))
}

fn new(target: Target, payload: Option<(&'static Payload, Series)>) -> Box<dyn Platform> {
    match target.os() {
        Os::Linux => Box::new(linux::Linux::new(
            target,
            payload.map(|(payload, _)| payload),
        )),
        Os::Windows => Box::new(windows::Windows::new(payload)),
    }
}

/// Whether a file that starts with these bytes is native code for any supported target.
pub fn is_executable(start: &[u8]) -> bool {
    Target::ALL
        .iter()
        .any(|&target| of(target).is_native(start))
}
