//! Decides whether a start has anything to do with images.

use linux_raw_sys::auxvec::AT_SECURE;

use crate::engine;
use crate::launcher::Launcher;
use crate::process::Process;
use crate::request::Request;
use crate::text::say;

/// In front of the program's path, this asks for a plain `python`.
const PLAIN_PYTHON: &[u8] = b"/proc/thread-self/root/";

/// Resumes an image that fits this start. If it returns `None`, the launcher starts normally, and
/// a recorder may be at work in the background. Otherwise, it exits with the status.
///
/// # Safety
/// Nothing but the launcher may have run in this process.
pub unsafe fn start(launcher: &Launcher) -> Option<u8> {
    // SAFETY: the launcher vouches for its stack.
    let process = unsafe { Process::new(launcher.stack) };
    // The caller of a privileged program chooses neither its image nor its messages.
    if process.auxiliary(AT_SECURE) != 0 || process.path().to_bytes().starts_with(PLAIN_PYTHON) {
        return None;
    }
    let request = Request::of(process);
    let obstacle = if !launcher.uses_images {
        Some(
            "the program was built without `image = true` under `[startup]`, or the build warned that it does not apply",
        )
    } else if request == Request::Off {
        return None;
    } else {
        engine::obstacle(process)
    };
    match (obstacle, request) {
        // SAFETY: the caller vouches for the moment.
        (None, _) => unsafe { engine::start(launcher, process, request) },
        (Some(reason), Request::Record) => {
            say!("error: no start-up image was recorded: {reason}");
            Some(1)
        }
        (Some(reason), Request::Explain) => {
            say!("start-up image: not used: {reason}");
            None
        }
        (Some(_), Request::Usual | Request::Off) => None,
    }
}
