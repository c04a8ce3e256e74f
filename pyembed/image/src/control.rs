//! The block of memory that the launcher shares with the runtime of a recorded process. It is part
//! of the image, so it also carries what a resumed process must be told.

use core::cell::Cell;
use core::ffi::c_char;
use core::sync::atomic::{AtomicU8, AtomicUsize};

/// The key in a recorded process's auxiliary vector whose value is the address of its [`Control`].
pub const AT_CONTROL: usize = 0x7079_696d;

/// How far the process has come.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Phase {
    /// Only `ld.so`, libc and CPython have run, and what they read is known.
    Starting,
    Importing,
    Resumed,
}

/// A kind of call whose result differs between starts. It ends the image, unless the runtime
/// allows it because it knows how to make up for it.
#[derive(Clone, Copy)]
pub enum Allowance {
    Clock,
    /// A reading of the clock from which only the year is kept, counted as 365¼ days.
    Year,
    Random,
    /// The id of the process, which is that of its main thread.
    OwnId,
    /// Threads that stop at a `fork`, and start again when they are needed.
    Thread,
    Directory,
    /// A `dup` of a standard stream, which is closed again unused.
    StreamCopy,
    /// An `fstat` of a standard stream, from which only a regular file's length is kept.
    StreamLength,
    /// A look at what `/proc` says of this process.
    OwnProc,
}

pub const ALLOWANCES: usize = Allowance::OwnProc as usize + 1;

/// An input that the runtime reads without a system call.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Input {
    /// The path that was executed, and the name that it was given.
    Program,
    /// Whether a standard stream can seek, and where it stands.
    Stream(u8),
}

/// Bytes that are lent for the length of a call.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Loan {
    start: *const u8,
    length: usize,
}

impl Loan {
    pub fn of(bytes: &[u8]) -> Self {
        Self {
            start: bytes.as_ptr(),
            length: bytes.len(),
        }
    }

    /// # Safety
    /// What was lent must still be there.
    pub unsafe fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: these came from a slice, for which the caller vouches.
        unsafe { core::slice::from_raw_parts(self.start, self.length) }
    }
}

/// The recorder's functions. They are gone once the process has been resumed.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Services {
    /// Gives a variable's value or null, and makes it an input. The value stays for good.
    pub variable: unsafe extern "C" fn(name: Loan) -> *const c_char,
    /// The same for the first argument.
    pub first_argument: unsafe extern "C" fn() -> *const c_char,
    pub declare: unsafe extern "C" fn(Input),
    /// Names the module whose code runs from now on.
    pub enter: unsafe extern "C" fn(module: Loan),
    /// Offers a place to cut. Says whether this is the one.
    pub offer: unsafe extern "C" fn(modules: usize) -> bool,
    /// Ends the recording before something that no image can stand for.
    pub stop: unsafe extern "C" fn(cause: Loan) -> !,
    /// Saves the process. It returns in each process that resumes the image.
    pub save: unsafe extern "C" fn(),
}

/// The runtime's functions.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Callbacks {
    /// Whether the process whose first stack this is may go on from the image. Only the memory and
    /// the thread pointer have been restored, and the launcher can take both back.
    pub accept: unsafe extern "C" fn(stack: *const usize) -> bool,
    /// Says which line is running, to a recording that is about to end.
    pub locate: unsafe extern "C" fn() -> Loan,
}

/// Only the main thread changes it.
#[repr(C)]
pub struct Control {
    /// The kernel's functions behind those of the stand-in vDSO, or zeros. These must come first.
    pub clocks: [AtomicUsize; 5],
    /// While this is 1, the kernel hands the main thread's system calls to the recorder.
    pub is_traced: AtomicU8,
    pub phase: Cell<Phase>,
    /// Whether the runtime may do at the cut what could fail there, such as collecting garbage.
    pub may_tidy: bool,
    /// How many more calls of each [`Allowance`] may be made.
    pub allowed: Cell<[u32; ALLOWANCES]>,
    /// The addresses of the runtime, which renews what it learns of the process's id.
    pub runtime: Cell<[usize; 2]>,
    /// An entry for `environ` that `getenv` passes over, and that stops whatever reads it whole.
    pub trap: *const c_char,
    pub services: Services,
    pub callbacks: Cell<Option<Callbacks>>,
    /// Signals are blocked while the runtime repairs a resumed process. This is the mask for after.
    pub signal_mask: Cell<u64>,
}
