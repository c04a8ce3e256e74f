//! How the launcher and the runtime find the objects that `ld.so` has loaded.

use core::ffi::c_char;
use core::ptr::NonNull;

use super::structures::Dynamic;

/// With a descriptor's number, this names a library that the launcher has copied. `ld.so` remembers
/// a name for good, so it must differ from any that the app might use.
pub const PRELOAD_PREFIX: &str = "/proc/self/fd/../fd/";

/// The part of `link_map` that `<link.h>` makes public, up to the link to the next object.
#[repr(C)]
pub struct LinkMap {
    pub bias: u64,
    pub name: *mut c_char,
    pub dynamic: *mut Dynamic,
    pub next: Option<NonNull<LinkMap>>,
}
