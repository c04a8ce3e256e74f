//! The start of every bundle. It does the kernel's job for the `python` executable inside the bundle:
//! maps it and the system's `ld.so`, and jumps there, having added the runtime to the libraries it needs.

#![no_std]
#![no_main]

mod copy;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod cpu;
mod failure;
mod image;
mod system;
mod tables;

use core::ffi::CStr;

use pyembed_format::elf::{Elf, PT_INTERP, PT_LOAD, Segment};
use pyembed_format::{Bundle, Entry, Error, PAGE_SIZE, raw_settings as settings};

use failure::Failure;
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

/// # Safety
/// `stack` must be the stack as the kernel set it up, and `base` the address of this program.
unsafe extern "C" fn start(stack: *mut usize, base: *const u8) -> ! {
    // SAFETY: the caller vouches for both, and the first page holds this program's headers.
    unsafe {
        let own_headers = core::slice::from_raw_parts(base, PAGE_SIZE as usize);
        match load(own_headers, auxiliary_vector(stack)) {
            Ok(entry) => cpu::enter(entry, stack),
            Err(failure) => failure.report(),
        }
    }
}

/// # Safety
/// `stack` must point at the argument count, which the arguments, the environment and this vector follow.
unsafe fn auxiliary_vector(stack: *mut usize) -> &'static mut [[usize; 2]] {
    // SAFETY: each of the three lists ends with a zero.
    unsafe {
        let mut cursor = stack.add(*stack + 2);
        while *cursor != 0 {
            cursor = cursor.add(1);
        }
        let pairs = cursor.add(1).cast::<[usize; 2]>();
        let count = (0..)
            .take_while(|&index| (*pairs.add(index))[0] != 0)
            .count();
        core::slice::from_raw_parts_mut(pairs, count)
    }
}

/// Returns the entry point of `ld.so`.
fn load(own_headers: &[u8], auxiliary: &mut [[usize; 2]]) -> Result<usize, Failure> {
    let file = File::open(c"/proc/self/exe").map_err(|errno| {
        if errno == Errno::NOT_FOUND {
            Failure::NoProc
        } else {
            Failure::Unreadable(errno)
        }
    })?;
    let (bytes, file_offset) = locate_bundle(own_headers, file)?;
    let bundle = Bundle::open(bytes)?;
    if bundle
        .startup()
        .last()
        .is_some_and(|byte| !system::is_cached(byte))
    {
        system::read_ahead(bundle.startup());
    }

    let entry = named_entry(
        &bundle,
        bundle
            .raw_settings()
            .get(settings::EXECUTABLE)
            .unwrap_or_default(),
    )?;
    let (python_bytes, python_file, python_offset) = match entry.raw() {
        Some(bytes) => (bytes, file, file_offset + entry.offset()),
        None => {
            file.close();
            let copy = copy::of(entry)?;
            (
                system::view(copy, entry.size() as usize).map_err(Failure::Map)?,
                copy,
                0,
            )
        }
    };
    let python = Elf::parse(python_bytes).map_err(|_| DAMAGED_INTERPRETER)?;
    let bias = image::map(python.header, python.segments, python_file, python_offset)
        .map_err(Failure::mapping)?;
    python_file.close();
    let (loader_bias, loader_entry) = map_dynamic_loader(&python)?;

    let preload_count = bundle.raw_settings().all(settings::PRELOAD).count();
    let memory = system::allocate(Tables::size(&python, preload_count)).map_err(Failure::Map)?;
    let mut tables =
        Tables::within(memory, &python, bias, preload_count).ok_or(DAMAGED_INTERPRETER)?;
    add_preloads(&bundle, &mut tables)?;
    let segments = tables.finish(bytes).ok_or(DAMAGED_INTERPRETER)?;
    for [key, value] in auxiliary {
        match *key {
            AT_PHDR => *value = segments.as_ptr() as usize,
            AT_PHNUM => *value = segments.len(),
            AT_BASE => *value = loader_bias as usize,
            AT_ENTRY => *value = bias.wrapping_add(python.header.entry.get()) as usize,
            _ => {}
        }
    }
    if entry.raw().is_none() {
        // SAFETY: these bytes are the view of the copy, and nothing that borrows them is used again.
        unsafe { system::release(python_bytes) };
    }
    Ok(loader_entry as usize)
}

/// The bundle is this program's last segment. Returns it and its offset in the file.
fn locate_bundle(own_headers: &[u8], file: File) -> Result<(&'static [u8], u64), Failure> {
    let (_, segments) = Elf::headers(own_headers).map_err(|_| Error::NotABundle)?;
    let segment: &Segment = segments
        .iter()
        .rfind(|segment| segment.kind == PT_LOAD)
        .ok_or(Error::NotABundle)?;
    let (offset, length) = (segment.offset.get(), segment.file_size.get());
    // The kernel maps a truncated file all the same, and touching what is missing would raise SIGBUS.
    if file.length().map_err(Failure::Unreadable)? < offset.saturating_add(length) {
        return Err(Error::Truncated.into());
    }
    let start = (own_headers.as_ptr() as u64 + segment.address.get()) as *const u8;
    // SAFETY: the kernel has mapped this segment for good, and the file backs all of it.
    Ok((
        unsafe { core::slice::from_raw_parts(start, length as usize) },
        offset,
    ))
}

fn named_entry<'a>(bundle: &'a Bundle<'a>, path: &[u8]) -> Result<Entry<'a>, Failure> {
    bundle
        .get(path)?
        .filter(|entry| entry.is_file())
        .ok_or(DAMAGED_INTERPRETER)
}

/// Returns the bias and the entry point of the `ld.so` that `python` asks for.
fn map_dynamic_loader(python: &Elf) -> Result<(u64, u64), Failure> {
    let path = python
        .segment(PT_INTERP)
        .and_then(|segment| python.bytes.get(segment.offset.get() as usize..));
    let path = path
        .and_then(|path| CStr::from_bytes_until_nul(path).ok())
        .ok_or(DAMAGED_INTERPRETER)?;
    let file = File::open(path).map_err(|_| Failure::NoGlibc)?;
    let mut start = [0; 2048];
    file.read_start(&mut start).map_err(|_| Failure::NoGlibc)?;
    let (header, segments) = Elf::headers(&start).map_err(|_| Failure::NoGlibc)?;
    let bias = image::map(header, segments, file, 0).map_err(Failure::Map)?;
    file.close();
    Ok((bias, bias.wrapping_add(header.entry.get())))
}

/// Copies the runtime, and the libraries that the interpreter needs beyond glibc, to in-memory files.
fn add_preloads(bundle: &Bundle, tables: &mut Tables) -> Result<(), Failure> {
    let mut last = None;
    for path in bundle.raw_settings().all(settings::PRELOAD) {
        let file = copy::of(named_entry(bundle, path)?)?;
        tables.add_preload(file).ok_or(DAMAGED_INTERPRETER)?;
        last = Some(file);
    }
    // Two things that `ld.so` would report in words that help nobody.
    let last = last.ok_or(DAMAGED_INTERPRETER)?;
    if system::limit(system::RLIMIT_NOFILE)[0] <= last.0 as u64 + 1 {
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
