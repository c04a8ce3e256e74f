//! Tells a debugger what is loaded, through the launcher's hooks.
//!
//! A debugger reads the host's libraries from their files. Ours have none, so each gets a symbol
//! file in gdb's interface for compiled-at-run-time code. That is plain data, which serves a
//! debugger that attaches later, and a core file, as well as one that watches.

use std::ptr::NonNull;

use pyembed_format::Entry;
use pyembed_format::elf::{DT_DEBUG, Elf, Hooks, PT_HOOKS, PT_PHDR, Segment};

use super::link_map::{self, Object};
use super::symbol_file::SymbolFile;

/// gdb's `jit_descriptor`.
#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    changed: *mut Record,
    first: *mut Record,
}

#[repr(u32)]
enum Action {
    Added = 1,
    Removed = 2,
}

/// gdb's `jit_code_entry`, and then fields of our own. The symbol file's headers follow it.
#[repr(C)]
struct Record {
    next: *mut Record,
    previous: *mut Record,
    file: *const u8,
    file_length: u64,
    /// The bytes that it takes, with those headers.
    size: u64,
    bias: u64,
    entry: u32,
    is_listed: bool,
}

/// It may be used only under `ld.so`'s lock, or before there are threads.
#[derive(Clone, Copy)]
pub struct Debugger(NonNull<Hooks>);

impl Debugger {
    /// `None` in a program that the launcher did not start.
    pub fn find() -> Option<Self> {
        // SAFETY: the auxiliary vector gives the place and the number of the program headers.
        let segments = unsafe {
            let table = libc::getauxval(libc::AT_PHDR) as *const Segment;
            std::slice::from_raw_parts(table, libc::getauxval(libc::AT_PHNUM) as usize)
        };
        let address_of = |kind: u32| {
            let segment = segments.iter().find(|segment| segment.kind == kind)?;
            Some(segment.address.get())
        };
        let bias = (segments.as_ptr() as u64).wrapping_sub(address_of(PT_PHDR)?);
        NonNull::new(bias.wrapping_add(address_of(PT_HOOKS)?) as *mut Hooks).map(Self)
    }

    fn hooks(&mut self) -> &mut Hooks {
        // SAFETY: the launcher's hooks stay for good, and one thread at a time uses them.
        unsafe { self.0.as_mut() }
    }

    /// Leads a debugger to `ld.so`'s list, whose address `ld.so` has left in the `program`.
    pub fn share_link_map(mut self, program: Object) {
        let slot = self.hooks().link_map_slot as *mut u64;
        // SAFETY: the slot is in the launcher's dynamic section, which is writable.
        unsafe { slot.write(program.value(DT_DEBUG).unwrap_or(0)) };
        self.libraries_changed();
    }

    /// Has a debugger that watches read that list again.
    pub fn libraries_changed(mut self) {
        call(self.hooks().libraries_changed);
    }

    /// Describes the library of `entry`, if it is stored in a way that a debugger can read and
    /// there is room left.
    pub fn add(mut self, entry: Entry<'static>, bias: u64) {
        let Some(Ok(elf)) = entry.raw().map(Elf::parse) else {
            return;
        };
        let Some(file) = SymbolFile::of(&elf) else {
            return;
        };
        let Some(record) = self.record_for(entry, file.size()) else {
            return;
        };
        // SAFETY: the record is not in use, and that much memory follows it.
        unsafe {
            let memory = std::slice::from_raw_parts_mut(record.add(1).cast(), file.size());
            let Some(length) = file.write(memory, bias) else {
                return;
            };
            (*record).file = memory.as_ptr();
            (*record).file_length = length;
            (*record).bias = bias;
            self.list(record);
        }
    }

    /// Withdraws the descriptions of the libraries that `ld.so` no longer has.
    pub fn forget_unloaded(mut self) {
        let loaded: Vec<u64> = link_map::objects().map(|object| object.bias()).collect();
        for record in self.records() {
            // SAFETY: records stay for good.
            unsafe {
                if (*record).is_listed && !loaded.contains(&(*record).bias) {
                    self.unlist(record);
                }
            }
        }
        self.libraries_changed();
    }

    fn records(&mut self) -> impl Iterator<Item = *mut Record> + use<> {
        let mut address = self.hooks().space_start;
        let end = address + self.hooks().space_used;
        std::iter::from_fn(move || {
            let record = (address < end).then_some(address as *mut Record)?;
            // SAFETY: the used space holds nothing but records, each of which gives its size.
            address += unsafe { (*record).size };
            Some(record)
        })
    }

    /// The record that the library had when it was last loaded, or else a new one.
    fn record_for(&mut self, entry: Entry, file_size: usize) -> Option<*mut Record> {
        for record in self.records() {
            // SAFETY: records stay for good.
            if unsafe { (*record).entry == entry.id() && !(*record).is_listed } {
                return Some(record);
            }
        }
        let hooks = self.hooks();
        let size = (size_of::<Record>() + file_size) as u64;
        if size > hooks.space_length - hooks.space_used {
            return None;
        }
        let record = (hooks.space_start + hooks.space_used) as *mut Record;
        hooks.space_used += size;
        // SAFETY: the unused space is aligned and holds zeros, which make a valid record.
        unsafe {
            (*record).size = size;
            (*record).entry = entry.id();
        }
        Some(record)
    }

    /// # Safety
    /// `record` must be complete, and not in the list.
    unsafe fn list(&mut self, record: *mut Record) {
        let descriptor = self.hooks().symbol_files as *mut Descriptor;
        // SAFETY: the descriptor and all the records stay for good.
        unsafe {
            (*record).previous = std::ptr::null_mut();
            (*record).next = (*descriptor).first;
            (*record).is_listed = true;
            if let Some(next) = (*record).next.as_mut() {
                next.previous = record;
            }
            (*descriptor).first = record;
        }
        self.announce(Action::Added, record);
    }

    /// # Safety
    /// `record` must be in the list.
    unsafe fn unlist(&mut self, record: *mut Record) {
        let descriptor = self.hooks().symbol_files as *mut Descriptor;
        // SAFETY: the descriptor and all the records stay for good.
        unsafe {
            (*record).is_listed = false;
            match (*record).previous.as_mut() {
                Some(previous) => previous.next = (*record).next,
                None => (*descriptor).first = (*record).next,
            }
            if let Some(next) = (*record).next.as_mut() {
                next.previous = (*record).previous;
            }
        }
        self.announce(Action::Removed, record);
    }

    fn announce(&mut self, action: Action, record: *mut Record) {
        let descriptor = self.hooks().symbol_files as *mut Descriptor;
        // SAFETY: the descriptor is in the launcher's data.
        unsafe {
            (*descriptor).action = action;
            (*descriptor).changed = record;
        }
        call(self.hooks().symbol_files_changed);
    }
}

fn call(hook: u64) {
    // SAFETY: both hooks are functions of the launcher that do nothing.
    let hook = unsafe { std::mem::transmute::<usize, extern "C" fn()>(hook as usize) };
    hook();
}

/// Leaves `Py_Version` and the address of the main interpreter's state where py-spy looks for them.
/// It must be called before there are threads.
pub fn announce_python(version: u64, state: usize) {
    if let Some(mut debugger) = Debugger::find() {
        debugger.hooks().python_version = version;
        debugger.hooks().python_state = state as u64;
    }
}
