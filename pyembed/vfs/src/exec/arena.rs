//! Room to build argument lists without an allocator.

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;

use super::strings::Strings;
use crate::contents::Sink;
use crate::system::{Errno, Fd, Result};

const FULL: Errno = Errno(libc::E2BIG);

/// A descriptor that stays open for the child, in a list.
struct Held {
    fd: c_int,
    earlier: *const Held,
}

/// Hands out pieces of one buffer, and closes the descriptors it holds when dropped.
pub struct Arena<'a> {
    free: &'a mut [MaybeUninit<u8>],
    last_held: *const Held,
}

impl<'a> Arena<'a> {
    pub fn new(buffer: &'a mut [MaybeUninit<u8>]) -> Self {
        Self {
            free: buffer,
            last_held: std::ptr::null(),
        }
    }

    fn take<T>(&mut self, count: usize) -> Result<&'a mut [MaybeUninit<T>]> {
        let padding = self.free.as_ptr().align_offset(align_of::<T>());
        let taken = self
            .free
            .split_off_mut(..padding + count * size_of::<T>())
            .ok_or(FULL)?;
        // SAFETY: after the padding, the piece is aligned and has room for `count` values.
        Ok(
            unsafe {
                std::slice::from_raw_parts_mut(taken.as_mut_ptr().add(padding).cast(), count)
            },
        )
    }

    /// The parts, joined.
    pub fn string(&mut self, parts: &[&[u8]]) -> Result<&'a CStr> {
        self.build(&mut |sink| parts.iter().try_for_each(|part| sink(part)))
    }

    /// All that `write` gives to its sink, joined.
    pub fn build(&mut self, write: &mut dyn FnMut(Sink) -> Result<()>) -> Result<&'a CStr> {
        let start = self.free.as_ptr();
        let mut sink = |part: &[u8]| {
            for (place, byte) in self.take::<u8>(part.len())?.iter_mut().zip(part) {
                place.write(*byte);
            }
            Ok(())
        };
        write(&mut sink)?;
        sink(b"\0")?;
        // SAFETY: the pieces lie one after another, all have been written, and the last is zero.
        Ok(unsafe { CStr::from_ptr(start.cast()) })
    }

    /// An array of what `change` makes of each item, which it is given with its position.
    pub fn strings<'s>(
        &mut self,
        items: impl Iterator<Item = &'s CStr> + Clone,
        mut change: impl FnMut(&mut Self, usize, &'s CStr) -> Result<&'s CStr>,
    ) -> Result<Strings<'s>>
    where
        'a: 's,
    {
        let array = self.take::<*const c_char>(items.clone().count() + 1)?;
        array.fill(MaybeUninit::new(std::ptr::null()));
        for (position, (place, item)) in array.iter_mut().zip(items).enumerate() {
            place.write(change(self, position, item)?.as_ptr());
        }
        // SAFETY: the array ends with null, and it and its strings live for `'s`.
        Ok(unsafe { Strings::new(array.as_ptr().cast()) })
    }

    pub fn hold(&mut self, file: Fd) -> Result<()> {
        let place = self.take::<Held>(1)?.first_mut().ok_or(FULL)?;
        self.last_held = place.write(Held {
            fd: file.into_raw(),
            earlier: self.last_held,
        });
        Ok(())
    }
}

impl Drop for Arena<'_> {
    fn drop(&mut self) {
        // SAFETY: each link was written by `hold`, into the buffer that outlives this arena.
        while let Some(held) = unsafe { self.last_held.as_ref() } {
            drop(Fd(held.fd));
            self.last_held = held.earlier;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_built_until_the_room_runs_out() {
        let mut buffer = [MaybeUninit::uninit(); 48];
        let mut arena = Arena::new(&mut buffer);
        let marked = arena.strings(
            [c"a", c"b"].into_iter(),
            |arena, position, item| match position {
                0 => Ok(item),
                _ => arena.string(&[b"-", item.to_bytes()]),
            },
        );
        assert_eq!(marked.unwrap().collect::<Vec<_>>(), [c"a", c"-b"]);
        assert_eq!(arena.string(&[&[b'x'; 24]]), Err(FULL));
    }
}
