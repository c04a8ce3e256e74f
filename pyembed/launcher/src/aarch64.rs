//! All that the launcher knows about the CPU.

use core::arch::{asm, global_asm};

pub const FCNTL: usize = 25;
pub const FTRUNCATE: usize = 46;
pub const OPENAT: usize = 56;
pub const CLOSE: usize = 57;
pub const LSEEK: usize = 62;
pub const WRITE: usize = 64;
pub const PREAD: usize = 67;
pub const PWRITE: usize = 68;
pub const READLINKAT: usize = 78;
pub const EXIT: usize = 94;
pub const MUNMAP: usize = 215;
pub const MMAP: usize = 222;
pub const MPROTECT: usize = 226;
pub const MINCORE: usize = 232;
pub const MADVISE: usize = 233;
pub const PRLIMIT: usize = 261;
pub const MEMFD_CREATE: usize = 279;

// The program's own relocations, all of them relative, are applied before any Rust code reads a
// pointer.
global_asm!(
    ".globl _start",
    "_start:",
    "adrp x1, __ehdr_start",
    "add x1, x1, :lo12:__ehdr_start",
    // Less the address in the first program header, that is the bias.
    "ldr x6, [x1, 64 + 16]",
    "sub x6, x1, x6",
    "adrp x2, relocations_start",
    "add x2, x2, :lo12:relocations_start",
    "adrp x3, relocations_end",
    "add x3, x3, :lo12:relocations_end",
    "2: cmp x2, x3",
    "b.hs 3f",
    "ldr x4, [x2]",
    "ldr x5, [x2, 16]",
    "add x5, x5, x6",
    "str x5, [x6, x4]",
    "add x2, x2, 24",
    "b 2b",
    "3: mov x0, sp",
    "bl launcher_main",
);

// A debugger sets breakpoints on the two functions. The descriptor starts with its version.
global_asm!(
    ".globl _dl_debug_state, __jit_debug_register_code, __jit_debug_descriptor",
    ".type _dl_debug_state, %function",
    "_dl_debug_state: ret",
    ".type __jit_debug_register_code, %function",
    "__jit_debug_register_code: ret",
    ".pushsection .data",
    ".balign 8",
    ".type __jit_debug_descriptor, %object",
    "__jit_debug_descriptor: .quad 1, 0, 0",
    ".popsection",
);

// What compiled code expects of a C library. The allocator is referred to by zstd but never called.
global_asm!(
    ".globl memcpy, memmove, memset, memcmp, bcmp, strlen, malloc, calloc, free",
    "memmove: sub x3, x0, x1",
    "cmp x3, x2",
    "b.hs memcpy",
    "2: subs x2, x2, 1",
    "ldrb w3, [x1, x2]",
    "strb w3, [x0, x2]",
    "b.ne 2b",
    "ret",
    "memcpy: mov x3, x0",
    "3: cmp x2, 16",
    "b.lo 4f",
    "ldp x4, x5, [x1], 16",
    "stp x4, x5, [x3], 16",
    "sub x2, x2, 16",
    "b 3b",
    "4: cbz x2, 5f",
    "ldrb w4, [x1], 1",
    "strb w4, [x3], 1",
    "sub x2, x2, 1",
    "b 4b",
    "5: ret",
    "memset: cbz x2, 6f",
    "sub x2, x2, 1",
    "strb w1, [x0, x2]",
    "b memset",
    "6: ret",
    "bcmp: memcmp: mov x3, x0",
    "mov w0, 0",
    "7: cbz x2, 8f",
    "ldrb w4, [x3], 1",
    "ldrb w5, [x1], 1",
    "sub x2, x2, 1",
    "subs w0, w4, w5",
    "b.eq 7b",
    "8: ret",
    "strlen: mov x1, x0",
    "mov x0, -1",
    "9: add x0, x0, 1",
    "ldrb w2, [x1, x0]",
    "cbnz w2, 9b",
    "ret",
    "malloc: calloc: free: mov x0, 0",
    "ret",
);

/// # Safety
/// The arguments must be valid for the system call.
pub unsafe fn syscall(number: usize, arguments: [usize; 6]) -> isize {
    let [x0, x1, x2, x3, x4, x5] = arguments;
    let result;
    // SAFETY: this is the kernel's calling convention, and the caller vouches for the arguments.
    unsafe {
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") x0 => result,
            in("x1") x1, in("x2") x2, in("x3") x3, in("x4") x4, in("x5") x5,
            options(nostack),
        );
    }
    result
}

/// # Safety
/// `entry` must be a program's entry point, and `stack` the stack as the kernel set it up.
pub unsafe fn enter(entry: usize, stack: *mut usize) -> ! {
    // SAFETY: a program starts with that stack, and with no exit handler in x0. Guarded code takes
    // `ret` anywhere, whereas `br` needs a landing pad, which only some `ld.so`s start with.
    unsafe {
        asm!(
            "mov sp, x1", "mov x29, 0", "mov x30, 0", "ret x16",
            in("x16") entry, in("x1") stack, in("x0") 0usize,
            options(noreturn),
        )
    }
}
