//! `strerror`, from which Python takes the text of an `OSError`.

use std::ffi::{c_char, c_int};

use crate::read_only;

interpose! {
    fn strerror(code: c_int) -> *mut c_char, next {
        if code == libc::EROFS && let Some(reason) = read_only::take() {
            return reason.message().as_ptr().cast_mut();
        }
        next(code)
    }
}
