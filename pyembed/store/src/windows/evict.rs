//! Deletes the slots that nothing uses.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::named;
use super::slot::{date_of, open_lock};
use crate::layout::{DATE, EVICTING, MARKS, SLOT, USED};
use crate::policy::{Policy, SMALLEST_SIZE};

/// Only of use to the code that it was compiled from.
const BYTECODE: &str = "__pycache__";

struct Standing {
    path: PathBuf,
    /// In seconds.
    idle: i64,
    size: u64,
}

pub fn run(store: &Path, policy: Policy) -> io::Result<()> {
    let Some(_lock) = lock_if_free(&named(store, EVICTING))? else {
        return Ok(());
    };
    let mut slots = Vec::new();
    for entry in fs::read_dir(store)? {
        let entry = entry?;
        // One that has no record of its use has been evicted already, but for what was spared.
        if entry.file_name().as_encoded_bytes().starts_with(SLOT)
            && let Ok(standing) = standing_of(entry.path())
        {
            slots.push(standing);
        }
    }
    slots.sort_by_key(|slot| -slot.idle);
    let mut total: u64 = slots.iter().map(|slot| slot.size).sum();
    for slot in slots {
        let must_make_room = total > policy.size_limit && slot.idle >= policy.grace;
        // One that cannot be deleted must not keep the others from being evicted.
        if (slot.idle >= policy.lifetime || must_make_room)
            && delete_unless_used(&slot.path).unwrap_or(false)
        {
            total -= slot.size;
        }
    }
    Ok(())
}

fn standing_of(path: PathBuf) -> io::Result<Standing> {
    let last_use = fs::metadata(named(&path, USED))?.modified()?;
    let mut size = 0u64;
    // A slot that is being filled has no mark, and is not counted yet.
    for mark in fs::read_dir(named(&path, MARKS)).into_iter().flatten() {
        if let Some(bytes) = fs::read(mark?.path())?.first_chunk() {
            size = size.saturating_add(u64::from_le_bytes(*bytes));
        }
    }
    Ok(Standing {
        idle: last_use.elapsed().map_or(0, |idle| idle.as_secs() as i64),
        size: size.clamp(SMALLEST_SIZE, u32::MAX.into()),
        path,
    })
}

/// Returns whether the slot was free. If this is interrupted, the slot's next use or eviction
/// finishes the work.
fn delete_unless_used(slot: &Path) -> io::Result<bool> {
    let Some(lock) = lock_if_free(&named(slot, USED))? else {
        return Ok(false);
    };
    if let Err(error) = fs::remove_dir_all(named(slot, MARKS))
        && error.kind() != io::ErrorKind::NotFound
    {
        return Err(error);
    }
    let date = date_of(slot).unwrap_or(UNIX_EPOCH);
    let mut has_spared = false;
    for entry in fs::read_dir(slot)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            has_spared |= !remove_placed(&path, date)?;
        } else if path != named(slot, USED) && path != named(slot, DATE) {
            fs::remove_file(path)?;
        }
    }
    if !has_spared && date != UNIX_EPOCH {
        fs::remove_file(named(slot, DATE))?;
    }
    drop(lock);
    // These fail if another process has claimed the slot meanwhile, or a file was spared.
    let _ = fs::remove_file(named(slot, USED)).and_then(|()| fs::remove_dir(slot));
    Ok(true)
}

/// Removes the files that have `date`, and the folders that this empties. Returns whether all went.
fn remove_placed(directory: &Path, date: SystemTime) -> io::Result<bool> {
    let mut is_empty = true;
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let (path, status) = (entry.path(), entry.metadata()?);
        if status.is_dir() && entry.file_name() == BYTECODE {
            fs::remove_dir_all(path)?;
        } else if status.is_dir() {
            is_empty &= remove_placed(&path, date)?;
        } else if status.modified()? == date {
            fs::remove_file(path)?;
        } else {
            is_empty = false;
        }
    }
    if is_empty {
        fs::remove_dir(directory)?;
    }
    Ok(is_empty)
}

fn lock_if_free(path: &Path) -> io::Result<Option<File>> {
    let file = open_lock(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
