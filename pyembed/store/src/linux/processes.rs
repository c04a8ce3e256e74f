//! Finds programs that still use a slot after the bundle that started them has ended.

use core::ffi::CStr;

use rustix::fd::OwnedFd;
use rustix::fs::{self, CWD, Mode, OFlags};
use rustix::io::{self, Result};

use super::files::{self, open_directory};

/// Whether `name` is in some process's program, working directory or first arguments.
pub(crate) fn any_mentions(name: &[u8]) -> Result<bool> {
    let processes = open_directory(CWD, c"/proc")?;
    let found = files::find(&processes, |id| {
        let is_process = id.to_bytes().iter().all(u8::is_ascii_digit);
        // A process that cannot be read has ended, or is another user's.
        Ok((is_process && mentions(&processes, id, name) == Ok(true)).then_some(()))
    })?;
    Ok(found.is_some())
}

#[inline(never)]
fn mentions(processes: &OwnedFd, id: &CStr, name: &[u8]) -> Result<bool> {
    let process = open_directory(processes, id)?;
    let mut buffer = [0; 2048];
    let holds_name = |text: &[u8]| text.windows(name.len()).any(|window| window == name);
    for link in [c"exe", c"cwd"] {
        let length = fs::readlinkat_raw(&process, link, &mut buffer)?;
        if buffer.get(..length).is_some_and(holds_name) {
            return Ok(true);
        }
    }
    let arguments = fs::openat(&process, c"cmdline", OFlags::CLOEXEC, Mode::empty())?;
    let length = io::read(arguments, &mut buffer)?;
    Ok(buffer.get(..length).is_some_and(holds_name))
}
