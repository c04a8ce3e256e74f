//! Bundles of free-threaded CPython.
