//! The runtime's side of a start-up image: its dealings with the recorder, and what it must renew in
//! a process that resumes one.

pub mod clock;
pub(crate) mod variables;

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyembed_format::PAGE_SIZE;
use pyembed_format::elf::{Elf, PT_LOAD};
pub use pyembed_image::control::{ALLOWANCES, Allowance, Callbacks, Input, Loan};
use pyembed_image::control::{AT_CONTROL, Control, Phase};

use crate::system::Errno;
use crate::{cwd, mounted, place};

/// Before this, glibc answers `getpid` from memory, where the recorder cannot see it.
const OLDEST_GLIBC_MINOR: u32 = 25;

/// `None` unless this process is being recorded, or has been resumed.
fn control() -> Option<&'static Control> {
    const UNKNOWN: usize = 1;
    static ADDRESS: AtomicUsize = AtomicUsize::new(UNKNOWN);
    if ADDRESS.load(Relaxed) == UNKNOWN {
        // `getenv` comes here, and must leave `errno` alone.
        let errno = Errno(std::io::Error::last_os_error().raw_os_error().unwrap_or(0));
        // SAFETY: this only reads the auxiliary vector.
        ADDRESS.store(
            unsafe { libc::getauxval(AT_CONTROL as _) } as usize,
            Relaxed,
        );
        errno.set();
    }
    // SAFETY: the recorder gives the address of a block that stays for good.
    unsafe { (ADDRESS.load(Relaxed) as *const Control).as_ref() }
}

/// Proof that this process is being recorded. It must not be used after [`Self::save`].
#[derive(Clone, Copy)]
pub struct Recording(&'static Control);

impl Recording {
    pub fn find() -> Option<Self> {
        control()
            .filter(|control| control.phase.get() != Phase::Resumed)
            .map(Self)
    }

    /// Hides system calls from the recorder, for steps that [`renew`] takes again.
    pub fn pause(self) {
        self.0.is_traced.store(0, Relaxed);
    }

    fn unseen<T>(self, work: impl FnOnce() -> T) -> T {
        let before = self.0.is_traced.swap(0, Relaxed);
        let result = work();
        self.0.is_traced.store(before, Relaxed);
        result
    }

    pub fn proceed(self) {
        self.0.runtime.set(own_addresses());
        self.0.is_traced.store(1, Relaxed);
    }

    /// Ends the interpreter's start. From now on, the recorder takes nothing for granted.
    pub fn begin_imports(self, callbacks: Callbacks) {
        // SAFETY: this returns a static string.
        let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
        let minor = version
            .split('.')
            .nth(1)
            .and_then(|minor| minor.parse().ok());
        if minor < Some(OLDEST_GLIBC_MINOR) {
            self.stop("cannot be traced on a glibc before 2.25");
        }
        // The first long sort asks how much memory there is, which only the start may do.
        extern "C" fn equal(_: *const libc::c_void, _: *const libc::c_void) -> libc::c_int {
            0
        }
        let mut items = [0u64; 256];
        // SAFETY: the array has that many items of that size.
        unsafe { libc::qsort(items.as_mut_ptr().cast(), items.len(), 8, Some(equal)) };
        variables::set_trap(self.0.trap);
        self.0.callbacks.set(Some(callbacks));
        self.0.phase.set(Phase::Importing);
    }

    pub fn may_tidy(self) -> bool {
        self.0.may_tidy
    }

    /// Sets how many calls of each [`Allowance`] may be made. Returns how many were left.
    pub fn allow(self, counts: [u32; ALLOWANCES]) -> [u32; ALLOWANCES] {
        self.0.allowed.replace(counts)
    }

    pub fn first_argument(self) -> Option<&'static CStr> {
        // SAFETY: the recorder is there, and gives null or a string that stays for good.
        unsafe { Some(CStr::from_ptr((self.0.services.first_argument)().as_ref()?)) }
    }

    /// A variable as the process was given it. It becomes an input.
    pub fn given_variable(self, name: &[u8]) -> Option<&'static CStr> {
        // CPython asks for this as it starts, but has been told where it is.
        if self.0.phase.get() == Phase::Starting && name == b"PATH" {
            return None;
        }
        // SAFETY: the recorder is there, and gives null or a string that stays for good.
        unsafe {
            Some(CStr::from_ptr(
                (self.0.services.variable)(Loan::of(name)).as_ref()?,
            ))
        }
    }

    pub fn declare(self, input: Input) {
        // SAFETY: the recorder is there.
        unsafe { (self.0.services.declare)(input) }
    }

    /// Names the module whose code runs from now on.
    pub fn enter(self, module: &str) {
        // SAFETY: the recorder is there.
        unsafe { (self.0.services.enter)(Loan::of(module.as_bytes())) }
    }

    /// Offers a place to cut. Says whether this is the one.
    pub fn offer(self, modules: usize) -> bool {
        // SAFETY: the recorder is there.
        unsafe { (self.0.services.offer)(modules) }
    }

    /// Ends the process. The cause completes a sentence about the running module.
    pub fn stop(self, cause: &str) -> ! {
        // SAFETY: the recorder is there.
        unsafe { (self.0.services.stop)(Loan::of(cause.as_bytes())) }
    }

    /// Returns in each process that resumes the image, with signals blocked.
    pub fn save(self, has_allowed_threads: bool) -> Resumed {
        if !variables::has_trap(self.0.trap) {
            self.stop("replaces the whole environment");
        }
        self.pause();
        if has_allowed_threads {
            stop_thread_pools();
        }
        let changes = variables::changes(self);
        // SAFETY: the recorder is there, and this returns once in any process.
        unsafe { (self.0.services.save)() };
        Resumed {
            control: self.0,
            changes,
        }
    }
}

/// A library stops its pool before a `fork`, and starts it again when it is next needed.
fn stop_thread_pools() {
    // SAFETY: the child does nothing. If there is none, the recorder finds the threads still there.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(0),
            child => libc::waitpid(child, std::ptr::null_mut(), 0),
        };
    }
}

/// Where this library lies in memory.
fn own_addresses() -> [usize; 2] {
    unsafe extern "C" {
        static __ehdr_start: [u8; PAGE_SIZE as usize];
    }
    // SAFETY: the linker puts this symbol at the headers, whose page is mapped.
    let headers = unsafe { &__ehdr_start };
    let segments = Elf::headers(headers).map_or(&[][..], |(_, segments)| segments);
    let last = segments.iter().rfind(|segment| segment.kind == PT_LOAD);
    let start = headers.as_ptr() as usize;
    [
        start,
        start + last.map_or(0, |last| last.memory_end()) as usize,
    ]
}

/// Gives libc the arguments and variables of the process that is resuming. Returns the former.
///
/// # Safety
/// `stack` must be that process's first, and nothing else may be running.
pub unsafe fn adopt(stack: *const usize) -> Vec<&'static CStr> {
    unsafe extern "C" {
        static mut environ: *const *const c_char;
        static mut program_invocation_name: *const c_char;
        static mut program_invocation_short_name: *const c_char;
    }
    // SAFETY: the stack has the count, the arguments and the variables, and stays for good.
    unsafe {
        let list = stack.add(1).cast::<*const c_char>();
        environ = list.add(*stack + 1);
        let arguments: Vec<_> = crate::exec::Strings::new(list).collect();
        let name = arguments.first().copied().unwrap_or_default();
        let last_slash = name.to_bytes().iter().rposition(|&byte| byte == b'/');
        program_invocation_name = name.as_ptr();
        program_invocation_short_name = name.as_ptr().add(last_slash.map_or(0, |at| at + 1));
        arguments
    }
}

/// Takes again those steps of mounting that belong to one process. Returns whether they have ended
/// as in the recorded one.
pub fn renew() -> bool {
    let Some(mount) = mounted::current() else {
        return false;
    };
    cwd::take_ownership();
    place::forget_session();
    // A normal start says what is wrong.
    place::at_start(mount).is_ok_and(|root| root == mount.placed_root())
}

/// A process that has just been resumed.
pub struct Resumed {
    control: &'static Control,
    changes: Vec<variables::Change>,
}

impl Resumed {
    /// The variables that the process has been given, with the bundle's defaults.
    pub fn given_variables(&self) -> impl Iterator<Item = &'static CStr> + use<> {
        crate::exec::Strings::environment()
    }

    /// Repeats what the recorded process did to the environment.
    pub fn change_variables(&self) {
        self.changes.iter().for_each(variables::Change::repeat);
    }

    /// Lets signals through again.
    pub fn finish(self) {
        let mask = self.control.signal_mask.get();
        let arguments = [libc::SIG_SETMASK as usize, &raw const mask as usize, 0, 8];
        // SAFETY: the kernel reads one mask, and cannot fail.
        let _ = unsafe { crate::system::call(libc::SYS_rt_sigprocmask, arguments) };
    }
}

/// The ids by which libc and the kernel know this thread.
pub fn thread_ids() -> [usize; 2] {
    // SAFETY: this has no preconditions.
    let handle = unsafe { libc::pthread_self() };
    [handle as usize, crate::system::thread_id() as usize]
}
