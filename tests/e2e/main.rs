//! End-to-end tests: build a bundle, run it, and compare it with stock CPython.
//!
//! They use `PACKAGER_PYTHON`, or else `python3`. The ignored ones need what `.ci/run` installs.

mod building;
mod distributions;
mod exits;
mod harness;
mod hosts;
mod lazy_imports;
mod options;
mod packages;
mod parity;
mod privilege;
mod released;
mod running;
mod sample;
mod sandboxes;
mod slow;
mod sources;
mod terminal;
