//! All that the library knows about the CPU.

use std::arch::naked_asm;
use std::ffi::{c_char, c_int, c_void};

use crate::host_functions::{Function, stop_unwinding};
use crate::{Bytes, child};

/// The program that loads this file when it is started.
#[used]
#[unsafe(link_section = ".interp")]
static LOADER: [u8; 28] = *b"/lib64/ld-linux-x86-64.so.2\0";

/// `packager` makes this the library's entry point.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn pyembed_enter() -> ! {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_undefined rip",
        "xor ebp, ebp",
        "mov rdi, rsp",
        "mov rsi, rdx",
        "and rsp, -16",
        "call {enter}",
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
        "sub rsp, 8",
        ".cfi_adjust_cfa_offset 8",
        "call r8",
        "add rsp, 8",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        stop = sym stop_unwinding,
    )
}
