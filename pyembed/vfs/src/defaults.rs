//! Gives environment variables the values that the bundle has for them, unless they are set.

use std::ffi::{CString, c_char};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use pyembed_format::Settings;

use crate::exec::Strings;

unsafe extern "C" {
    static environ: AtomicPtr<*const c_char>;
}

/// A Rust host may have other threads, which `setenv` could leave reading a freed list. So this
/// puts a longer copy in the list's place, and both stay for good.
pub fn default_variables(settings: &Settings) {
    let mut added = Vec::new();
    for variable in settings.environment.iter() {
        // No setting can hold a zero byte.
        if std::env::var_os(variable.name).is_none()
            && let Ok(pair) = CString::new([variable.name, "=", variable.value].concat())
        {
            added.push(pair.into_raw().cast_const());
        }
    }
    if added.is_empty() {
        return;
    }
    let mut list: Vec<_> = Strings::environment().map(|pair| pair.as_ptr()).collect();
    list.extend(added);
    list.push(ptr::null());
    // SAFETY: a program may point `environ` at any list of C strings that ends with a null.
    unsafe { environ.store(list.leak().as_mut_ptr(), Ordering::Release) };
}
