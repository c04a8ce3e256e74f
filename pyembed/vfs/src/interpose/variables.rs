//! `getenv`, so that a variable can be hidden from one thread without writing to the environment,
//! which all share.

use std::cell::Cell;
use std::ffi::c_char;

use super::calls::CPath;
use crate::exec::Strings;

thread_local! {
    static HIDDEN: Cell<&'static [&'static str]> = const { Cell::new(&[]) };
}

/// Makes `getenv` deny these variables on this thread, in place of those named before.
pub fn hide_variables(names: &'static [&'static str]) {
    HIDDEN.set(names);
}

/// This does not call libc's, because allocators ask for variables while `dlsym` is allocating.
#[unsafe(no_mangle)]
extern "C" fn getenv(name: CPath) -> *const c_char {
    let name = name.get().unwrap_or_default().to_bytes();
    if name.is_empty() {
        return std::ptr::null();
    }
    for pair in Strings::environment() {
        let Some([b'=', value @ ..]) = pair.to_bytes().strip_prefix(name) else {
            continue;
        };
        if HIDDEN.get().iter().any(|hidden| hidden.as_bytes() == name) {
            break;
        }
        return value.as_ptr().cast();
    }
    std::ptr::null()
}
