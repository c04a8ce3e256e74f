//! The libc functions that this crate replaces. Each is a few lines that route a path and call libc or us.
//!
//! Arguments are declared with types such as [`CPath`] and `Option<&mut T>`, which state what the C caller
//! promises anyway, so that the bodies are safe code.

/// Defines each function under its names, with `$next` bound to the definition that it hides.
macro_rules! interpose {
    ($($($name:ident)|+ ($($signature:tt)*) -> $result:ty = |$next:ident| $body:expr;)*) => {
        $(interpose!(@each [$($name)+] ($($signature)*) -> $result, $next, $body);)*
    };
    (@each [$($name:ident)+] $signature:tt -> $result:ty, $next:ident, $body:expr) => {
        $(interpose!(@one $name $signature -> $result, $next, $body);)+
    };
    (@one $name:ident($($argument:ident: $type:ty),*) -> $result:ty, $next:ident, $body:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> $result {
            let $next = |$($argument: $type),*| -> $result {
                match hidden!($name) {
                    0 => $crate::interpose::fail($crate::Errno(libc::ENOSYS)),
                    // SAFETY: libc's function of this name has this signature.
                    address => unsafe { std::mem::transmute::<usize, extern "C" fn($($type),*) -> $result>(address)($($argument),*) },
                }
            };
            $body
        }
    };
}

/// The address of the definition of `$name` that ours hides, or zero.
macro_rules! hidden {
    ($name:ident) => {{
        #[used]
        #[unsafe(link_section = "pyembed_hidden")]
        static HIDDEN: $crate::interpose::Hidden =
            $crate::interpose::Hidden::new(concat!(stringify!($name), "\0"));
        HIDDEN.address()
    }};
}

mod directory;
pub mod dynamic;
mod modify;
mod open;
mod process;
mod raw;
mod search;
mod spawn_actions;
mod status;
mod variables;

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::cpu;
use crate::mount::Mount;
use crate::resolve::{Links, Lookup};
use crate::route::{Route, route};
use crate::system::{Errno, Result};
pub use variables::hide_variables;

const CWD: c_int = libc::AT_FDCWD;

/// A function of libc that one of ours hides.
struct Hidden {
    name: &'static str,
    address: AtomicUsize,
}

impl Hidden {
    const UNKNOWN: usize = 1;

    const fn new(name: &'static str) -> Self {
        Self {
            name,
            address: AtomicUsize::new(Self::UNKNOWN),
        }
    }

    #[inline]
    fn address(&self) -> usize {
        match self.address.load(Relaxed) {
            Self::UNKNOWN => self.resolve(),
            address => address,
        }
    }

    #[cold]
    fn resolve(&self) -> usize {
        let address =
            next_symbol(CStr::from_bytes_until_nul(self.name.as_bytes()).unwrap_or_default());
        self.address.store(address, Relaxed);
        address
    }
}

/// The address of the next definition of a function after this library's, or zero.
pub fn next_symbol(name: &CStr) -> usize {
    // SAFETY: both strings end with a zero.
    unsafe {
        let versioned = cpu::current_version(name)
            .map(|version| libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), version.as_ptr()));
        versioned
            .filter(|address| !address.is_null())
            .unwrap_or_else(|| libc::dlsym(libc::RTLD_NEXT, name.as_ptr())) as usize
    }
}

/// Looks every hidden function up now, since `dlsym` may not be called in a signal handler or after `vfork`.
pub fn resolve_all() {
    unsafe extern "C" {
        static __start_pyembed_hidden: u8;
        static __stop_pyembed_hidden: u8;
    }
    let (start, stop) = (
        &raw const __start_pyembed_hidden,
        &raw const __stop_pyembed_hidden,
    );
    // SAFETY: the linker puts these symbols around the section, which holds nothing but `Hidden` values.
    let all = unsafe {
        std::slice::from_raw_parts(
            start.cast::<Hidden>(),
            (stop as usize - start as usize) / size_of::<Hidden>(),
        )
    };
    all.iter().for_each(|hidden| _ = hidden.address());
    // A function that this glibc lacks leaves an error behind.
    dynamic::take_error();
}

/// A path argument: null or a C string.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct CPath(*const c_char);

impl CPath {
    fn get(&self) -> Option<&CStr> {
        // SAFETY: values come from C callers or from `of`, and are used only during the call that they belong to.
        unsafe { self.0.as_ref().map(|start| CStr::from_ptr(start)) }
    }

    fn of(path: &CStr) -> Self {
        Self(path.as_ptr())
    }
}

/// The value by which a C function says that it has failed.
trait Fallible {
    const FAILED: Self;
}

impl Fallible for c_int {
    const FAILED: Self = -1;
}

impl Fallible for i64 {
    const FAILED: Self = -1;
}

impl Fallible for isize {
    const FAILED: Self = -1;
}

impl Fallible for () {
    const FAILED: Self = ();
}

impl<T> Fallible for *mut T {
    const FAILED: Self = std::ptr::null_mut();
}

fn fail<T: Fallible>(errno: Errno) -> T {
    errno.set();
    T::FAILED
}

/// Calls `host` or `bundled`, whichever `path` means.
#[inline]
fn on_path<T: Fallible>(
    directory: c_int,
    path: CPath,
    links: Links,
    host: impl FnOnce(CPath) -> T,
    bundled: impl FnOnce(&'static Mount, Lookup<'static>) -> Result<T>,
) -> T {
    match destination(directory, path, links) {
        Destination::Host(path) => host(path),
        Destination::Bundle(mount, lookup) => bundled(mount, lookup).unwrap_or_else(fail),
    }
}

/// A [`Route`] for an argument, which may be null.
enum Destination {
    Host(CPath),
    Bundle(&'static Mount, Lookup<'static>),
}

fn destination(directory: c_int, path: CPath, links: Links) -> Destination {
    match path.get().map(|path| route(directory, path, links)) {
        None => Destination::Host(path),
        Some(Route::Host(path)) => Destination::Host(CPath::of(path)),
        Some(Route::Bundle(mount, lookup)) => Destination::Bundle(mount, lookup),
    }
}

fn links_of(flags: c_int) -> Links {
    if flags & libc::AT_SYMLINK_NOFOLLOW == 0 {
        Links::Follow
    } else {
        Links::Keep
    }
}

/// Where a C function puts its result.
type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<T>>;

fn put<T>(out: Out<T>, value: T) -> Result<c_int> {
    out.ok_or(Errno(libc::EFAULT))?.write(value);
    Ok(0)
}
