//! Names and paths on the stack.

use core::ffi::CStr;

use arrayvec::ArrayVec;
use rustix::io::{Errno, Result};

/// A C string of fewer than `N` bytes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text<const N: usize>(ArrayVec<u8, N>);

/// One name in a directory, or a few short ones.
pub type Name = Text<256>;

/// The kernel allows longer paths, but the rest is needed for what lies below the store.
pub const LONGEST_PATH: usize = 1024;

impl<const N: usize> Text<N> {
    pub fn of(parts: &[&[u8]]) -> Result<Self> {
        let mut bytes = ArrayVec::new();
        for part in parts.iter().chain([&&b"\0"[..]]) {
            if bytes.try_extend_from_slice(part).is_err() {
                return Err(Errno::NAMETOOLONG);
            }
        }
        Ok(Self(bytes))
    }

    pub fn as_c_str(&self) -> &CStr {
        // `of` always ends it with a zero.
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.as_c_str().to_bytes()
    }
}

pub fn decimal(number: u32) -> ArrayVec<u8, 10> {
    let powers = (0..=number.checked_ilog10().unwrap_or(0)).rev();
    powers
        .map(|power| b'0' + (number / 10u32.pow(power) % 10) as u8)
        .collect()
}
