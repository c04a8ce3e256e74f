//! Deletes the slots that nothing uses.

use core::ffi::CStr;

use rustix::fd::OwnedFd;
use rustix::fs::{self, AtFlags, FlockOperation, Mode, OFlags};
use rustix::io::{self, Errno, Result};

use super::files::{self, Lock, open_directory, open_or_create};
use super::processes;
use super::text::Name;
use crate::layout::{DOOMED, EVICTING, LINKED, MARKS, SLOT, USED};
use crate::policy::{Policy, SMALLEST_SIZE};

/// The least goes first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    is_linked: bool,
    last_use: i64,
    name: Name,
}

pub(crate) fn run(store: &OwnedFd, policy: Policy, now: i64) -> Result<()> {
    let _lock = match Lock::take(store, EVICTING, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::WOULDBLOCK) => return Ok(()),
        lock => lock?,
    };
    // Whoever evicted last may have been killed.
    files::remove(store, DOOMED)?;

    let mut total = 0;
    for_each_slot(store, |slot| {
        let has_expired = !slot.is_linked && now - slot.last_use >= policy.lifetime;
        if !has_expired || !delete_unless_used(store, slot.name.as_c_str())? {
            total += size_of_slot(store, slot.name.as_c_str());
        }
        Ok(())
    })?;

    let mut passed = None;
    while total > policy.size_limit
        && let Some(slot) = next_to_go(store, passed.as_ref(), now - policy.grace)?
    {
        let size = size_of_slot(store, slot.name.as_c_str());
        if delete_unless_used(store, slot.name.as_c_str())? {
            total = total.saturating_sub(size);
        }
        passed = Some(slot);
    }
    Ok(())
}

/// With no memory to sort in, this lists the store anew for each slot.
fn next_to_go(store: &OwnedFd, passed: Option<&Standing>, latest: i64) -> Result<Option<Standing>> {
    let mut next: Option<Standing> = None;
    for_each_slot(store, |slot| {
        if slot.last_use <= latest
            && passed.is_none_or(|passed| slot > *passed)
            && next.as_ref().is_none_or(|next| slot < *next)
        {
            next = Some(slot);
        }
        Ok(())
    })?;
    Ok(next)
}

fn for_each_slot(store: &OwnedFd, mut visit: impl FnMut(Standing) -> Result<()>) -> Result<()> {
    files::for_each(store, |name| {
        // One that cannot be read must not keep the others from being evicted.
        if name.to_bytes().starts_with(SLOT)
            && let Ok(standing) = standing_of(store, name)
        {
            visit(standing)?;
        }
        Ok(())
    })
}

fn standing_of(store: &OwnedFd, name: &CStr) -> Result<Standing> {
    let slot = open_directory(store, name)?;
    Ok(Standing {
        is_linked: fs::statat(&slot, LINKED, AtFlags::empty()).is_ok(),
        last_use: fs::fstat(open_or_create(&slot, USED)?)?.st_mtime,
        name: Name::of(&[name.to_bytes()])?,
    })
}

fn size_of_slot(store: &OwnedFd, name: &CStr) -> u64 {
    let mut total = 0u64;
    let mut add_marks = || {
        let marks = open_directory(open_directory(store, name)?, MARKS)?;
        files::for_each(&marks, |part| {
            let mut size = [0; 8];
            io::read(
                fs::openat(&marks, part, OFlags::CLOEXEC, Mode::empty())?,
                &mut size,
            )?;
            total = total.saturating_add(u64::from_le_bytes(size));
            Ok(())
        })
    };
    // Marks come and go while a slot is being filled, and what has none is not counted yet.
    let _ = add_marks();
    total.max(SMALLEST_SIZE)
}

/// Returns whether the slot is gone.
fn delete_unless_used(store: &OwnedFd, name: &CStr) -> Result<bool> {
    let slot = open_directory(store, name)?;
    let lock = match Lock::take(&slot, USED, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::WOULDBLOCK) => return Ok(false),
        lock => lock?,
    };
    if processes::any_mentions(name.to_bytes())? {
        return Ok(false);
    }
    fs::renameat(store, name, store, DOOMED)?;
    drop(lock);
    files::remove(store, DOOMED)?;
    Ok(true)
}
