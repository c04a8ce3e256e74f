//! No folder is ever renamed here: Windows refuses that while a scanner has any file in it open.

#![allow(
    clippy::incompatible_msrv,
    reason = "building for Windows needs the file locks of Rust 1.89"
)]

mod access;
mod choose;
mod evict;
mod slot;

use std::ffi::CStr;
use std::path::{Path, PathBuf};

pub use access::wide;
pub use choose::{Unusable, directory};
pub use slot::{Changing, Slot};

fn named(directory: &Path, name: &CStr) -> PathBuf {
    directory.join(&*name.to_string_lossy())
}
