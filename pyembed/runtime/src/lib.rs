//! The first library that a bundled `python` executable loads. It replaces that executable's `main`
//! with ours.
//!
//! This is a crate of its own because it would do the same to a Rust program that embeds Python.

mod memory;

use std::ffi::{CStr, c_char, c_int, c_void};

use pyembed_format::elf::{PT_BUNDLE, PT_PHDR, Segment};
use pyembed_vfs::image::Recording;
// `packager build --library` makes this same file into a library with that C interface.
use pyembed_library as _;

type Main = unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;
type Opaque = *const c_void;
type StartMain = unsafe extern "C" fn(Main, c_int, Opaque, Opaque, Opaque, Opaque, Opaque) -> c_int;

/// # Safety
/// Only the start-up code of an executable may call this.
#[unsafe(no_mangle)]
unsafe extern "C" fn __libc_start_main(
    _: Main,
    count: c_int,
    arguments: Opaque,
    init: Opaque,
    fini: Opaque,
    loader_fini: Opaque,
    stack: Opaque,
) -> c_int {
    // SAFETY: every glibc has this function, with this signature.
    unsafe {
        let start =
            std::mem::transmute::<usize, StartMain>(pyembed_vfs::next_symbol(c"__libc_start_main"));
        start(main, count, arguments, init, fini, loader_fini, stack)
    }
}

unsafe extern "C" fn main(
    count: c_int,
    arguments: *const *const c_char,
    _: *const *const c_char,
) -> c_int {
    std::panic::set_hook(Box::new(memory::report_panic));
    // In a process that is being recorded, reading any but the first would end the recording.
    let count = if Recording::find().is_some() {
        1
    } else {
        count
    };
    let mut strings = Vec::new();
    for position in 0..count as usize {
        // SAFETY: the process has that many arguments, each a C string that stays for good.
        strings.push(unsafe { CStr::from_ptr(*arguments.add(position)) });
    }
    // Empty bytes are reported as not being a bundle.
    let bundle = bundle().unwrap_or_default();
    // SAFETY: nothing has run yet.
    unsafe { pyembed::run_launched(bundle, &strings) }
}

/// The launcher has left the bundle's place among the program headers.
fn bundle() -> Option<&'static [u8]> {
    // SAFETY: the auxiliary vector gives the place and the number of the program headers.
    let segments = unsafe {
        let table = libc::getauxval(libc::AT_PHDR) as *const Segment;
        std::slice::from_raw_parts(table, libc::getauxval(libc::AT_PHNUM) as usize)
    };
    let find = |kind: u32| segments.iter().find(|segment| segment.kind == kind);
    let bias = (segments.as_ptr() as u64).wrapping_sub(find(PT_PHDR)?.address.get());
    let bundle = find(PT_BUNDLE)?;
    let start = bias.wrapping_add(bundle.address.get()) as *const u8;
    // SAFETY: that header describes a range that stays mapped.
    Some(unsafe { std::slice::from_raw_parts(start, bundle.memory_size.get() as usize) })
}
