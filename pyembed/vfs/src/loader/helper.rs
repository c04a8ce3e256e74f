//! The smallest library that makes `ld.so` call us: one relocation against our IFUNC symbol.

use std::ffi::CStr;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use pyembed_format::elf::{self, Dynamic, FileHeader, PF_R, PF_W, Relocation, Segment, Symbol};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::host::{MemoryFile, close_on_host, open_on_host};
use super::link_map::Object;
use super::{callback, stub};
use crate::limits::RaisedLimit;
use crate::system;

/// Symbol 0 is always the null symbol.
const OUR_SYMBOL: usize = 1;

/// The start of the file. The strings and the dynamic section follow.
#[derive(FromZeros, IntoBytes, Immutable)]
#[repr(C)]
struct Image {
    header: FileHeader,
    segments: [Segment; 3],
    relocation: Relocation,
    /// Ours is undefined, and its name is the first string.
    symbols: [Symbol; 2],
    /// Receives the symbol's value.
    slot: [u8; 8],
}

/// A new helper, which depends on the libraries in `needed`.
pub fn create(needed: &[&CStr]) -> system::Result<MemoryFile> {
    create_with(needed, Vec::new())
}

/// A new helper, whose constructor is the value that it gets from us. `ld.so` runs that when it has
/// relocated all that depends on the helper, and before their constructors.
pub fn with_constructor() -> system::Result<MemoryFile> {
    let list = Dynamic::new(elf::DT_INIT_ARRAY, offset_of!(Image, slot) as u64);
    let size = Dynamic::new(elf::DT_INIT_ARRAYSZ, size_of::<usize>() as u64);
    create_with(&[], vec![list, size])
}

fn create_with(needed: &[&CStr], mut entries: Vec<Dynamic>) -> system::Result<MemoryFile> {
    let mut strings = callback::SYMBOL.to_bytes_with_nul().to_vec();
    for name in needed {
        entries.push(Dynamic::new(elf::DT_NEEDED, strings.len() as u64));
        strings.extend(name.to_bytes_with_nul());
    }
    strings.resize(strings.len().next_multiple_of(size_of::<Dynamic>()), 0);
    let tables = [
        (elf::DT_STRTAB, size_of::<Image>()),
        (elf::DT_STRSZ, strings.len()),
        (elf::DT_SYMTAB, offset_of!(Image, symbols)),
        (elf::DT_RELA, offset_of!(Image, relocation)),
        (elf::DT_RELASZ, size_of::<Relocation>()),
        (elf::DT_RELAENT, size_of::<Relocation>()),
        (elf::DT_NULL, 0),
    ];
    entries.extend(tables.map(|(tag, value)| Dynamic::new(tag, value as u64)));
    let dynamic = (size_of::<Image>() + strings.len()) as u64;
    let dynamic_size = entries.as_bytes().len() as u64;
    let size = dynamic + dynamic_size;

    let mut image = Image::new_zeroed();
    image.header = stub::file_header(image.segments.len());
    image.segments = [
        Segment::new(elf::PT_LOAD, PF_R | PF_W, 0, 0, size),
        Segment::new(elf::PT_DYNAMIC, PF_R | PF_W, dynamic, dynamic, dynamic_size),
        Segment::new(elf::PT_GNU_STACK, PF_R | PF_W, 0, 0, 0),
    ];
    image.relocation.address = (offset_of!(Image, slot) as u64).into();
    let kind = elf::Machine::NATIVE.absolute_relocation();
    image.relocation.info = ((OUR_SYMBOL as u64) << 32 | kind).into();
    image.symbols[OUR_SYMBOL].info = elf::STB_GLOBAL << 4 | elf::STT_FUNC;

    let helper = MemoryFile::new()?;
    let _limit = RaisedLimit::file_size(size);
    let bytes = [image.as_bytes(), &strings, entries.as_bytes()].concat();
    helper.file.write_at(&bytes, 0)?;
    Ok(helper)
}

/// Frees the file of a helper that needs nothing, whose one page the process then has to itself.
///
/// # Safety
/// `object` must have been loaded from `helper`.
pub unsafe fn free_file(object: Object, helper: &MemoryFile) {
    let slot = (object.bias() as usize + offset_of!(Image, slot)) as *mut usize;
    // SAFETY: the slot is writable, and nothing uses its value. A write makes the page private.
    unsafe { slot.write_volatile(0) };
    helper.file.discard(0..elf::page_size());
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
    let helper = create(&[])?;
    let dependent = create(&[&helper.name])?;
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
        close_on_host(handle);
        Ok(call_number == 2)
    }
}
