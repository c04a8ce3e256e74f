//! End-to-end tests: build a bundle, run it, and compare it with stock CPython.
