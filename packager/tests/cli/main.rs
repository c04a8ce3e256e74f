//! The `packager` command as a user sees it: exit code and output together.

mod bench;
mod build;
mod built;
mod fixture;
mod hostile;
mod sandbox;
#[path = "../../../pyembed/format/tests/checks/seal.rs"]
mod seal;
