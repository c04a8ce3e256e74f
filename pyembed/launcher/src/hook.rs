//! Has a carried `ld.so` call the launcher between mapping the preloads and running any of their
//! code, so that their [holes](crate::holes) can be filled from the bundle.
//!
//! The copy of libc gets one more relocation, in front of its own. It refers to an IFUNC symbol
//! whose resolver is [`fill_holes`], which also undoes every change to the copy. No other library
//! would do, since glibc relocates libc first. The host's glibc may be too old for such a symbol.

use core::ffi::CStr;
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use pyembed_format::elf::{
    self, Dynamic, LinkMap, Machine, PRELOAD_PREFIX, Protection, Relocation, Symbol,
};
use pyembed_format::{Bundle, PAGE_SIZE};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::failure::Failure;
use crate::holes::{Sparse, is_libc};
use crate::system::{Errno, File};
use crate::{DAMAGED_INTERPRETER, image, locate_bundle, named_file, open_own_file};

const RELOCATION_SIZE: u64 = size_of::<Relocation>() as u64;

/// The launcher's first page.
static OWN_HEADERS: AtomicPtr<u8> = AtomicPtr::new(null_mut());
/// The interpreter's `DT_DEBUG`, in which `ld.so` puts the address of its [`Rendezvous`].
static DEBUG_ENTRY: AtomicPtr<Dynamic> = AtomicPtr::new(null_mut());

/// The start of `<link.h>`'s `r_debug`.
#[repr(C)]
struct Rendezvous {
    version: i32,
    objects: Option<NonNull<LinkMap>>,
}

/// The changes to the copy of libc.
///
/// The new relocation overwrites the end of the version needs, which linkers put just before the
/// relocations. So those move into a hole, where they last until `ld.so` has checked them.
pub struct Hook<'a> {
    libc: Sparse<'a>,
    needs: &'a [u8],
    new_address_of_needs: u64,
    /// The address of libc's own first relocation.
    relocations: u64,
}

impl<'a> Hook<'a> {
    /// `None` for another library, and for a libc that is laid out otherwise.
    pub fn within(libc: Sparse<'a>) -> Option<Self> {
        let elf = libc.elf;
        let (needs, relocations) = (elf.value(elf::DT_VERNEED)?, elf.value(elf::DT_RELA)?);
        let room = relocations.checked_sub(needs)?;
        let hole = libc.holes().next()?;
        let last_table = libc.starts_of_tables().filter(|&it| it < relocations).max();
        // Then one mapping undoes the changes to the tables, and their addresses are their offsets.
        let is_plain = |load: &elf::Segment| load.is_constant() && load.address == load.offset;
        let mut loads = elf.loads().take_while(|load| load.offset.get() < hole.end);
        let fits = is_libc(&elf)
            && loads.all(is_plain)
            && last_table == Some(needs)
            && elf.value(elf::DT_SYMTAB)? < needs
            && elf.value(elf::DT_RELASZ)? > 0
            && (RELOCATION_SIZE..=hole.end - hole.start).contains(&room);
        let needs = elf.at(needs)?.get(..room as usize)?;
        fits.then_some(Self {
            libc,
            needs,
            new_address_of_needs: hole.start,
            relocations,
        })
    }

    /// Changes a copy that [`Sparse::write`] has filled.
    pub fn plant(&self, copy: File) -> Result<(), Errno> {
        let elf = &self.libc.elf;
        let table = elf.at(self.relocations).unwrap_or_default();
        let (first, _) = Relocation::read_from_prefix(table).map_err(|_| Errno::INVALID)?;
        // It refers to symbol 0, and stores its result where the next one will overwrite it.
        let relocation = Relocation {
            info: Machine::NATIVE.absolute_relocation().into(),
            ..first
        };
        let symbol = Symbol {
            info: elf::STB_LOCAL << 4 | elf::STT_GNU_IFUNC,
            section: elf::SHN_ABS.into(),
            value: (fill_holes as *const () as u64).into(),
            ..Symbol::new_zeroed()
        };
        let symbols = elf.value(elf::DT_SYMTAB).ok_or(Errno::INVALID)?;
        copy.write_at(self.needs, self.new_address_of_needs)?;
        copy.write_at(relocation.as_bytes(), self.relocations - RELOCATION_SIZE)?;
        copy.write_at(symbol.as_bytes(), symbols)?;
        for entry in elf.dynamic {
            let changed = self.changed_value(entry);
            if changed != entry.value.get() {
                let offset = (&raw const entry.value).addr() - elf.bytes.as_ptr().addr();
                copy.write_at(changed.as_bytes(), offset as u64)?;
            }
        }
        Ok(())
    }

    fn changed_value(&self, entry: &Dynamic) -> u64 {
        let value = entry.value.get();
        match entry.tag.get() {
            elf::DT_VERNEED => self.new_address_of_needs,
            elf::DT_RELA => value - RELOCATION_SIZE,
            elf::DT_RELASZ => value + RELOCATION_SIZE,
            // `ld.so` would take that many at the start for relative ones, without looking.
            elf::DT_RELACOUNT => 0,
            _ => value,
        }
    }

    /// `ld.so` has added the library's bias to some of the values in `loaded`.
    fn restore(&self, loaded: &mut [Dynamic]) {
        for (loaded, original) in loaded.iter_mut().zip(self.libc.elf.dynamic) {
            let bias = loaded
                .value
                .get()
                .wrapping_sub(self.changed_value(original));
            loaded.value = original.value.get().wrapping_add(bias).into();
        }
    }
}

/// Tells [`fill_holes`] where to look, since `ld.so` passes it nothing.
pub fn prepare(own_headers: &[u8], debug_entry: *mut Dynamic) {
    OWN_HEADERS.store(own_headers.as_ptr().cast_mut(), Relaxed);
    DEBUG_ENTRY.store(debug_entry, Relaxed);
}

extern "C" fn fill_holes() -> usize {
    // SAFETY: `ld.so` calls this once, after `prepare`, when it has mapped all the preloads.
    match unsafe { map_from_bundle() } {
        Ok(()) => 0,
        Err(failure) => failure.report(),
    }
}

/// # Safety
/// `ld.so` must be at the relocation that [`Hook::plant`] has added.
unsafe fn map_from_bundle() -> Result<(), Failure> {
    // SAFETY: that page stays mapped.
    let own_headers =
        unsafe { core::slice::from_raw_parts(OWN_HEADERS.load(Relaxed), PAGE_SIZE as usize) };
    let file = open_own_file()?;
    let (bytes, bundle_offset) = locate_bundle(own_headers, file)?;
    let bundle = Bundle::open(bytes)?;
    let settings = bundle.settings();
    // SAFETY: the caller vouches for the moment.
    let mut objects = unsafe { loaded_preloads() };
    for path in settings
        .preloads
        .iter()
        .chain(settings.glibc.preloads.iter())
    {
        let object = objects.next().ok_or(DAMAGED_INTERPRETER)?;
        let entry = named_file(&bundle, path)?;
        let Some(library) = Sparse::of(entry) else {
            continue;
        };
        let elf = library.elf;
        let protection = Protection::of(elf.segments, elf.bytes);
        let place = (file, bundle_offset + entry.offset());
        for load in elf.loads().filter(|load| load.is_constant()) {
            // SAFETY: `ld.so` has mapped this segment there, and needs none of the changes again.
            unsafe { image::map_segment(load, protection.bits(load), object.bias, place) }
                .map_err(Failure::mapping)?;
        }
        if let Some(hook) = Hook::within(library) {
            let count = elf.dynamic.len();
            // SAFETY: this is its dynamic section, which is writable until it has been relocated.
            hook.restore(unsafe { core::slice::from_raw_parts_mut(object.dynamic, count) });
        }
    }
    file.close();
    Ok(())
}

/// In the order of the settings.
///
/// # Safety
/// `ld.so` must have loaded them, after [`prepare`].
unsafe fn loaded_preloads() -> impl Iterator<Item = &'static LinkMap> {
    // SAFETY: `ld.so` has filled in the entry and the list, whose names end with a zero.
    unsafe {
        let rendezvous = (*DEBUG_ENTRY.load(Relaxed)).value.get() as *const Rendezvous;
        let links = core::iter::successors((*rendezvous).objects, |object| object.as_ref().next);
        links.map(|object| object.as_ref()).filter(|object| {
            let name = CStr::from_ptr(object.name).to_bytes();
            name.starts_with(PRELOAD_PREFIX.as_bytes())
        })
    }
}
