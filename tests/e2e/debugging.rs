//! Debuggers and profilers on a running bundle.
