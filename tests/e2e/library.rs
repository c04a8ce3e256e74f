//! The shared library for hosts that are not Rust.
