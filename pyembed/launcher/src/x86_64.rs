//! All that the launcher knows about the CPU.

use core::arch::{asm, global_asm};

pub const WRITE: usize = 1;
pub const CLOSE: usize = 3;
pub const LSEEK: usize = 8;
pub const MMAP: usize = 9;
pub const MPROTECT: usize = 10;
pub const MUNMAP: usize = 11;
pub const PREAD: usize = 17;
pub const PWRITE: usize = 18;
pub const MINCORE: usize = 27;
pub const MADVISE: usize = 28;
pub const FCNTL: usize = 72;
pub const FTRUNCATE: usize = 77;
pub const EXIT: usize = 231;
pub const OPENAT: usize = 257;
pub const READLINKAT: usize = 267;
pub const MEMFD_CREATE: usize = 319;
pub const PRLIMIT: usize = 302;

// The program's own relocations, all of them relative, are applied before any Rust code reads a
// pointer.
global_asm!(
    ".globl _start",
    "_start:",
    "lea rsi, [rip + __ehdr_start]",
    // Less the address in the first program header, that is the bias.
    "mov r8, rsi",
    "sub r8, [rsi + 64 + 16]",
    "lea rcx, [rip + relocations_start]",
    "lea rdx, [rip + relocations_end]",
    "2: cmp rcx, rdx",
    "jae 3f",
    "mov rdi, [rcx]",
    "mov rax, [rcx + 16]",
    "add rax, r8",
    "mov [r8 + rdi], rax",
    "add rcx, 24",
    "jmp 2b",
    "3: mov rdi, rsp",
    "call launcher_main",
);

// A debugger sets breakpoints on the two functions. The descriptor starts with its version.
global_asm!(
    ".globl _dl_debug_state, __jit_debug_register_code, __jit_debug_descriptor",
    ".type _dl_debug_state, @function",
    "_dl_debug_state: ret",
    ".type __jit_debug_register_code, @function",
    "__jit_debug_register_code: ret",
    ".pushsection .data",
    ".balign 8",
    ".type __jit_debug_descriptor, @object",
    "__jit_debug_descriptor: .quad 1, 0, 0",
    ".popsection",
);

// What compiled code expects of a C library. The allocator is referred to by zstd but never called.
global_asm!(
    ".globl memcpy, memmove, memset, memcmp, bcmp, strlen, malloc, calloc, free",
    "memmove: mov rax, rdi",
    "sub rax, rsi",
    "cmp rax, rdx",
    "jae memcpy",
    "mov rax, rdi",
    "2: mov cl, [rsi + rdx - 1]",
    "mov [rdi + rdx - 1], cl",
    "dec rdx",
    "jnz 2b",
    "ret",
    "memcpy: mov rax, rdi",
    "mov rcx, rdx",
    "rep movsb",
    "ret",
    "memset: mov r8, rdi",
    "mov eax, esi",
    "mov rcx, rdx",
    "rep stosb",
    "mov rax, r8",
    "ret",
    "bcmp: memcmp: xor eax, eax",
    "xor ecx, ecx",
    "3: cmp rcx, rdx",
    "je 4f",
    "movzx eax, byte ptr [rdi + rcx]",
    "movzx r8d, byte ptr [rsi + rcx]",
    "inc rcx",
    "sub eax, r8d",
    "jz 3b",
    "4: ret",
    "strlen: mov rax, -1",
    "5: inc rax",
    "cmp byte ptr [rdi + rax], 0",
    "jne 5b",
    "ret",
    "malloc: calloc: free: xor eax, eax",
    "ret",
);

/// # Safety
/// The arguments must be valid for the system call.
pub unsafe fn syscall(number: usize, arguments: [usize; 6]) -> isize {
    let [rdi, rsi, rdx, r10, r8, r9] = arguments;
    let result;
    // SAFETY: this is the kernel's calling convention, and the caller vouches for the arguments.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") rdi, in("rsi") rsi, in("rdx") rdx, in("r10") r10, in("r8") r8, in("r9") r9,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// # Safety
/// `entry` must be a program's entry point, and `stack` the stack as the kernel set it up.
pub unsafe fn enter(entry: usize, stack: *mut usize) -> ! {
    // SAFETY: a program starts with that stack, and with no exit handler in rdx.
    unsafe {
        asm!(
            "mov rsp, rsi", "xor ebp, ebp", "jmp rax",
            in("rax") entry, in("rsi") stack, in("rdx") 0,
            options(noreturn),
        )
    }
}
