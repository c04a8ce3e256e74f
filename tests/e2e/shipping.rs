//! Commands, arguments, variables and options, and `packager run`.
