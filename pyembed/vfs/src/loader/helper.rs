//! The smallest library that makes `ld.so` call us: one relocation against our IFUNC symbol.

use std::ffi::CStr;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use pyembed_format::elf::{self, Dynamic, FileHeader, PF_R, PF_W, Relocation, Segment, Symbol};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::host::{MemoryFile, open_on_host};
use super::link_map::Object;
use super::{callback, stub};
use crate::limits::RaisedLimit;
use crate::{cpu, system};

/// Symbol 0 is always the null symbol.
const OUR_SYMBOL: usize = 1;

#[derive(FromZeros, IntoBytes, Immutable)]
#[repr(C)]
struct Image {
    header: FileHeader,
    segments: [Segment; 3],
    dynamic: [Dynamic; 8],
    relocation: Relocation,
    /// Ours is undefined, and its name is the first string.
    symbols: [Symbol; 2],
    /// Receives the symbol's value.
    slot: [u8; 8],
    /// These two are the string table.
    symbol_name: [u8; 32],
    needed: [u8; 128],
}

/// A new helper, which depends on `needed` if that is given.
pub fn create(needed: Option<&CStr>) -> system::Result<MemoryFile> {
    let mut image = Image::new_zeroed();
    let dynamic = offset_of!(Image, dynamic) as u64;
    let dynamic_size = size_of_val(&image.dynamic) as u64;
    image.header = stub::file_header(image.segments.len());
    image.segments = [
        Segment::new(elf::PT_LOAD, PF_R | PF_W, 0, 0, size_of::<Image>() as u64),
        Segment::new(elf::PT_DYNAMIC, PF_R | PF_W, dynamic, dynamic, dynamic_size),
        Segment::new(elf::PT_GNU_STACK, PF_R | PF_W, 0, 0, 0),
    ];
    let needed_tag = if needed.is_some() {
        elf::DT_NEEDED
    } else {
        elf::DT_NULL
    };
    let entries = [
        (elf::DT_STRTAB, offset_of!(Image, symbol_name)),
        (elf::DT_STRSZ, image.symbol_name.len() + image.needed.len()),
        (elf::DT_SYMTAB, offset_of!(Image, symbols)),
        (elf::DT_RELA, offset_of!(Image, relocation)),
        (elf::DT_RELASZ, size_of::<Relocation>()),
        (elf::DT_RELAENT, size_of::<Relocation>()),
        (needed_tag, image.symbol_name.len()),
        (elf::DT_NULL, 0),
    ];
    image.dynamic = entries.map(|(tag, value)| Dynamic::new(tag, value as u64));
    image.relocation.address = (offset_of!(Image, slot) as u64).into();
    image.relocation.info = ((OUR_SYMBOL as u64) << 32 | cpu::ABSOLUTE_RELOCATION).into();
    image.symbols[OUR_SYMBOL].info = elf::STB_GLOBAL << 4 | elf::STT_FUNC;
    copy_name(callback::SYMBOL, &mut image.symbol_name);
    copy_name(needed.unwrap_or_default(), &mut image.needed);

    let helper = MemoryFile::new()?;
    let _limit = RaisedLimit::file_size(size_of::<Image>() as u64);
    helper.file.write_at(image.as_bytes(), 0)?;
    Ok(helper)
}

fn copy_name(name: &CStr, place: &mut [u8]) {
    place[..name.count_bytes()].copy_from_slice(name.to_bytes());
}

/// Whether this `ld.so` calls us for a helper before it relocates what depends on the helper.
pub fn is_relocated_first() -> bool {
    const UNKNOWN: u8 = 2;
    static ANSWER: AtomicU8 = AtomicU8::new(UNKNOWN);
    // If it cannot be tried now, libraries are copied this time, and it is tried again the next.
    if ANSWER.load(Relaxed) == UNKNOWN
        && let Ok(answer) = try_order()
    {
        ANSWER.store(answer.into(), Relaxed);
    }
    ANSWER.load(Relaxed) == u8::from(true)
}

/// Loads a helper that depends on another, and sees which of the two calls it got.
fn try_order() -> system::Result<bool> {
    let helper = create(None)?;
    let dependent = create(Some(&helper.name))?;
    let mut calls = 0;
    let mut count = || {
        calls += 1;
        calls
    };
    let opened = callback::on_relocation(&mut count, || {
        open_on_host(Some(&dependent.name), libc::RTLD_NOW)
    });
    let Ok(handle) = opened else { return Ok(false) };
    // SAFETY: the handle is fresh from `dlopen`, of an `Image`, and is not used after it is closed.
    unsafe {
        let Some(object) = Object::from_handle(handle) else {
            return Ok(false);
        };
        let call_number = *((object.bias() as usize + offset_of!(Image, slot)) as *const usize);
        libc::dlclose(handle);
        Ok(call_number == 2)
    }
}
