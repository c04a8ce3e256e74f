//! ELF files as `ld.so` sees them: through program headers alone, since sections may be missing or
//! wrong. Sections are read only for debuggers and profilers.
//!
//! The launcher and the library loader build new tables out of these structures, without an
//! allocator.

#![allow(missing_docs)]

mod file;
mod kernel;
pub mod library;
mod loaded;
mod machine;
mod names;
mod properties;
mod sections;
mod structures;
mod surroundings;

pub use file::Elf;
pub use kernel::{Protection, learn_from_kernel, page_ceiling, page_floor, page_size};
pub use loaded::{LinkMap, PRELOAD_PREFIX};
pub use machine::Machine;
pub use names::{is_part_of_glibc, strip_origin};
pub use sections::{Sections, Symbols};
pub use structures::*;
pub use surroundings::{Hooks, PT_HOOKS, Surroundings};
