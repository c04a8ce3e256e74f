//! The working directory, while it is inside the bundle.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use pyembed_format::Entry;

use crate::mounted::{self, Mount};
use crate::paths::{below_root, intact, with_path};
use crate::process;
use crate::system::{self, Errno, Result, StackPath};

/// In place of an entry's id: the kernel's working directory is the true one.
const ON_HOST: u32 = u32::MAX;

/// Where the kernel thinks the process is meanwhile. No stray relative path can do harm there.
const PARKED: &CStr = c"/proc/self/fdinfo";

static EVER_INSIDE: AtomicBool = AtomicBool::new(false);
/// The process whose memory this is.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// The id of the owner's directory.
static DIRECTORY: AtomicU32 = AtomicU32::new(ON_HOST);

/// A child of `vfork`, which shares its parent's memory but not its directory.
#[derive(Clone, Copy)]
struct Borrower {
    pid: u32,
    directory: u32,
}

thread_local! {
    static BORROWER: Cell<Option<Borrower>> = const { Cell::new(None) };
}

/// Notes that this process has memory of its own: at the start, and in a child of `fork`.
pub fn take_ownership() {
    OWNER.store(system::pid(), Relaxed);
}

/// Whether this process shares its parent's memory.
pub fn is_vfork_child() -> bool {
    system::pid() != OWNER.load(Relaxed)
}

/// Enters the directory of the mounted bundle that the parent of this interpreter was in, if any.
pub fn inherit() {
    // Anyone can spell a path so, and a number that is no directory's means nothing.
    if let Some(id) = process::inherited_directory()
        && let Some(mount) = mounted::current()
        && let Ok(directory) = mount.bundle.entry(id)
        && directory.is_directory()
    {
        set(id);
    }
}

pub fn get() -> Option<Entry<'static>> {
    if !EVER_INSIDE.load(Relaxed) {
        return None;
    }
    let id = match BORROWER.get() {
        Some(borrower) if borrower.pid == system::pid() => borrower.directory,
        // Any borrower has started its program by now.
        _ => {
            BORROWER.set(None);
            DIRECTORY.load(Relaxed)
        }
    };
    if id == ON_HOST {
        return None;
    }
    Some(intact(mounted::current()?.bundle.entry(id)))
}

pub fn enter(mount: &Mount, directory: Entry) -> Result<()> {
    if !directory.is_directory() {
        return Err(Errno(libc::ENOTDIR));
    }
    match mount.placed_root() {
        Some(root) => with_path(directory, |path| {
            system::change_directory(StackPath::of(&[root.to_bytes(), below_root(path)]).as_c_str())
        })?,
        None => system::change_directory(PARKED)?,
    }
    set(directory.id());
    Ok(())
}

/// Notes that the kernel's working directory is the true one again.
pub fn leave() {
    if EVER_INSIDE.load(Relaxed) {
        set(ON_HOST);
    }
}

fn set(directory: u32) {
    EVER_INSIDE.store(true, Relaxed);
    if is_vfork_child() {
        BORROWER.set(Some(Borrower {
            pid: system::pid(),
            directory,
        }));
    } else {
        DIRECTORY.store(directory, Relaxed);
    }
}
