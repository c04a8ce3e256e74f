//! The one date that all of the bundle's entries have.

use std::sync::OnceLock;

use crate::{process, system};

/// The second of January 1980, which is in 1980 in every time zone. A zip file can hold no earlier
/// year, and Nix and some container images date their files 1970.
const EARLIEST: libc::timespec = libc::timespec {
    tv_sec: 315_619_200,
    tv_nsec: 0,
};

static DATE: OnceLock<libc::timespec> = OnceLock::new();

/// Notes the modification time of the program's file. Whatever becomes of that file later, the
/// contents that this process serves stay the same.
pub fn prepare() {
    // A Rust host can run without `/proc`.
    let status = process::own_status().or_else(|_| system::stat(process::started_as()));
    if let Ok(status) = status
        && status.st_mtime >= EARLIEST.tv_sec
    {
        DATE.get_or_init(|| system::modified(&status));
    }
}

pub fn of_program() -> libc::timespec {
    DATE.get().copied().unwrap_or(EARLIEST)
}
