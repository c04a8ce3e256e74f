//! Start-up images: a process that is saved after its imports, and resumed in a later one.
//!
//! The launcher calls [`start`], which resumes an image or arranges for one to be recorded. The
//! runtime, inside the recorded process, works with the recorder through [`control`]. Nothing here
//! knows of Python, or needs libc or an allocator.

#![cfg_attr(not(test), no_std)]
// Only x86-64 can record. Elsewhere, most of what describes a process goes unused.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

pub mod control;
mod launcher;
mod process;
mod request;
mod start;
mod text;

#[cfg(target_arch = "x86_64")]
#[path = "x86_64.rs"]
mod cpu;
#[cfg(target_arch = "x86_64")]
mod engine;
#[cfg(not(target_arch = "x86_64"))]
#[path = "no_engine.rs"]
mod engine;

pub use launcher::Launcher;
pub use process::Process;
pub use start::start;
