//! Lists of arguments and variables, as `execve` takes them.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;

/// A null-terminated array of C strings. Null counts as empty.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Strings<'a>(*const *const c_char, PhantomData<&'a CStr>);

impl<'a> Strings<'a> {
    /// # Safety
    /// `array` must be null, or such an array that lives for `'a`.
    pub unsafe fn new(array: *const *const c_char) -> Self {
        Self(array, PhantomData)
    }

    pub fn environment() -> Self {
        unsafe extern "C" {
            static mut environ: *const *const c_char;
        }
        // SAFETY: libc keeps `environ` such an array, and no program may change it while it is
        // read.
        unsafe { Self::new(environ) }
    }
}

impl<'a> Iterator for Strings<'a> {
    type Item = &'a CStr;

    fn next(&mut self) -> Option<&'a CStr> {
        // SAFETY: this stays at the null that ends the array, and all before it are C strings.
        unsafe {
            let text = self.0.as_ref()?.as_ref()?;
            self.0 = self.0.add(1);
            Some(CStr::from_ptr(text))
        }
    }
}
