//! The smallest library that makes `ld.so` call us: one relocation against our IFUNC symbol.

use std::ffi::CStr;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use pyembed_format::elf::{self, Dynamic, FileHeader, PF_R, PF_W, Relocation, Segment};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::link_map::Object;
use super::{MemoryFile, callback, stub};
use crate::interpose::dynamic::open_on_host;
use crate::limits::RaisedLimit;
use crate::{cpu, system};

const GLOBAL_FUNCTION: u8 = 0x12;

#[derive(FromZeros, IntoBytes, Immutable)]
#[repr(C)]
struct Image {
    header: FileHeader,
    segments: [Segment; 3],
    dynamic: [Dynamic; 8],
    relocation: Relocation,
    /// The null symbol and ours, which is undefined and whose name is the first string.
    symbols: [[u8; 24]; 2],
    /// Receives the symbol's value.
    slot: [u8; 8],
    symbol_name: [u8; 32],
    needed: [u8; 128],
}

/// A new helper, which depends on `needed` if that is given.
pub fn create(needed: Option<&CStr>) -> system::Result<MemoryFile> {
    let mut image = Image::new_zeroed();
    let dynamic = offset_of!(Image, dynamic) as u64;
    image.header = stub::file_header(image.segments.len());
    image.segments = [
        Segment::new(elf::PT_LOAD, PF_R | PF_W, 0, 0, size_of::<Image>() as u64),
        Segment::new(
            elf::PT_DYNAMIC,
            PF_R | PF_W,
            dynamic,
            dynamic,
            size_of_val(&image.dynamic) as u64,
        ),
        Segment::new(elf::PT_GNU_STACK, PF_R | PF_W, 0, 0, 0),
    ];
    let entries = [
        (elf::DT_STRTAB, offset_of!(Image, symbol_name)),
        (elf::DT_STRSZ, image.symbol_name.len() + image.needed.len()),
        (elf::DT_SYMTAB, offset_of!(Image, symbols)),
        (elf::DT_RELA, offset_of!(Image, relocation)),
        (elf::DT_RELASZ, size_of::<Relocation>()),
        (elf::DT_RELAENT, size_of::<Relocation>()),
        (
            if needed.is_some() {
                elf::DT_NEEDED
            } else {
                elf::DT_NULL
            },
            image.symbol_name.len(),
        ),
        (elf::DT_NULL, 0),
    ];
    image.dynamic = entries.map(|(tag, value)| Dynamic::new(tag, value as u64));
    image.relocation.address = (offset_of!(Image, slot) as u64).into();
    image.relocation.info = (1 << 32 | cpu::ABSOLUTE_RELOCATION).into();
    image.symbols[1][4] = GLOBAL_FUNCTION;
    for (place, text) in [
        (&mut image.symbol_name[..], callback::SYMBOL),
        (&mut image.needed, needed.unwrap_or_default()),
    ] {
        place[..text.count_bytes()].copy_from_slice(text.to_bytes());
    }
    let helper = MemoryFile::new()?;
    let _limit = RaisedLimit::file_size(size_of::<Image>() as u64);
    helper.file.write_at(image.as_bytes(), 0)?;
    Ok(helper)
}

/// Whether this `ld.so` calls us for a helper before it relocates what depends on it. Tried once, on two helpers.
pub fn is_relocated_first() -> bool {
    const UNKNOWN: u8 = 2;
    static ANSWER: AtomicU8 = AtomicU8::new(UNKNOWN);
    if ANSWER.load(Relaxed) == UNKNOWN
        && let Ok(answer) = try_order()
    {
        ANSWER.store(answer.into(), Relaxed);
    }
    ANSWER.load(Relaxed) == 1
}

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
    // SAFETY: the handle is fresh from `dlopen`, of an `Image`, and is not used after it is closed.
    Ok(opened.is_ok_and(|handle| unsafe {
        let slot = Object::from_handle(handle)
            .map(|object| *((object.bias() as usize + offset_of!(Image, slot)) as *const usize));
        libc::dlclose(handle);
        slot == Some(2)
    }))
}
