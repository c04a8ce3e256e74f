//! Places entries in the store, for programs and system calls that cannot see into the bundle.
//!
//! A bundle's slot has one tree that mirrors the root, so that relative paths hold there. The tree
//! is filled a unit at a time. This runs between `vfork` and `exec`, so it does not allocate.

mod failure;
mod fill;
mod form;
mod selection;
mod session;
mod tree;

use std::ffi::CStr;

use pyembed_format::{Entry, Files};
use pyembed_store::Policy;

use crate::mounted::Mount;
use crate::paths::{below_root, with_path};
use crate::system::{Errno, StackPath};
pub use failure::{Cause, Failure};
pub use selection::Selection;
pub use session::{below_placed_root, forget as forget_session, path_in_bundle};
use tree::Tree;

/// Makes sure that the selection is on disk. Returns the directory that mirrors the root.
pub fn ensure(mount: &Mount, selection: &Selection) -> Result<&'static CStr, Failure> {
    let (session, slot) = session::enter(mount)?;
    let root = session.root();
    let tree = Tree {
        mount,
        slot: &slot,
        root: root.to_bytes(),
    };
    let is_intact = selection.named().all(|entry| tree.seems_untouched(entry))
        && selection
            .units()
            .all(|unit| session.check(unit, || tree.holds(unit)));
    if is_intact {
        return Ok(root);
    }
    // Eviction is housekeeping. What keeps it from working is no reason to stop the app.
    match fill::run(&tree, selection) {
        Err(Errno(libc::ENOSPC | libc::EDQUOT)) => {
            let _ = slot.evict_others(Policy::ALL_UNUSED);
            fill::run(&tree, selection)?;
        }
        filled => filled?,
    }
    let _ = slot.evict_others(Policy::USUAL);
    Ok(root)
}

/// Places the unit that owns an entry, and calls `work` with the entry's real path.
pub fn with_placed<T>(
    mount: &Mount,
    entry: Entry<'static>,
    work: impl FnOnce(&CStr) -> T,
) -> Result<T, Failure> {
    let mut selection = Selection::new(mount);
    selection.add(entry);
    Ok(with_real_path(ensure(mount, &selection)?, entry, work))
}

/// `root` is what [`ensure`] gave.
#[inline(never)]
pub fn with_real_path<T>(root: &CStr, entry: Entry, work: impl FnOnce(&CStr) -> T) -> T {
    let mut real = StackPath::of(&[root.to_bytes()]);
    with_path(entry, |path| real.push(below_root(path)));
    work(real.as_c_str())
}

/// Keeps what has been placed from expiring, because a link will lead to it.
pub fn note_link(mount: &Mount) -> Result<(), Failure> {
    let (_, slot) = session::enter(mount)?;
    Ok(slot.note_link().map_err(Errno::from)?)
}

/// Places what the settings ask for before the app runs. Returns the directory that mirrors the
/// root, if all is placed there. The error is a sentence for the user.
pub fn at_start(mount: &Mount) -> Result<Option<&'static CStr>, String> {
    let settings = mount.bundle.settings();
    let is_all = settings.files == Files::Disk;
    if !(is_all || settings.extract) || mount.options.skip_extraction {
        return Ok(None);
    }
    let mut selection = Selection::new(mount);
    selection.add_where(|unit| unit.is_extract != is_all);
    match ensure(mount, &selection) {
        Ok(root) => Ok(is_all.then_some(root)),
        Err(Failure { cause, errno }) => {
            let detail = match cause {
                Cause::Unwritable => format!(" ({})", std::io::Error::from(errno)),
                _ => String::new(),
            };
            let explanation = cause.explanation();
            Err(format!(
                "it cannot place its files on disk{detail}: {explanation}"
            ))
        }
    }
}
