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
mod holes;
mod hook;
mod image;
mod images;
mod preloads;
mod surroundings;
mod system;
mod tables;

use pyembed_format::elf::{self, DT_DEBUG, Dynamic, Elf, PT_LOAD, Segment};
use pyembed_format::{Bundle, BundlePath, Entry, Error, PAGE_SIZE};
use pyembed_image::Process;

use failure::Failure;
use glibc::Chosen;
use image::Room;
use system::{Errno, File};
use tables::Tables;

const AT_PHDR: usize = 3;
const AT_PHNUM: usize = 5;
const AT_BASE: usize = 7;
const AT_ENTRY: usize = 9;
const AT_SECURE: u32 = 23;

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
        match load(own_headers, Process::new(stack)) {
            Ok(entry) => cpu::enter(entry, stack),
            Err(failure) => failure.report(),
        }
    }
}

/// A program that has been mapped.
struct Mapped {
    /// What was added to the addresses in its file.
    bias: u64,
    entry: u64,
}

/// Returns the entry point of `ld.so`.
fn load(own_headers: &[u8], process: Process) -> Result<usize, Failure> {
    elf::learn_from_kernel(|key| process.auxiliary(key as u32) as u64);
    let file = open_own_file()?;
    let (bytes, bundle_offset) = locate_bundle(own_headers, file)?;
    let bundle = Bundle::open(bytes)?;
    // SAFETY: nothing else has run.
    let file = unsafe { images::offer(process.stack, own_headers, &bundle, file) }
        .map_err(Failure::Unreadable)?;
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
    let wish = setting(process, b"PYEMBED_GLIBC");
    let Chosen { loader, preloads } = glibc::choose(&bundle, (file, bundle_offset), &elf, wish)?;
    file.close();
    let with_holes = setting(process, b"PYEMBED_LOADER") != b"copy"
        && elf.value(DT_DEBUG).is_some()
        && preloads::can_take_hook(&bundle, preloads)?;
    let preloads = || bundle.settings().preloads.iter().chain(preloads.iter());
    let (segments, dynamic) = new_headers(&bundle, preloads, with_holes, &elf, python.bias, space)?;
    if let Some(entry) = dynamic.iter_mut().rfind(|entry| entry.tag == DT_DEBUG) {
        hook::prepare(own_headers, entry);
    }
    if entry.raw().is_none() {
        // SAFETY: these bytes are the view of the copy, and nothing that borrows them is used
        // again.
        unsafe { system::release(python_bytes) };
    }

    for [key, value] in process.auxiliary_vector() {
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

fn open_own_file() -> Result<File, Failure> {
    File::open(c"/proc/self/exe").map_err(|errno| match errno {
        Errno::NOT_FOUND => Failure::NoProc,
        _ => Failure::Unreadable(errno),
    })
}

/// The value of a variable. It is empty if that is not set, or may not be trusted.
fn setting(process: Process, name: &[u8]) -> &'static [u8] {
    match process.variable(name) {
        Some(value) if process.auxiliary(AT_SECURE) == 0 => value.to_bytes(),
        _ => b"",
    }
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
    with_holes: bool,
    python: &Elf,
    bias: u64,
    space: &'static mut [u8],
) -> Result<(&'static [Segment], &'static mut [Dynamic]), Failure> {
    let count = preloads().count();
    let (hooks, memory) =
        surroundings::divide(space, Tables::size(python, count)).ok_or(DAMAGED_INTERPRETER)?;
    let mut tables = Tables::within(memory, python, bias, count).ok_or(DAMAGED_INTERPRETER)?;
    preloads::add(bundle, preloads(), with_holes, &mut tables)?;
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

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    DAMAGED_INTERPRETER.report()
}

/// The precompiled `core` refers to this, though nothing here unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}
