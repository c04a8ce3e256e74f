//! The first library that a bundled `python` executable loads. It replaces that executable's `main` with ours.
//!
//! This is a crate of its own because it would do the same to a Rust program that embeds Python.

mod memory;

use std::ffi::{CStr, c_char, c_int, c_void};

use pyembed_format::elf::{PT_BUNDLE, PT_PHDR, Segment};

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
    // SAFETY: these are the process's arguments, and nothing has run yet.
    unsafe {
        let arguments: Vec<_> = (0..count as usize)
            .map(|index| CStr::from_ptr(*arguments.add(index)))
            .collect();
        pyembed::run_launched(bundle().unwrap_or_default(), &arguments)
    }
}

/// The launcher has left the bundle's place among the program headers.
fn bundle() -> Option<&'static [u8]> {
    // SAFETY: the auxiliary vector describes the program headers, and those a range that stays mapped.
    unsafe {
        let table = libc::getauxval(libc::AT_PHDR);
        let segments = std::slice::from_raw_parts(
            table as *const Segment,
            libc::getauxval(libc::AT_PHNUM) as usize,
        );
        let find = |kind: u32| segments.iter().find(|segment| segment.kind == kind);
        let (bias, bundle) = (
            table.wrapping_sub(find(PT_PHDR)?.address.get()),
            find(PT_BUNDLE)?,
        );
        Some(std::slice::from_raw_parts(
            bias.wrapping_add(bundle.address.get()) as *const u8,
            bundle.memory_size.get() as usize,
        ))
    }
}
