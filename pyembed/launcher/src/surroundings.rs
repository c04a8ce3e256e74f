//! Maps what debuggers and profilers look for around the interpreter.

use pyembed_format::elf::{
    DT_DEBUG, DT_NULL, Dynamic, Elf, Hooks, Machine, Surroundings, page_floor, page_size,
};
use zerocopy::FromBytes;

use crate::image::Room;
use crate::system::{self, Errno, File, MAP_FIXED, PROT_READ_EXECUTE, PROT_READ_WRITE};

unsafe extern "C" {
    static mut _DYNAMIC: Dynamic;
    static mut __jit_debug_descriptor: u8;
    fn __jit_debug_register_code();
    fn _dl_debug_state();
}

/// What the interpreter needs around it, for a launcher at `own_address`.
pub fn room(own_address: u64) -> Room {
    Room {
        // Two thirds of the way up, where the kernel puts programs. That is as random as our own
        // address, and below the bundle and every library.
        near: page_floor(own_address / 64 * 43),
        below: Machine::NATIVE.largest_page(),
        above: Machine::NATIVE.largest_page() + Surroundings::SPACE,
    }
}

/// Maps the anchor from the launcher's `file`, and returns the zeroed space above the interpreter.
///
/// # Safety
/// `python` must have been mapped at `bias` with [`room`], and this may be called once.
pub unsafe fn map(python: &Elf, bias: u64, file: File) -> Result<&'static mut [u8], Errno> {
    let places = Surroundings::of(python);
    let anchor = bias.wrapping_add(places.anchor);
    let space = bias.wrapping_add(places.hooks);
    // SAFETY: both ranges are reserved for this.
    unsafe {
        system::map(
            anchor,
            page_size(),
            PROT_READ_EXECUTE,
            MAP_FIXED,
            Some((file, 0)),
        )?;
        system::protect(space, Surroundings::SPACE, PROT_READ_WRITE)?;
        Ok(core::slice::from_raw_parts_mut(
            space as *mut u8,
            Surroundings::SPACE as usize,
        ))
    }
}

/// Writes the hooks at the start of `space`, and returns them and the next `length` bytes. The rest
/// is for the runtime.
pub fn divide(
    space: &'static mut [u8],
    length: usize,
) -> Option<(*const Hooks, &'static mut [u8])> {
    let (hooks, rest) = Hooks::mut_from_prefix(space).ok()?;
    let (taken, rest) = rest.split_at_mut_checked(length.next_multiple_of(align_of::<Hooks>()))?;
    hooks.link_map_slot = link_map_slot()?;
    hooks.libraries_changed = _dl_debug_state as *const () as u64;
    hooks.symbol_files = &raw mut __jit_debug_descriptor as u64;
    hooks.symbol_files_changed = __jit_debug_register_code as *const () as u64;
    hooks.space_start = rest.as_mut_ptr() as u64;
    hooks.space_length = rest.len() as u64;
    Some((hooks, taken))
}

fn link_map_slot() -> Option<u64> {
    let mut entry = &raw mut _DYNAMIC;
    // SAFETY: the linker's dynamic section goes on until `DT_NULL`, at which this stops.
    unsafe {
        while (*entry).tag != DT_NULL {
            if (*entry).tag == DT_DEBUG {
                return Some(&raw mut (*entry).value as u64);
            }
            entry = entry.add(1);
        }
    }
    None
}
