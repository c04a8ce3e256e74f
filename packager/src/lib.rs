//! Turns a Python app, its dependencies and CPython into one executable.
//!
//! A build goes through the modules `config`, `python`, `install` and `bundle`, in that order.
//! The `build.rs` of a Rust program that embeds Python calls [`embed()`].

// What only the command uses is unused in a build script.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

#[cfg(all(feature = "cli", unix))]
mod bench;
mod bundle;
mod cache;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod embed;
mod env;
mod glibc;
mod host;
#[cfg(feature = "cli")]
mod init;
#[cfg(feature = "cli")]
mod inspect;
mod install;
mod interpreter;
mod platform;
mod process;
mod python;
#[cfg(feature = "cli")]
mod reader;
mod report;
mod snapshot;
mod sniff;
mod sources;
mod target;
#[cfg(test)]
mod testing;
mod text;
mod tool_directory;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::run_command_line;
pub use embed::embed;

/// What every phase of a build shares.
pub(crate) struct Context {
    pub cache: cache::Cache,
    pub report: report::Report,
    /// Use only what is on this machine.
    pub offline: bool,
    /// Resolve the requirements again, and retry a download that was out of reach.
    pub refresh: bool,
}
