//! End-to-end tests: build a bundle, run it, and compare it with stock CPython.
//!
//! They use `PACKAGER_PYTHON`, or else `python3`. The ignored ones need what `.ci/run` installs.

mod aarch64;
mod audit;
mod building;
mod carried_glibc;
mod cross;
mod debugging;
mod distributions;
mod exits;
mod free_threaded;
mod harness;
mod hosts;
mod images;
mod lazy_imports;
mod library;
mod on_disk;
mod options;
mod outside;
mod packages;
mod parity;
mod privilege;
mod projects;
mod released;
mod running;
mod sample;
mod sandboxes;
mod scripts;
mod shipping;
mod slow;
mod sources;
mod terminal;
