//! All that depends on the format of the target's executables, with a folder for each system.

mod interface;
mod linux;
mod needs;

#[cfg(feature = "cli")]
pub use self::interface::Trial;
pub use self::interface::{Claim, MAGIC_LENGTH, Names, Platform};
pub use self::needs::{Library, Needs};
use crate::target::Target;

pub fn of(target: Target) -> Box<dyn Platform> {
    Box::new(linux::Linux { target })
}

/// Whether a file that starts with these bytes is native code for any supported target.
pub fn is_executable(start: &[u8]) -> bool {
    of(Target::HOST).is_native(start)
}
