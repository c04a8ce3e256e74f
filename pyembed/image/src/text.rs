//! Messages, without an allocator.

use core::fmt::{self, Write};

use rustix::fd::BorrowedFd;
use zerocopy::native_endian::U64;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

/// Writes a line to standard error.
macro_rules! say {
    ($($format:tt)*) => {
        $crate::text::Text::<2040>::of(format_args!($($format)*)).say()
    };
}
pub(crate) use say;

/// Text of up to `N` bytes. What does not fit is dropped.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Text<const N: usize> {
    length: U64,
    bytes: [u8; N],
}

impl<const N: usize> Text<N> {
    pub fn of(parts: fmt::Arguments) -> Self {
        let mut text = Self::new_zeroed();
        // Writing here cannot fail.
        let _ = text.write_fmt(parts);
        text
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.bytes
            .get(..self.length.get() as usize)
            .unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn say(mut self) {
        // SAFETY: the descriptor is only written to, which fails if it is closed.
        let stream = unsafe { BorrowedFd::borrow_raw(2) };
        let _ = self.write_char('\n');
        // If the line cannot be written, there is nowhere to say so.
        let _ = rustix::io::write(stream, self.as_bytes());
    }
}

impl<const N: usize> Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let free = self.bytes.iter_mut().skip(self.length.get() as usize);
        for (place, byte) in free.zip(text.bytes()) {
            *place = byte;
            self.length += 1;
        }
        Ok(())
    }
}

impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Shown(self.as_bytes()).fmt(out)
    }
}

/// Shows bytes as text, with nothing in it that a terminal would obey.
pub struct Shown<'a>(pub &'a [u8]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                out.write_char(if character.is_control() {
                    char::REPLACEMENT_CHARACTER
                } else {
                    character
                })?;
            }
            if !chunk.invalid().is_empty() {
                out.write_char(char::REPLACEMENT_CHARACTER)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_to_fit_and_cannot_steer_a_terminal() {
        let text = Text::<8>::of(format_args!("{}", Shown(b"a\x1b[2Jlonger")));
        assert_eq!(text.to_string(), "a\u{fffd}[2Jl");
    }
}
