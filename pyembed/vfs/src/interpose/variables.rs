//! `getenv`, so that a variable can be hidden from one thread without writing to the environment,
//! which all share. While a start-up image is recorded, this also sees each variable that is used.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};

use super::calls::CPath;
use crate::exec::Strings;
use crate::image::{Recording, variables};
use crate::privilege;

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
    let value = match Recording::find() {
        Some(recording) => variables::get(recording, name).map(CStr::to_bytes),
        None => Strings::environment().find_map(|pair| {
            let rest = pair.to_bytes().strip_prefix(name)?;
            rest.strip_prefix(b"=")
        }),
    };
    match value {
        Some(_) if HIDDEN.get().iter().any(|hidden| hidden.as_bytes() == name) => std::ptr::null(),
        Some(value) => value.as_ptr().cast(),
        None => std::ptr::null(),
    }
}

replace! {
    fn secure_getenv | __secure_getenv (name: CPath) -> *const c_char {
        if privilege::is_privileged() { std::ptr::null() } else { getenv(name) }
    }
}

fn note_write(name: Option<&[u8]>) {
    if let (Some(_), Some(name)) = (Recording::find(), name) {
        variables::note_write(name);
    }
}

interpose! {
    fn setenv(name: CPath, value: CPath, replaces: c_int) -> c_int, next {
        // libc cannot see a variable that a recorded process has not asked for.
        if replaces == 0 && Recording::find().is_some() && !getenv(name).is_null() {
            return 0;
        }
        note_write(name.get().map(CStr::to_bytes));
        next(name, value, replaces)
    }

    fn unsetenv(name: CPath) -> c_int, next {
        note_write(name.get().map(CStr::to_bytes));
        next(name)
    }

    fn putenv(entry: CPath) -> c_int, next {
        note_write(entry.get().and_then(|entry| entry.to_bytes().split(|&byte| byte == b'=').next()));
        next(entry)
    }
}
