//! Bundled files behave as files on disk do.
