//! Finds the functions of libc that ours hide.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::{cpu, library};

/// The address of the definition of `$name` that ours hides, or zero.
macro_rules! hidden {
    ($name:ident) => {{
        #[used]
        #[unsafe(link_section = "pyembed_hidden")]
        static HIDDEN: $crate::hidden::Hidden =
            $crate::hidden::Hidden::new(concat!(stringify!($name), "\0"));
        HIDDEN.address()
    }};
}

pub struct Hidden {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Hidden {
    const UNKNOWN: usize = 1;

    pub const fn new(name_with_zero: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name_with_zero.as_bytes()) else {
            panic!("the name must end with a zero");
        };
        Self {
            name,
            address: AtomicUsize::new(Self::UNKNOWN),
        }
    }

    #[inline]
    pub fn address(&self) -> usize {
        match self.address.load(Relaxed) {
            Self::UNKNOWN => self.resolve(),
            address => address,
        }
    }

    #[cold]
    fn resolve(&self) -> usize {
        let address = next_symbol(self.name);
        self.address.store(address, Relaxed);
        address
    }
}

/// The address of the next definition of a function after this library's, or zero.
pub fn next_symbol(name: &CStr) -> usize {
    // A host's library exports none of ours, and may come after libc.
    let scope = if library::is_this() {
        libc::RTLD_DEFAULT
    } else {
        libc::RTLD_NEXT
    };
    if let Some(version) = cpu::current_version(name) {
        // SAFETY: both strings end with a zero.
        let address = unsafe { libc::dlvsym(scope, name.as_ptr(), version.as_ptr()) };
        if !address.is_null() {
            return address as usize;
        }
    }
    // SAFETY: the name ends with a zero.
    unsafe { libc::dlsym(scope, name.as_ptr()) as usize }
}

/// Looks every hidden function up now: `dlsym` is not safe in a signal handler or after `vfork`.
pub fn resolve_all() {
    unsafe extern "C" {
        static __start_pyembed_hidden: u8;
        static __stop_pyembed_hidden: u8;
    }
    let start = &raw const __start_pyembed_hidden;
    let length = &raw const __stop_pyembed_hidden as usize - start as usize;
    // SAFETY: the linker puts these symbols around the section, which holds only `Hidden` values.
    let all =
        unsafe { std::slice::from_raw_parts(start.cast::<Hidden>(), length / size_of::<Hidden>()) };
    for hidden in all {
        hidden.address();
    }
    // SAFETY: `dlerror` has no preconditions. It clears the error of a function that glibc lacks.
    unsafe { libc::dlerror() };
}
