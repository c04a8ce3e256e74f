//! C strings on the stack.

use std::ffi::{CStr, c_int};

/// A C string on the stack. What does not fit is dropped, which leaves a path too long for the
/// kernel.
pub struct StackString<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

pub type StackPath = StackString<{ libc::PATH_MAX as usize + 2 }>;

impl<const N: usize> StackString<N> {
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut text = Self {
            bytes: [0; N],
            length: 0,
        };
        for part in parts {
            text.push(part);
        }
        text
    }

    pub fn push(&mut self, part: &[u8]) {
        for (place, byte) in self
            .bytes
            .iter_mut()
            .take(N - 1)
            .skip(self.length)
            .zip(part)
        {
            *place = *byte;
            self.length += 1;
        }
    }

    pub fn push_number(&mut self, number: u32) {
        for power in (0..=number.checked_ilog10().unwrap_or(0)).rev() {
            self.push(&[b'0' + (number / 10u32.pow(power) % 10) as u8]);
        }
    }

    pub fn as_c_str(&self) -> &CStr {
        // `push` never fills the last byte.
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

/// The path that names an open descriptor.
pub fn descriptor_path(fd: c_int) -> StackString<32> {
    let mut path = StackString::of(&[b"/proc/self/fd/"]);
    path.push_number(fd as u32);
    path
}

pub fn hexadecimal(number: u64) -> StackString<17> {
    let mut text = StackString::of(&[]);
    for place in (0..16).rev() {
        text.push(&[b"0123456789abcdef"[(number >> (4 * place) & 15) as usize]]);
    }
    text
}

/// The position of `needle` in `haystack`.
pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    // SAFETY: both ranges are slices, and `memmem` only reads them.
    let found = unsafe {
        libc::memmem(
            haystack.as_ptr().cast(),
            haystack.len(),
            needle.as_ptr().cast(),
            needle.len(),
        )
    };
    (!found.is_null()).then(|| found as usize - haystack.as_ptr() as usize)
}
