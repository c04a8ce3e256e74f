//! The start of every bundle. It does the kernel's job for the `python` executable inside the
//! bundle: maps it and `ld.so`, and jumps there, having added the runtime to the
//! libraries it needs.

#![no_std]
#![no_main]

mod copy;
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod cpu;
mod failure;
mod glibc;
mod image;
mod images;
mod surroundings;
mod system;
mod tables;

use pyembed_format::elf::{self, Elf, PT_LOAD, Segment};
use pyembed_format::{Bundle, BundlePath, Entry, Error, PAGE_SIZE};

use failure::Failure;
use glibc::Chosen;
use image::Room;
use system::{Errno, File};
use tables::Tables;

const AT_PHDR: usize = 3;
const AT_PHNUM: usize = 5;
const AT_BASE: usize = 7;
const AT_ENTRY: usize = 9;

const DAMAGED_INTERPRETER: Failure = Failure::Bundle(Error::Damaged("interpreter"));

#[used]
#[unsafe(link_section = ".bundle")]
static PLACEHOLDER: u8 = 1;

/// `_start` calls this once it has applied the relocations.
///
/// # Safety
/// `stack` must be the stack as the kernel set it up, and `base` the address of this program.
#[unsafe(no_mangle)]
unsafe extern "C" fn launcher_main(stack: *mut usize, base: *const u8) -> ! {
    // SAFETY: the caller vouches for both, and the first page holds this program's headers.
    unsafe {
        let own_headers = core::slice::from_raw_parts(base, PAGE_SIZE as usize);
        match load(own_headers, stack, auxiliary_vector(stack)) {
            Ok(entry) => cpu::enter(entry, stack),
            Err(failure) => failure.report(),
        }
    }
}

/// An entry of the auxiliary vector, in which the kernel describes the program to `ld.so`.
#[repr(C)]
struct Auxiliary {
    key: usize,
    value: usize,
}

/// # Safety
/// `stack` must point at the argument count, which the arguments, the environment and this vector
/// follow.
unsafe fn auxiliary_vector(stack: *mut usize) -> &'static mut [Auxiliary] {
    // SAFETY: each of the three lists ends with a zero.
    unsafe {
        let mut variable = stack.add(1 + *stack + 1);
        while *variable != 0 {
            variable = variable.add(1);
        }
        let entries = variable.add(1).cast::<Auxiliary>();
        let mut count = 0;
        while (*entries.add(count)).key != 0 {
            count += 1;
        }
        core::slice::from_raw_parts_mut(entries, count)
    }
}

/// A program that has been mapped.
struct Mapped {
    /// What was added to the addresses in its file.
    bias: u64,
    entry: u64,
}

/// Returns the entry point of `ld.so`.
fn load(
    own_headers: &[u8],
    stack: *mut usize,
    auxiliary: &mut [Auxiliary],
) -> Result<usize, Failure> {
    elf::learn_from_kernel(|key| {
        let entry = auxiliary.iter().find(|entry| entry.key as u64 == key);
        entry.map_or(0, |entry| entry.value as u64)
    });
    let file = File::open(c"/proc/self/exe").map_err(|errno| match errno {
        Errno::NOT_FOUND => Failure::NoProc,
        _ => Failure::Unreadable(errno),
    })?;
    let (bytes, bundle_offset) = locate_bundle(own_headers, file)?;
    let bundle = Bundle::open(bytes)?;
    // SAFETY: nothing else has run.
    let file =
        unsafe { images::offer(stack, own_headers, &bundle, file) }.map_err(Failure::Unreadable)?;
    if bundle
        .startup()
        .last()
        .is_some_and(|byte| !system::is_cached(byte))
    {
        system::read_ahead(bundle.startup());
    }

    let entry = named_file(&bundle, bundle.settings().executable)?;
    let (python_bytes, python_file, python_offset) = match entry.raw() {
        Some(bytes) => (bytes, file, bundle_offset + entry.offset()),
        None => {
            let copy = copy::of(entry)?;
            (
                system::view(copy, entry.size() as usize).map_err(Failure::Map)?,
                copy,
                0,
            )
        }
    };
    let elf = Elf::parse(python_bytes).map_err(|_| DAMAGED_INTERPRETER)?;
    let room = surroundings::room(own_headers.as_ptr() as u64);
    let python = map(python_bytes, (python_file, python_offset), room).map_err(Failure::mapping)?;
    // SAFETY: the interpreter has been mapped with that room.
    let space = unsafe { surroundings::map(&elf, python.bias, file) }.map_err(Failure::mapping)?;
    if entry.raw().is_none() {
        python_file.close();
    }
    // SAFETY: this is the vector that the kernel set up.
    let wish = unsafe { glibc::wish(auxiliary) };
    let Chosen { loader, preloads } = glibc::choose(&bundle, (file, bundle_offset), &elf, wish)?;
    file.close();
    let preloads = || bundle.settings().preloads.iter().chain(preloads.iter());
    let segments = new_headers(&bundle, preloads, &elf, python.bias, space)?;
    if entry.raw().is_none() {
        // SAFETY: these bytes are the view of the copy, and nothing that borrows them is used
        // again.
        unsafe { system::release(python_bytes) };
    }

    for Auxiliary { key, value } in auxiliary {
        match *key {
            AT_PHDR => *value = segments.as_ptr() as usize,
            AT_PHNUM => *value = segments.len(),
            AT_BASE => *value = loader.bias as usize,
            AT_ENTRY => *value = python.entry as usize,
            _ => {}
        }
    }
    Ok(loader.entry as usize)
}

/// Maps the program that starts at an offset in a file. `start` holds its headers and notes.
fn map(start: &[u8], place: (File, u64), room: Room) -> Result<Mapped, Errno> {
    let (header, segments) = Elf::headers(start).map_err(|_| Errno::INVALID)?;
    let protection = elf::Protection::of(segments, start);
    let bias = image::map(header, segments, protection, place, room)?;
    Ok(Mapped {
        bias,
        entry: bias.wrapping_add(header.entry.get()),
    })
}

/// Program headers for the interpreter that make `ld.so` load the preloads.
fn new_headers<'a, Paths: Iterator<Item = &'a BundlePath>>(
    bundle: &Bundle,
    preloads: impl Fn() -> Paths,
    python: &Elf,
    bias: u64,
    space: &'static mut [u8],
) -> Result<&'static [Segment], Failure> {
    let count = preloads().count();
    let (hooks, memory) =
        surroundings::divide(space, Tables::size(python, count)).ok_or(DAMAGED_INTERPRETER)?;
    let mut tables = Tables::within(memory, python, bias, count).ok_or(DAMAGED_INTERPRETER)?;
    add_preloads(bundle, preloads(), &mut tables)?;
    tables
        .finish(bundle.bytes(), hooks)
        .ok_or(DAMAGED_INTERPRETER)
}

/// The bundle is this program's last segment. Returns it and its offset in the file.
fn locate_bundle(own_headers: &[u8], file: File) -> Result<(&'static [u8], u64), Failure> {
    let (_, segments) = Elf::headers(own_headers).map_err(|_| Error::NotABundle)?;
    let segment: &Segment = segments
        .iter()
        .rfind(|segment| segment.kind == PT_LOAD)
        .ok_or(Error::NotABundle)?;
    let (offset, length) = (segment.offset.get(), segment.file_size.get());
    // The kernel maps a truncated file all the same, and touching what is missing would raise
    // SIGBUS.
    if file.length().map_err(Failure::Unreadable)? < offset.saturating_add(length) {
        return Err(Error::Truncated.into());
    }
    let linked_at = segments.first().ok_or(Error::NotABundle)?.address.get();
    let start = (own_headers.as_ptr() as u64 + (segment.address.get() - linked_at)) as *const u8;
    // SAFETY: the kernel has mapped this segment for good, and the file backs all of it.
    Ok((
        unsafe { core::slice::from_raw_parts(start, length as usize) },
        offset,
    ))
}

fn named_file<'a>(bundle: &'a Bundle<'a>, path: &BundlePath) -> Result<Entry<'a>, Failure> {
    bundle
        .get(path)?
        .filter(|entry| entry.is_file())
        .ok_or(DAMAGED_INTERPRETER)
}

/// Copies the runtime, and the libraries that `ld.so` would not find, to in-memory files.
fn add_preloads<'a>(
    bundle: &Bundle,
    paths: impl Iterator<Item = &'a BundlePath>,
    tables: &mut Tables,
) -> Result<(), Failure> {
    let mut last = None;
    for path in paths {
        let file = copy::of(named_file(bundle, path)?)?;
        tables.add_preload(file).ok_or(DAMAGED_INTERPRETER)?;
        last = Some(file);
    }
    // Two things that `ld.so` would report in words that help nobody.
    let last = last.ok_or(DAMAGED_INTERPRETER)?;
    if system::limit(system::RLIMIT_NOFILE).soft <= last.0 as u64 + 1 {
        return Err(Failure::NoMemoryFiles(Errno::TOO_MANY_FILES));
    }
    // SAFETY: the kernel chooses a free range.
    unsafe { system::map(0, 1, system::PROT_READ_EXECUTE, 0, Some((last, 0))) }
        .map_err(Failure::mapping)?;
    Ok(())
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    DAMAGED_INTERPRETER.report()
}

/// The precompiled `core` refers to this, though nothing here unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}
