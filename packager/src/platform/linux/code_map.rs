//! Names the bundle's native code in the executable's own symbol table.
//!
//! The kernel tells a profiler that all of that code comes from this one file, so the file must
//! describe it. Each tool reckons addresses in its own way:
//!
//! - perf turns a symbol into an offset in the file, by its segment or else by its section.
//! - A library that reads its own process, as memray does, adds the interpreter's bias.
//! - py-spy adds the distance from the launcher's code to the anchor.
//!
//! All these symbols are local and lie in sections without code, so gdb prefers the true ones that
//! the runtime gives it.

use std::borrow::Cow;
use std::collections::HashSet;
use std::mem::{MaybeUninit, offset_of};

use anyhow::{Context as _, Result};
use pyembed_format::elf::{
    self, Elf, Hooks, Machine, PF_X, Section, Sections, Surroundings, Symbol,
};
use pyembed_format::{Bundle, Entry, WORKSPACE_SIZE};
use zerocopy::FromZeros;

use super::functions;
use super::symbols::Tables;

/// What the executable's own headers say.
pub struct Host {
    pub machine: Machine,
    /// The address of the launcher's code.
    pub code_address: u64,
    /// The section that holds the bundle.
    pub bundle: Section,
    pub bundle_number: u16,
}

pub fn describe(bundle: &Bundle, host: &Host, tables: &mut Tables) -> Result<()> {
    let interpreter = bundle.get(bundle.settings().executable)?;
    let interpreter = interpreter.context("the bundle has no interpreter")?;
    // What cannot be parsed does not start either, and the trial start reports that.
    if let Ok(elf) = Elf::parse_for(&contents(interpreter)?, host.machine) {
        describe_state(&elf, host, tables);
        if interpreter.raw().is_some() {
            let offset = host.bundle.offset.get() + interpreter.offset();
            describe_interpreter(interpreter.name(), &elf, offset, tables);
        }
    }

    // Files may share their contents. A compressed library runs from a copy, and not from here.
    let mut seen = HashSet::from([interpreter.offset()]);
    for entry in bundle.entries() {
        let entry = entry?;
        if memchr::memmem::find(entry.name(), b".so").is_some()
            && let Some(bytes) = entry.raw()
            && let Ok(elf) = Elf::parse_for(bytes, host.machine)
            && seen.insert(entry.offset())
        {
            // Each function gets the address of its bytes in the bundle.
            let start = host.bundle.address.get() + entry.offset();
            let place = |address| Some(start + elf.locate(address)?.0);
            tables.add_functions(
                entry.name(),
                &functions::of(&elf),
                host.bundle_number,
                place,
            );
        }
    }
    Ok(())
}

fn contents(entry: Entry<'_>) -> Result<Cow<'_, [u8]>> {
    if let Some(bytes) = entry.raw() {
        return Ok(Cow::Borrowed(bytes));
    }
    let size = entry.size() as usize;
    let mut bytes = Vec::with_capacity(size);
    let mut workspace = Box::new([MaybeUninit::uninit(); WORKSPACE_SIZE]);
    entry.read_into(&mut bytes.spare_capacity_mut()[..size], &mut workspace)?;
    // SAFETY: `read_into` has filled that many bytes.
    unsafe { bytes.set_len(size) };
    Ok(Cow::Owned(bytes))
}

/// The functions keep their addresses. An empty section for each segment of code says where that is
/// in the executable, in which the interpreter starts at `offset`.
fn describe_interpreter(name: &[u8], elf: &Elf, offset: u64, tables: &mut Tables) {
    let functions = functions::of(elf);
    for load in elf.loads().filter(|load| load.flags.get() & PF_X != 0) {
        let section = Section {
            flags: elf::SHF_ALLOC.into(),
            offset: (offset + load.offset.get()).into(),
            ..without_contents(load.address.get(), 0)
        };
        let section = tables.add_section(b".interpreter", section);
        let code = load.address.get()..load.data_end();
        let place = |address| code.contains(&address).then_some(address);
        tables.add_functions(name, &functions, section, place);
    }
}

/// Leads py-spy to CPython's version and state. It takes the symbols if it can, and else searches
/// the two sections, which outlast `strip`. Other tools skip them, as they are not loaded.
fn describe_state(elf: &Elf, host: &Host, tables: &mut Tables) {
    let places = Surroundings::of(elf);
    // py-spy's distance is never negative, so a fixed address below the launcher's stays as it is.
    let shift = if elf.header.kind == elf::ET_EXEC {
        0
    } else {
        host.code_address.wrapping_sub(places.anchor)
    };
    let section = |start: u64, size| without_contents(start.wrapping_add(shift), size);
    let label = |section: u16, address: u64| Symbol {
        info: elf::STB_LOCAL << 4 | elf::STT_NOTYPE,
        section: section.into(),
        value: address.wrapping_add(shift).into(),
        ..Symbol::new_zeroed()
    };

    if let Some(symbols) = Sections::of(elf).and_then(|sections| sections.symbols())
        && let Some(runtime) = symbols.find(b"_PyRuntime")
        && let Some(version) = symbols.find(b"Py_Version")
        && let Some(data) = elf.loads().max_by_key(|load| zeroed_size(load))
    {
        let zeroed = tables.add_section(b".bss", section(data.data_end(), zeroed_size(data)));
        tables.add_symbol(b"Py_Version", label(zeroed, version.value.get()));
        let state = section(runtime.value.get(), runtime.size.get());
        let state = tables.add_section(b".PyRuntime", state);
        tables.add_symbol(b"_PyRuntime", label(state, runtime.value.get()));
    } else {
        // CPython is in a library, whose address is not known. The runtime leaves copies.
        let state = places.hooks + offset_of!(Hooks, python_state) as u64;
        let state = tables.add_section(b".bss", section(state, size_of::<u64>() as u64));
        let version = places.hooks + offset_of!(Hooks, python_version) as u64;
        tables.add_symbol(b"Py_Version", label(state, version));
    }
}

fn zeroed_size(load: &elf::Segment) -> u64 {
    load.memory_size.get() - load.file_size.get()
}

fn without_contents(address: u64, size: u64) -> Section {
    Section {
        kind: elf::SHT_NOBITS.into(),
        address: address.into(),
        size: size.into(),
        alignment: 1.into(),
        ..Section::new_zeroed()
    }
}
