//! All that the file system and the loader know about the CPU.

use std::arch::asm;
use std::ffi::{CStr, c_long};

/// The version to ask for where glibc has several: before 2.36, `dlsym(RTLD_NEXT)` gives the
/// oldest.
pub fn current_version(function: &CStr) -> Option<&'static CStr> {
    match function.to_bytes() {
        b"realpath" => Some(c"GLIBC_2.3"),
        b"posix_spawn" | b"posix_spawnp" => Some(c"GLIBC_2.15"),
        b"glob" | b"glob64" => Some(c"GLIBC_2.27"),
        _ => None,
    }
}

/// Calls the kernel without touching `errno`.
///
/// # Safety
/// The arguments must be valid for the system call.
pub unsafe fn syscall(number: c_long, arguments: [usize; 6]) -> isize {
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

/// The code `endbr64; mov rax, target; jmp rax`, to put at the start of a function.
pub fn jump_to(target: usize) -> [u8; 16] {
    (0xb848_fa1e_0ff3 | (target as u128) << 48 | 0xe0ff << 112).to_le_bytes()
}

/// A call that a `trampoline!` has caught.
#[repr(C)]
pub struct Call {
    pub arguments: [usize; 6],
    vector_count: usize,
    pub return_address: usize,
}

impl Call {
    /// Any integer argument, also one of those that are passed on the stack.
    ///
    /// # Safety
    /// The caller must have passed that many.
    pub unsafe fn argument(&self, index: usize) -> usize {
        match self.arguments.get(index) {
            Some(&argument) => argument,
            // SAFETY: the rest follow the return address.
            None => unsafe {
                std::ptr::from_ref(self)
                    .add(1)
                    .cast::<usize>()
                    .add(index - 6)
                    .read_volatile()
            },
        }
    }

    /// Makes the call return `value`: gives the function that the trampoline should jump to.
    pub fn answer(&mut self, value: usize) -> usize {
        extern "C" fn first_argument(value: usize) -> usize {
            value
        }
        self.arguments[0] = value;
        first_argument as *const () as usize
    }
}

/// Defines a libc function that asks `$choose(&mut Call)` for an address and jumps there, leaving
/// no frame.
macro_rules! trampoline {
    ($name:ident => $choose:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 56",
                ".cfi_adjust_cfa_offset 56",
                "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
                "mov [rsp + 48], rax",
                "mov rdi, rsp",
                "call {choose}",
                "mov r11, rax",
                "mov rdi, [rsp]", "mov rsi, [rsp + 8]", "mov rdx, [rsp + 16]",
                "mov rcx, [rsp + 24]", "mov r8, [rsp + 32]", "mov r9, [rsp + 40]",
                "mov rax, [rsp + 48]",
                "add rsp, 56",
                ".cfi_adjust_cfa_offset -56",
                "jmp r11",
                ".cfi_endproc",
                choose = sym $choose,
            )
        }
    };
}

/// Exports `$name` as an IFUNC symbol: `ld.so` calls `$resolver` whenever it binds the symbol.
macro_rules! indirect_function {
    ($name:ident => $resolver:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                concat!(".type ", stringify!($name), ", @gnu_indirect_function"),
                "jmp {resolver}",
                resolver = sym $resolver,
            )
        }
    };
}
