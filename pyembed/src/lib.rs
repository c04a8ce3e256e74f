//! Runs CPython inside a Rust program, from a bundle that the program carries.
//!
//! `build.rs` calls `packager::embed("app.toml")`, [`include_bundle!`] includes the result, and
//! [`Config`] starts Python from it. `docs/embedding.md` goes through it step by step.

#![warn(missing_docs)]
// Only on Linux can a program of another kind be the host.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

// All that depends on the operating system. Each system has a crate with the same surface.
#[cfg(target_os = "linux")]
extern crate pyembed_vfs as host;
#[cfg(windows)]
extern crate pyembed_windows as host;

mod app;
#[cfg(target_os = "linux")]
mod bundle;
mod bytecode;
mod commands;
#[cfg(target_os = "linux")]
mod embed;
mod error;
mod exit;
mod files;
#[cfg_attr(not(target_os = "linux"), path = "image/absent.rs")]
mod image;
mod importer;
#[cfg(target_os = "linux")]
mod large_files;
mod optimisation;
mod program;
mod python;
mod restarts;
mod start;

#[cfg(target_os = "linux")]
pub use bundle::{Bundle, File};
#[cfg(target_os = "linux")]
pub use embed::{Config, Interpreter, Module, allow_child_interpreters};
pub use error::Error;
#[doc(hidden)]
pub use program::run_launched;
pub use pyo3;
pub use start::Allocator;

/// The bundle that `packager::embed` built in `build.rs`, as a page-aligned `&'static [u8]`.
///
/// Each use is another copy, so keep it in one `static`.
#[macro_export]
macro_rules! include_bundle {
    () => {
        include!(concat!(env!("OUT_DIR"), "/pyembed_bundle.rs"))
    };
}

/// Names a `#[pymodule]` for [`Config::module`].
#[macro_export]
macro_rules! module {
    ($module:ident) => {
        $crate::Module::from_registration(|| $crate::pyo3::append_to_inittab!($module))
    };
}
