//! All that the file system and the loader know about the CPU.

use std::arch::asm;
use std::ffi::{CStr, c_long};

/// The version to ask for where glibc has several: before 2.36, `dlsym(RTLD_NEXT)` gives the
/// oldest.
pub fn current_version(function: &CStr) -> Option<&'static CStr> {
    match function.to_bytes() {
        b"glob" | b"glob64" => Some(c"GLIBC_2.27"),
        _ => None,
    }
}

/// Calls the kernel without touching `errno`.
///
/// # Safety
/// The arguments must be valid for the system call.
pub unsafe fn syscall(number: c_long, arguments: [usize; 6]) -> isize {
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

/// The code `ldr x16, 8; br x16` and the target, to put at the start of a function. It has no
/// landing pad, so its page must not be guarded.
pub fn jump_to(target: usize) -> [u8; 16] {
    (0xd61f_0200_5800_0050 | (target as u128) << 64).to_le_bytes()
}

/// A call that a `trampoline!` has caught.
#[repr(C)]
pub struct Call {
    frame: usize,
    pub return_address: usize,
    pub arguments: [usize; 8],
}

impl Call {
    /// Any integer argument, also one of those that are passed on the stack.
    ///
    /// # Safety
    /// The caller must have passed that many.
    pub unsafe fn argument(&self, index: usize) -> usize {
        match self.arguments.get(index) {
            Some(&argument) => argument,
            // SAFETY: the rest follow the saved registers.
            None => unsafe {
                let rest = std::ptr::from_ref(self).add(1).cast::<usize>();
                rest.add(index - self.arguments.len()).read_volatile()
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
/// no frame. The jump goes through x16, which the landing pad of a guarded function accepts.
macro_rules! trampoline {
    ($name:ident => $choose:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "bti c",
                "stp x29, x30, [sp, -80]!",
                ".cfi_def_cfa_offset 80", ".cfi_offset x29, -80", ".cfi_offset x30, -72",
                "mov x29, sp",
                "stp x0, x1, [sp, 16]", "stp x2, x3, [sp, 32]",
                "stp x4, x5, [sp, 48]", "stp x6, x7, [sp, 64]",
                "mov x0, sp",
                "bl {choose}",
                "mov x16, x0",
                "ldp x0, x1, [sp, 16]", "ldp x2, x3, [sp, 32]",
                "ldp x4, x5, [sp, 48]", "ldp x6, x7, [sp, 64]",
                "ldp x29, x30, [sp], 80",
                ".cfi_def_cfa_offset 0", ".cfi_restore x29", ".cfi_restore x30",
                "br x16",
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
                concat!(".type ", stringify!($name), ", %gnu_indirect_function"),
                "bti c",
                "b {resolver}",
                resolver = sym $resolver,
            )
        }
    };
}
