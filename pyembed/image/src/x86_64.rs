//! All that images know about the CPU.

use core::arch::x86_64::{__cpuid_count, _xgetbv};
use core::arch::{asm, global_asm, naked_asm};
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const PAGE: usize = 4096;
/// The kernel puts nothing here of its own accord, with up to 32 bits of randomisation.
pub const EMPTY_ADDRESSES: Range<usize> = 0x4000_0000_0000..0x5000_0000_0000;
/// `arch_prctl`'s request to set the thread pointer.
pub const SET_THREAD_POINTER: usize = 0x1002;
/// Its request for the state of shadow stacks, which some builds of glibc make and no kernel knows.
pub const OLD_SHADOW_STACK_STATUS: usize = 0x3001;
/// Where glibc keeps the stack protector's value, from the thread pointer.
pub const CANARY_OFFSET: usize = 0x28;
/// The functions of the stand-in vDSO, in the order of `Control::clocks`.
pub const VDSO_FUNCTIONS: [&[u8]; 5] = [
    b"__vdso_clock_gettime",
    b"__vdso_gettimeofday",
    b"__vdso_time",
    b"__vdso_getcpu",
    b"__vdso_clock_getres",
];

// A stand-in for the kernel's vDSO, as a whole ELF file of one page. glibc keeps pointers to its
// functions, which so stay valid on any kernel. Each jumps through a table at the start of the next
// page. While that is empty they make system calls, so the recorder sees each reading of a clock.
// `__vdso_getrandom` is left out, since its state would be saved with the image.
global_asm!(
    r#"
    .macro vdso_each do
      \do clock_gettime, 0, 228
      \do gettimeofday, 1, 96
      \do time, 2, 201
      \do getcpu, 3, 309
      \do clock_getres, 4, 229
    .endm
    .macro vdso_symbol name, slot, call
      .long .Lname_\name - .Lstrings
      .byte 0x12, 0
      .short 1
      .quad .Lcode_\name - .Lvdso, 0
    .endm
    .macro vdso_name name, slot, call
      .Lname_\name: .asciz "__vdso_\name"
    .endm
    .macro vdso_code name, slot, call
      .Lcode_\name: mov rax, [rip + .Lvdso + 4096 + 8 * \slot]
      test rax, rax
      jz 2f
      jmp rax
      2: mov eax, \call
      syscall
      ret
    .endm

    .pushsection .text.pyembed_vdso, "ax"
    .balign 4096
    .globl pyembed_vdso
    .hidden pyembed_vdso
    pyembed_vdso:
    .Lvdso: .byte 0x7f, 69, 76, 70, 2, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0
      .short 3, 62
      .long 1
      .quad 0, 64, 0
      .long 0
      .short 64, 56, 2, 64, 0, 0
      /* PT_LOAD and PT_DYNAMIC */
      .long 1, 5
      .quad 0, 0, 0, 4096, 4096, 4096
      .long 2, 4
      .quad .Ldynamic - .Lvdso, .Ldynamic - .Lvdso, .Ldynamic - .Lvdso, 112, 112, 8
    /* DT_SONAME, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ and DT_SYMENT */
    .Ldynamic: .quad 14, 1, 4, .Lhash - .Lvdso, 5, .Lstrings - .Lvdso, 6, .Lsymbols - .Lvdso
      .quad 10, .Lstrings_end - .Lstrings, 11, 24, 0, 0
    .Lsymbols: .quad 0, 0, 0
      vdso_each vdso_symbol
    /* One bucket, whose chain has every symbol. */
    .Lhash: .long 1, 6, 1, 0, 2, 3, 4, 5, 0
    .Lstrings: .byte 0
      .asciz "linux-vdso.so.1"
      vdso_each vdso_name
    .Lstrings_end:
      vdso_each vdso_code
    .popsection
    "#
);

/// The address of the stand-in vDSO in the launcher's code.
pub fn vdso() -> usize {
    unsafe extern "C" {
        static pyembed_vdso: u8;
    }
    &raw const pyembed_vdso as usize
}

/// The words by which libraries choose their code.
pub fn features() -> [u32; 9] {
    const HAS_XGETBV: u32 = 1 << 27;
    // SAFETY: every x86-64 CPU has `cpuid`, which says whether it has `xgetbv`.
    unsafe {
        let (basic, extended) = (__cpuid_count(1, 0), __cpuid_count(7, 0));
        let state = match basic.ecx & HAS_XGETBV {
            0 => 0,
            _ => _xgetbv(0),
        };
        [
            basic.eax,
            basic.ecx,
            basic.edx,
            extended.eax,
            extended.ebx,
            extended.ecx,
            extended.edx,
            state as u32,
            (state >> 32) as u32,
        ]
    }
}

/// # Safety
/// The arguments must be valid for the system call.
pub unsafe fn syscall(number: u32, [rdi, rsi, rdx, r10, r8, r9]: [usize; 6]) -> isize {
    let result;
    // SAFETY: this is the kernel's calling convention, and the caller vouches for the arguments.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number as usize => result,
            in("rdi") rdi, in("rsi") rsi, in("rdx") rdx, in("r10") r10, in("r8") r8, in("r9") r9,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// The start of the `ucontext` that a signal handler is given.
#[repr(C)]
pub struct Interrupted {
    header: [usize; 5],
    r8: usize,
    r9: usize,
    r10: usize,
    r11_to_r15: [usize; 5],
    rdi: usize,
    rsi: usize,
    rbp_and_rbx: [usize; 2],
    rdx: usize,
    rax: usize,
    rcx_and_rsp: [usize; 2],
    rip: usize,
}

/// Where [`untraced_call`] goes on.
static AFTER_UNTRACED_CALL: AtomicUsize = AtomicUsize::new(0);

impl Interrupted {
    pub fn number(&self) -> u32 {
        self.rax as u32
    }

    pub fn arguments(&self) -> [usize; 6] {
        [self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9]
    }

    /// The address of the code that made the call.
    pub fn caller(&self) -> usize {
        self.rip
    }

    pub fn set_result(&mut self, result: isize) {
        self.rax = result as usize;
    }

    /// Has the call made after the handler has returned, as a new thread must not start inside it.
    pub fn call_on_return(&mut self) {
        AFTER_UNTRACED_CALL.store(self.rip, Relaxed);
        self.rip = untraced_call as *const () as usize;
    }
}

/// The kernel lets the calls of the launcher's own code pass.
#[unsafe(naked)]
unsafe extern "C" fn untraced_call() {
    naked_asm!("syscall", "jmp [rip + {}]", sym AFTER_UNTRACED_CALL)
}

/// # Safety
/// Only a signal handler may return here.
#[unsafe(naked)]
pub unsafe extern "C" fn signal_return() {
    naked_asm!("mov eax, 15", "syscall")
}

/// Pushes what a function must preserve, and calls `save` with the stack pointer. To its caller,
/// this returns when [`resume`] is given that pointer.
///
/// # Safety
/// None is needed to call it. Resuming needs the memory as `save` found it.
#[unsafe(naked)]
pub unsafe extern "C" fn suspend(save: extern "C" fn(usize) -> !) {
    naked_asm!(
        "push rbx",
        "push rbp",
        "push r12",
        "push r13",
        "push r14",
        "push r15",
        "sub rsp, 8",
        "stmxcsr [rsp]",
        "fnstcw [rsp + 4]",
        "mov rax, rdi",
        "mov rdi, rsp",
        "call rax",
    )
}

/// The same as a function of no arguments. It leaves no frame of the launcher's on the stack, since
/// the launcher of the process that resumes it is at another address.
macro_rules! suspending {
    ($name:ident => $save:path) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                "lea rdi, [rip + {}]", "jmp {}", sym $save, sym $crate::cpu::suspend
            )
        }
    };
}
pub(crate) use suspending;

/// # Safety
/// All memory must be as it was when [`suspend`] gave this stack pointer.
#[unsafe(naked)]
pub unsafe extern "C" fn resume(stack: usize) -> ! {
    naked_asm!(
        "mov rsp, rdi",
        "ldmxcsr [rsp]",
        "fldcw [rsp + 4]",
        "add rsp, 8",
        "pop r15",
        "pop r14",
        "pop r13",
        "pop r12",
        "pop rbp",
        "pop rbx",
        "ret",
    )
}
