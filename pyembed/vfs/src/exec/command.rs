//! What is to be started, and how.

use std::ffi::{CStr, c_int};

use super::strings::Strings;

/// A program with its arguments and environment.
#[derive(Clone, Copy)]
pub struct Command<'a> {
    pub program: &'a CStr,
    pub arguments: Strings<'a>,
    pub environment: Strings<'a>,
}

/// Hands a command to libc, and returns what that does.
pub type Start<'a> = &'a dyn Fn(Command) -> c_int;
