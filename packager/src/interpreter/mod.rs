//! What is known of the two CPythons of a build: the one to bundle, and the one to build with.

mod build_python;
mod compilers;
mod distribution;
mod likeness;
mod refusal;

pub use self::build_python::{BuildPython, Release};
pub use self::distribution::{Facts, Part, Series, TargetPython};
#[cfg(test)]
pub use self::likeness::FINAL_RELEASE;
pub use self::likeness::Likeness;
pub use self::refusal::{LOCATION_HINT, Refusal, Unusable, cannot_bundle};
