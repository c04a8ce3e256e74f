//! The slot that this process has claimed, and what it remembers of it.

use std::ffi::{CStr, CString};
use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use pyembed_format::units::{self, Unit};
use pyembed_format::{Files, ROOT};
use pyembed_store::{Entered, Places, Slot};

use super::failure::{Cause, Failure};
use super::tree::TREE;
use crate::mounted::{self, Mount};
use crate::resolve::strip_directory;
use crate::system::{self, Pages, StackString};
use crate::{environment, privilege};

/// A unit is not checked again until this many times as long as its last check took has passed.
const REST: u64 = 50;

pub struct Session {
    slot: Slot,
    root: StackString<1100>,
}

/// Null, or a session that is never freed.
static CURRENT: AtomicPtr<Session> = AtomicPtr::new(std::ptr::null_mut());
/// For each unit, the time until which it counts as checked.
static CHECKED: [AtomicU64; units::MOST] = [const { AtomicU64::new(0) }; units::MOST];

pub fn enter(mount: &Mount) -> Result<(&'static Session, Entered), Failure> {
    // SAFETY: see `CURRENT`.
    if let Some(session) = unsafe { CURRENT.load(Acquire).as_ref() } {
        if let Some(slot) = session.slot.enter() {
            return Ok((session, slot));
        }
        CHECKED.iter().for_each(|until| until.store(0, Relaxed));
    }
    let session = open(mount)?;
    Ok((session, session.slot.enter().ok_or(Cause::NoDirectory)?))
}

/// For a process that has been resumed from an image, and so has claimed nothing yet.
pub fn forget() {
    if !CURRENT.load(Acquire).is_null() {
        CURRENT.store(std::ptr::null_mut(), Release);
        CHECKED.iter().for_each(|until| until.store(0, Relaxed));
    }
}

#[inline(never)]
fn open(mount: &Mount) -> Result<&'static Session, Failure> {
    if mount.bundle.settings().files == Files::Memory {
        return Err(Cause::Forbidden.into());
    }
    if privilege::is_privileged() && is_run_as_its_caller() {
        return Err(Cause::Privileged.into());
    }
    let places = Places {
        cache: environment::borrow(environment::CACHE_HOME),
        home: environment::borrow(environment::HOME),
        temporary: environment::borrow(environment::TEMPORARY),
    };
    let slot = Slot::claim(places, &key(mount)).ok_or(Cause::NoDirectory)?;
    publish(slot)
}

/// As with `setcap` and setgid. The caller can then write to every directory of the process's.
fn is_run_as_its_caller() -> bool {
    // SAFETY: neither call has preconditions.
    unsafe { libc::getauxval(libc::AT_UID) == libc::geteuid().into() }
}

#[inline(never)]
fn publish(slot: Slot) -> Result<&'static Session, Failure> {
    let (address, _) = Pages::map(size_of::<Session>())?.into_raw();
    let session = address as *mut Session;
    let root = StackString::of(&[slot.path().to_bytes(), b"/", TREE.to_bytes()]);
    // SAFETY: the pages are large enough, aligned, and never unmapped.
    unsafe {
        session.write(Session { slot, root });
        CURRENT.store(session, Release);
        Ok(&*session)
    }
}

/// Copies of a bundle have a slot each, since what is placed for the interpreter leads to the copy.
fn key(mount: &Mount) -> [u8; 24] {
    let mut hasher = DefaultHasher::new();
    hasher.write(
        mount
            .options
            .interpreter
            .as_deref()
            .unwrap_or(c"")
            .to_bytes(),
    );
    let number = u128::from_be_bytes(*mount.bundle.id()) ^ u128::from(hasher.finish() as u32);
    std::array::from_fn(|place| b"0123456789abcdef"[(number >> (4 * (23 - place))) as usize & 15])
}

impl Session {
    /// The directory that mirrors the bundle's root.
    pub fn root(&self) -> &CStr {
        self.root.as_c_str()
    }

    /// What `is_intact` says, unless it has said yes so lately that asking would slow the app.
    pub fn check(&self, unit: Unit, is_intact: impl FnOnce() -> bool) -> bool {
        let Some(until) = CHECKED.get(unit.number) else {
            return is_intact();
        };
        let start = nanoseconds();
        if start < until.load(Relaxed) {
            return true;
        }
        let answer = is_intact();
        let end = nanoseconds();
        until.store(
            if answer {
                end + (end - start) * REST
            } else {
                0
            },
            Relaxed,
        );
        answer
    }
}

fn nanoseconds() -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call writes one time, and cannot fail for this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The bundled path that an argument stands for, if that is in this bundle's slot. A script that
/// reaches a child interpreter through a shell has been placed on the way.
pub fn path_in_bundle(argument: &CStr) -> Option<CString> {
    let mount = mounted::current()?;
    let below = below_placed_root(mount, argument.to_bytes())?;
    let path = [ROOT.as_bytes(), below].concat();
    mount.find(&path)?;
    CString::new(path).ok()
}

/// What follows the directory that mirrors the root, in a path that the program knows by another.
pub fn below_placed_root<'a>(mount: &Mount, path: &'a [u8]) -> Option<&'a [u8]> {
    if !path.starts_with(b"/") || mount.placed_root().is_some() {
        return None;
    }
    let end_of_root = StackString::<64>::of(&[&key(mount), b"/", TREE.to_bytes()]);
    let end_of_root = end_of_root.as_c_str().to_bytes();
    strip_directory(path.get(system::find(path, end_of_root)?..)?, end_of_root)
}
