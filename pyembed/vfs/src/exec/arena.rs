//! Argument lists, and room to build new ones without an allocator.

use std::ffi::{CStr, c_char, c_int};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use crate::system::{Errno, Fd, Result};

/// A null-terminated array of C strings, as `execve` takes it. Null counts as empty.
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
        // SAFETY: libc keeps `environ` such an array, and a program may not change it during `exec`.
        unsafe { Self::new(environ) }
    }

    pub fn iter(self) -> impl Iterator<Item = &'a CStr> + Clone {
        (0..).map_while(move |index| {
            // SAFETY: the walk stops at the null that ends the array, and all before it are C strings.
            unsafe {
                self.0
                    .as_ref()
                    .and_then(|_| (*self.0.add(index)).as_ref())
                    .map(|text| CStr::from_ptr(text))
            }
        })
    }
}

/// An open descriptor, linked to the one opened before it.
struct Held(c_int, *const Held);

/// Hands out pieces of one buffer, and closes the descriptors it holds when dropped.
pub struct Arena<'a> {
    free: &'a mut [MaybeUninit<u8>],
    held: *const Held,
}

impl<'a> Arena<'a> {
    pub fn new(buffer: &'a mut [MaybeUninit<u8>]) -> Self {
        Self {
            free: buffer,
            held: std::ptr::null(),
        }
    }

    fn take<T>(&mut self, count: usize) -> Result<&'a mut [MaybeUninit<T>]> {
        let padding = self.free.as_ptr().align_offset(align_of::<T>());
        let split =
            std::mem::take(&mut self.free).split_at_mut_checked(padding + count * size_of::<T>());
        let (taken, rest) = split.ok_or(Errno(libc::E2BIG))?;
        self.free = rest;
        // SAFETY: after the padding, the piece is aligned and has room for `count` values.
        Ok(
            unsafe {
                std::slice::from_raw_parts_mut(taken.as_mut_ptr().add(padding).cast(), count)
            },
        )
    }

    pub fn string(&mut self, parts: &[&[u8]]) -> Result<&'a CStr> {
        self.join(parts.iter().copied())
    }

    pub fn join<'p>(&mut self, parts: impl Iterator<Item = &'p [u8]> + Clone) -> Result<&'a CStr> {
        let bytes = parts.flatten().chain(&[0]);
        let text = self.take::<u8>(bytes.clone().count())?;
        text.iter_mut()
            .zip(bytes)
            .for_each(|(place, byte)| _ = place.write(*byte));
        // SAFETY: every byte has been written, and the last is zero.
        Ok(unsafe { CStr::from_ptr(text.as_ptr().cast()) })
    }

    /// An array of what `change` makes of each item.
    pub fn strings<'s>(
        &mut self,
        items: impl Iterator<Item = &'s CStr> + Clone,
        mut change: impl FnMut(&mut Self, &'s CStr) -> Result<&'s CStr>,
    ) -> Result<Strings<'s>>
    where
        'a: 's,
    {
        let array = self.take::<*const c_char>(items.clone().count() + 1)?;
        array.fill(MaybeUninit::new(std::ptr::null()));
        for (place, item) in array.iter_mut().zip(items) {
            place.write(change(self, item)?.as_ptr());
        }
        // SAFETY: the array ends with null, and it and its strings live for `'s`.
        Ok(unsafe { Strings::new(array.as_ptr().cast()) })
    }

    pub fn hold(&mut self, file: Fd) -> Result<()> {
        let place = self
            .take::<Held>(1)?
            .first_mut()
            .ok_or(Errno(libc::E2BIG))?;
        self.held = place.write(Held(file.into_raw(), self.held));
        Ok(())
    }
}

impl Drop for Arena<'_> {
    fn drop(&mut self) {
        // SAFETY: each link was written by `hold`, into the buffer that outlives this arena.
        while let Some(Held(fd, earlier)) = unsafe { self.held.as_ref() } {
            drop(Fd(*fd));
            self.held = *earlier;
        }
    }
}
