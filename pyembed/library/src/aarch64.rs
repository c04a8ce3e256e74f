//! All that the library knows about the CPU.

use std::arch::naked_asm;
use std::ffi::{c_char, c_int, c_void};

use crate::host_functions::{Function, stop_unwinding};
use crate::{Bytes, child};

/// The program that loads this file when it is started.
#[used]
#[unsafe(link_section = ".interp")]
static LOADER: [u8; 27] = *b"/lib/ld-linux-aarch64.so.1\0";

/// `packager` makes this the library's entry point.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn pyembed_enter() -> ! {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_undefined x30",
        "bti c",
        "mov x29, #0",
        "mov x30, #0",
        "mov x1, x0",
        "mov x0, sp",
        "bl {enter}",
        ".cfi_endproc",
        enter = sym child::enter,
    )
}

/// Calls `function` with the other arguments, from a frame that no exception can pass.
///
/// # Safety
/// They must be what it expects.
#[unsafe(naked)]
pub unsafe extern "C" fn call_host(
    context: *mut c_void,
    data: *const c_char,
    length: usize,
    reply: *mut Bytes,
    function: Function,
) -> c_int {
    naked_asm!(
        ".cfi_startproc",
        // The number says that the address is stored in four bytes, relative to their place.
        ".cfi_personality 0x1b, {stop}",
        "bti c",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        "blr x4",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        stop = sym stop_unwinding,
    )
}
