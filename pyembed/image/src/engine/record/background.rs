//! A process that is nobody's child and holds nothing of the caller's, for a recording that the
//! user has not asked for.

use linux_raw_sys::general as abi;
use rustix::fd::{AsRawFd, OwnedFd};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::Result;
use rustix::process::{self, Pid, PidfdFlags};

use super::super::streams;
use super::super::system::{self, address_for};

/// How long an app that goes on running has the CPU to itself.
const HEAD_START_MILLISECONDS: usize = 3000;
const LOWEST_PRIORITY: i32 = 19;

/// Whether this process takes over orphans, as the first in a container does.
pub fn would_be_adopted() -> bool {
    process::getpid().is_init() || process::child_subreaper() != Ok(None)
}

/// Runs `work` in an orphan, which is given the id of this process.
pub fn start<E>(work: impl FnOnce(Pid) -> core::result::Result<(), E>) -> Result<()> {
    let app = process::getpid();
    if let Some(child) = system::fork()? {
        return system::wait(child);
    }
    if let Ok(None) = system::fork() {
        // Nobody is listening. `PYEMBED_IMAGE=record` shows what fails.
        let _ = work(app);
    }
    system::exit(0)
}

/// The process on whose behalf this one records, if it still runs.
pub struct App(Option<OwnedFd>);

/// Lets go of the terminal and of every descriptor.
pub fn detach(app: Pid) -> Result<App> {
    process::setsid()?;
    close_streams()?;
    // SAFETY: nothing in this process owns a descriptor.
    unsafe { system::call(abi::__NR_close_range, [streams::COUNT, u32::MAX as usize])? };
    process::setpriority_process(None, LOWEST_PRIORITY)?;
    Ok(App(process::pidfd_open(app, PidfdFlags::empty()).ok()))
}

/// Puts something harmless in the place of the standard streams.
pub fn close_streams() -> Result<()> {
    // A root without `/dev` still has `/proc`.
    let open = |path, access| fs::open(path, access | OFlags::CLOEXEC, Mode::empty());
    let null =
        open(c"/dev/null", OFlags::RDWR).or_else(|_| open(c"/proc/version", OFlags::RDONLY))?;
    for stream in 0..streams::COUNT {
        // SAFETY: nothing in this process owns the standard streams.
        unsafe { system::call(abi::__NR_dup3, [null.as_raw_fd() as usize, stream])? };
    }
    Ok(())
}

impl App {
    /// Waits until the app has ended or has had time to start, so as not to compete with it.
    pub fn let_start(self) {
        let Some(app) = self.0 else {
            return;
        };
        let mut watched = abi::pollfd {
            fd: app.as_raw_fd(),
            events: abi::POLLIN as i16,
            revents: 0,
        };
        let arguments = [address_for(&mut watched), 1, HEAD_START_MILLISECONDS];
        // SAFETY: the kernel uses that one structure. A failure only makes the wait shorter.
        unsafe { system::raw(abi::__NR_poll, arguments) };
    }
}
