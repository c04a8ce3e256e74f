//! Memory to decompress with. It is kept for the next use, and a thread comes back to the same
//! one, so threads that read at once neither wait for each other nor share a cache line.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use pyembed_format::Workspace;

use crate::system::{Pages, Result};

#[repr(C, align(64))]
pub struct Scratch {
    /// Room for the contents of a small file.
    pub output: [MaybeUninit<u8>; 64 << 10],
    pub workspace: Workspace,
}

/// Processors fetch cache lines in pairs.
#[repr(align(128))]
struct Slot {
    is_taken: AtomicBool,
    /// Null until the slot is first used.
    memory: AtomicPtr<Scratch>,
}

/// The first slot's memory, so that a process which has run out can still read a file.
struct First(UnsafeCell<MaybeUninit<Scratch>>);

// SAFETY: it is touched only by whoever has taken the first slot.
unsafe impl Sync for First {}

static FIRST: First = First(UnsafeCell::new(MaybeUninit::uninit()));
static SLOTS: [Slot; 64] = [const {
    Slot {
        is_taken: AtomicBool::new(false),
        memory: AtomicPtr::new(null_mut()),
    }
}; 64];

thread_local! {
    /// The number of the slot that this thread used last.
    static USUAL: Cell<usize> = const { Cell::new(0) };
}

/// Lends scratch memory to `work`. This never waits, so a signal handler may call it.
pub fn with<T>(work: impl FnOnce(&mut Scratch) -> Result<T>) -> Result<T> {
    let Some((number, slot)) = take_slot() else {
        let mut pages = Pages::map(size_of::<Scratch>())?;
        // SAFETY: the pages have the type's size, and more than its alignment.
        return work(unsafe { &mut *pages.bytes().as_mut_ptr().cast() });
    };
    // SAFETY: the slot is this call's until it is marked as free, and any bytes are a `Scratch`.
    let result = memory_of(number, slot).and_then(|memory| work(unsafe { &mut *memory }));
    slot.is_taken.store(false, Release);
    result
}

fn take_slot() -> Option<(usize, &'static Slot)> {
    let usual = USUAL.get();
    for step in 0..SLOTS.len() {
        let number = (usual + step) % SLOTS.len();
        let slot = &SLOTS[number];
        if !slot.is_taken.swap(true, Acquire) {
            USUAL.set(number);
            return Some((number, slot));
        }
    }
    None
}

fn memory_of(number: usize, slot: &Slot) -> Result<*mut Scratch> {
    if number == 0 {
        return Ok(FIRST.0.get().cast());
    }
    if slot.memory.load(Relaxed).is_null() {
        let (address, _) = Pages::map(size_of::<Scratch>())?.into_raw();
        slot.memory.store(address as *mut Scratch, Relaxed);
    }
    Ok(slot.memory.load(Relaxed))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The addresses that are lent to this many calls, each inside the last.
    fn nested(depth: usize) -> Vec<usize> {
        if depth == 0 {
            return Vec::new();
        }
        let own_and_inner = |scratch: &mut Scratch| {
            let mut addresses = nested(depth - 1);
            addresses.push(std::ptr::from_mut(scratch).addr());
            Ok(addresses)
        };
        with(own_and_inner).unwrap()
    }

    #[test]
    fn no_two_users_get_the_same_memory_even_when_the_slots_run_out() {
        let mut addresses = nested(SLOTS.len() + 3);
        addresses.sort_unstable();
        for pair in addresses.windows(2) {
            assert!(pair[1] - pair[0] >= size_of::<Scratch>());
        }
    }
}
