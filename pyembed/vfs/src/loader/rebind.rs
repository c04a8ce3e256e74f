//! Changes what a loaded object's imports are bound to.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering};

use pyembed_format::elf::{self, Relocation, Segment, Symbol, page_floor};

use super::link_map::Object;
use crate::system;

const NOT_WRITABLE: &str = "error: this program cannot go on: it could not link a library\n";

/// Makes the object that holds the address `code` call `function` for `name`.
pub fn rebind_one(code: usize, name: &CStr, function: usize) {
    if let Some(object) = Object::containing(code) {
        rebind(object, |import| (import == name).then_some(function as u64));
    }
}

/// Binds anew each symbol that the object imports and that `choose` has an address for.
///
/// On every CPU, a relocation of such a symbol in writable memory stores its address plus the
/// addend.
pub(super) fn rebind(object: Object, mut choose: impl FnMut(&CStr) -> Option<u64>) {
    let (Some(symbols), Some(names)) = (
        object.address(elf::DT_SYMTAB),
        object.address(elf::DT_STRTAB),
    ) else {
        return;
    };
    let segments = object.segments();
    let mut changes = Vec::new();
    for relocation in relocations(&object) {
        let number = (relocation.info.get() >> 32) as usize;
        // SAFETY: `ld.so` has read the same symbol and name.
        let name = unsafe {
            let symbol = &*(symbols as *const Symbol).add(number);
            if number == 0 || symbol.section != 0 {
                continue;
            }
            CStr::from_ptr((names + u64::from(symbol.name.get())) as *const c_char)
        };
        if let Some(address) = choose(name)
            && is_slot(relocation.address.get(), segments)
        {
            let place = object.bias().wrapping_add(relocation.address.get());
            // SAFETY: the place is an aligned word of a loaded segment.
            let slot = unsafe { AtomicU64::from_ptr(place as *mut u64) };
            let value = address.wrapping_add(relocation.addend.get());
            if slot.load(Ordering::Relaxed) != value {
                changes.push((slot, value));
            }
        }
    }
    if changes.is_empty() {
        return;
    }
    protect_relocated(object, segments, libc::PROT_READ | libc::PROT_WRITE);
    for (slot, value) in changes {
        // Other threads may be calling through a library of the host's.
        slot.store(value, Ordering::Release);
    }
    protect_relocated(object, segments, libc::PROT_READ);
}

fn relocations(object: &Object) -> impl Iterator<Item = &Relocation> {
    let table = |start, size, skipped| -> &[Relocation] {
        let (Some(start), Some(size)) = (object.address(start), object.value(size)) else {
            return &[];
        };
        let count = size as usize / size_of::<Relocation>();
        // SAFETY: the dynamic section gives the place and the size of a loaded table.
        let all = unsafe { std::slice::from_raw_parts(start as *const Relocation, count) };
        all.get(skipped..).unwrap_or_default()
    };
    // These come first, and have no symbol.
    let relative = object.value(elf::DT_RELACOUNT).unwrap_or(0) as usize;
    let of_calls = table(elf::DT_JMPREL, elf::DT_PLTRELSZ, 0);
    table(elf::DT_RELA, elf::DT_RELASZ, relative)
        .iter()
        .chain(of_calls)
}

fn is_slot(address: u64, segments: &[Segment]) -> bool {
    let holds_it = |segment: &Segment| {
        segment.kind == elf::PT_LOAD
            && segment.flags.get() & elf::PF_W != 0
            && (segment.address.get()..segment.memory_end()).contains(&address)
    };
    address.is_multiple_of(size_of::<u64>() as u64) && segments.iter().any(holds_it)
}

/// Protects the pages that `ld.so` has made read-only after relocating them.
fn protect_relocated(object: Object, segments: &[Segment], protection: i32) {
    for part in segments.iter().filter(|it| it.kind == elf::PT_GNU_RELRO) {
        let start = page_floor(object.bias().wrapping_add(part.address.get()));
        let end = page_floor(object.bias().wrapping_add(part.memory_end()));
        let arguments = [start as usize, (end - start) as usize, protection as usize];
        // SAFETY: the pages hold only data, and stay readable.
        if unsafe { system::call(libc::SYS_mprotect, arguments) }.is_err() {
            system::die(NOT_WRITABLE);
        }
    }
}
