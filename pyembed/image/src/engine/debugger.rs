//! Keeps a resumed process visible to debuggers, which look for it through the launcher.

use linux_raw_sys::auxvec::{AT_PHDR, AT_PHNUM};
use pyembed_format::elf::{Hooks, PT_HOOKS, PT_PHDR, Segment};

use crate::process::Process;

/// Where gdb's `jit_descriptor` has its first symbol file.
const FIRST_SYMBOL_FILE: u64 = 16;

/// The launcher has put the interpreter's headers in the `recorded` process's auxiliary vector.
fn hooks(recorded: Process) -> Option<&'static mut Hooks> {
    let table = recorded.auxiliary(AT_PHDR) as *const Segment;
    // SAFETY: the vector gives the place and the number of the program headers.
    let segments = unsafe { core::slice::from_raw_parts(table, recorded.auxiliary(AT_PHNUM)) };
    let address_of = |kind: u32| {
        let segment = segments.iter().find(|segment| segment.kind == kind)?;
        Some(segment.address.get())
    };
    let bias = (table as u64).wrapping_sub(address_of(PT_PHDR)?);
    // SAFETY: that header describes the hooks, which nothing else is using.
    unsafe { (bias.wrapping_add(address_of(PT_HOOKS)?) as *mut Hooks).as_mut() }
}

/// The two words that the runtime has left in the launcher.
fn words(hooks: &Hooks) -> [*mut usize; 2] {
    [hooks.link_map_slot, hooks.symbol_files + FIRST_SYMBOL_FILE].map(|place| place as *mut usize)
}

pub fn save(recorded: Process) -> [usize; 2] {
    match hooks(recorded) {
        // SAFETY: both are in this launcher's data.
        Some(hooks) => words(hooks).map(|word| unsafe { *word }),
        None => [0; 2],
    }
}

/// Points the hooks at this launcher, which lies `shift` bytes from the one that recorded.
pub fn restore(recorded: Process, shift: usize, saved: [usize; 2]) {
    let Some(hooks) = hooks(recorded) else {
        return;
    };
    for address in [
        &mut hooks.link_map_slot,
        &mut hooks.libraries_changed,
        &mut hooks.symbol_files,
        &mut hooks.symbol_files_changed,
    ] {
        *address = address.wrapping_add(shift as u64);
    }
    for (word, value) in words(hooks).into_iter().zip(saved) {
        // SAFETY: both are now in this launcher's data.
        unsafe { *word = value };
    }
}
