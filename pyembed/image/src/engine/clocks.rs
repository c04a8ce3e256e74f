//! Connects the stand-in vDSO to the kernel's.

use core::sync::atomic::Ordering::Relaxed;

use pyembed_format::elf::{DT_HASH, DT_SYMTAB, Elf, PT_LOAD};

use crate::control::Control;
use crate::cpu::{PAGE, VDSO_FUNCTIONS};

const SYMBOL_SIZE: usize = 24;

/// `base` is the address of the kernel's vDSO. A function that it lacks stays a system call.
pub fn connect(control: &Control, base: usize) -> Option<()> {
    if base == 0 {
        return None;
    }
    // SAFETY: the vDSO is a whole ELF file in memory, whose one segment its first page describes.
    let elf = unsafe {
        let (_, segments) = Elf::headers(core::slice::from_raw_parts(base as _, PAGE)).ok()?;
        let load = segments.iter().find(|segment| segment.kind == PT_LOAD)?;
        let length = load.file_size.get() as usize;
        Elf::parse(core::slice::from_raw_parts(base as _, length)).ok()?
    };
    let count = u32::from_ne_bytes(*elf.at(elf.value(DT_HASH)?)?.get(4..)?.first_chunk()?);
    let symbols = elf.at(elf.value(DT_SYMTAB)?)?.chunks_exact(SYMBOL_SIZE);
    for symbol in symbols.take(count as usize) {
        let name = elf.string(u32::from_ne_bytes(*symbol.first_chunk()?).into());
        if let Some(place) = VDSO_FUNCTIONS.iter().position(|wanted| *wanted == name) {
            let code = elf.at(u64::from_ne_bytes(*symbol[8..].first_chunk()?))?;
            control.clocks[place].store(code.as_ptr() as usize, Relaxed);
        }
    }
    Some(())
}
