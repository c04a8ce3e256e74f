//! `mkstemp` and its relatives, which glibc builds on calls that cannot be interposed.

use std::ffi::{c_char, c_int};

use super::calls::Destination::{Bundle, Host};
use super::calls::{CPath, CWD, Fallible, destination_for, fail};
use crate::resolve::{Links, Lookup};
use crate::system::Errno;
use crate::writable::Intent;

interpose! {
    fn mkstemp | mkstemp64(template: CPath) -> c_int, next {
        create(template, &next)
    }
    fn mkostemp | mkostemp64 | mkstemps | mkstemps64(template: CPath, more: c_int) -> c_int, next {
        create(template, &|template| next(template, more))
    }
    fn mkostemps | mkostemps64(template: CPath, suffix: c_int, flags: c_int) -> c_int, next {
        create(template, &|template| next(template, suffix, flags))
    }
    fn mkdtemp(template: CPath) -> *mut c_char, next {
        let made = create(template, &next);
        if made.is_null() { made } else { template.0.cast_mut() }
    }
}

/// `host` fills in the last name of the template that it is given.
fn create<T: Fallible>(template: CPath, host: &dyn Fn(CPath) -> T) -> T {
    let real = match destination_for(CWD, template, Links::Keep, Intent::Write) {
        Host(real) => real,
        Bundle(_, Lookup::Failed(code)) => return fail(Errno(code)),
        Bundle(..) => return fail(Errno(libc::EROFS)),
    };
    let filled = real.as_argument();
    let result = host(filled);
    if real.is_in_data_directory() {
        let filled = filled.get().unwrap_or_default().to_bytes();
        let name = filled.rsplit(|&byte| byte == b'/').next().unwrap_or(filled);
        let length = template.get().unwrap_or_default().count_bytes();
        if let Some(start) = length.checked_sub(name.len()) {
            // SAFETY: the C caller passes a string that may be written, and this stays within it.
            unsafe {
                let place = template.0.cast_mut().add(start);
                place.copy_from_nonoverlapping(name.as_ptr().cast(), name.len());
            }
        }
    }
    result
}
