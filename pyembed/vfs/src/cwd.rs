//! The working directory, while it is inside the bundle.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use pyembed_format::Entry;

use crate::mount::{self, Mount, intact};
use crate::system::{self, Errno, Result};

const ON_HOST: u32 = u32::MAX;

/// Where the kernel thinks the process is meanwhile: a place in which no stray relative path can do harm.
const PARKED: &std::ffi::CStr = c"/proc/self/fdinfo";

static EVER_INSIDE: AtomicBool = AtomicBool::new(false);
static OWNER: AtomicU32 = AtomicU32::new(0);
static DIRECTORY: AtomicU32 = AtomicU32::new(ON_HOST);

thread_local! {
    /// The pid and directory of a `vfork` child, which shares its parent's memory but not its directory.
    static BORROWER: Cell<(u32, u32)> = const { Cell::new((0, ON_HOST)) };
}

pub fn start(inherited: Option<Entry>) {
    take_ownership();
    if let Some(directory) = inherited.filter(|entry| entry.is_directory()) {
        set(Some(directory));
    }
}

/// Notes that this process has memory of its own: at the start, and in a child of `fork`.
pub fn take_ownership() {
    OWNER.store(system::pid(), Relaxed);
}

/// Whether this process shares its parent's memory.
pub fn is_vfork_child() -> bool {
    system::pid() != OWNER.load(Relaxed)
}

pub fn get() -> Option<Entry<'static>> {
    if !EVER_INSIDE.load(Relaxed) {
        return None;
    }
    let id = match BORROWER.get() {
        (0, _) => DIRECTORY.load(Relaxed),
        (pid, id) if pid == system::pid() => id,
        _ => {
            BORROWER.set((0, ON_HOST));
            DIRECTORY.load(Relaxed)
        }
    };
    mount::current()
        .filter(|_| id != ON_HOST)
        .map(|mount| intact(mount.bundle.entry(id)))
}

pub fn enter(mount: &Mount, directory: Entry) -> Result<()> {
    if !directory.is_directory() {
        return Err(Errno(libc::ENOTDIR));
    }
    let extracted = mount.extracted_path(directory);
    let real = extracted.as_ref().map_or(PARKED, |path| path.as_c_str());
    // SAFETY: the path ends with a zero.
    unsafe { system::call(libc::SYS_chdir, [real.as_ptr() as usize])? };
    set(Some(directory));
    Ok(())
}

/// Notes that the kernel's working directory is the true one again.
pub fn leave() {
    if EVER_INSIDE.load(Relaxed) {
        set(None);
    }
}

fn set(directory: Option<Entry>) {
    let (pid, id) = (system::pid(), directory.map_or(ON_HOST, Entry::id));
    EVER_INSIDE.store(true, Relaxed);
    if pid == OWNER.load(Relaxed) {
        DIRECTORY.store(id, Relaxed)
    } else {
        BORROWER.set((pid, id))
    }
}
