//! What stands for glibc's `DIR` where the directory is in the bundle.

use std::ffi::{c_char, c_int};

use libc::dirent64;
use pyembed_format::{Entry, Flags};

use crate::paths::intact;
use crate::system::{Errno, Fd, Result};
use crate::{descriptor, metadata};

/// glibc's `DIR` starts with a descriptor, which is never negative.
const OURS: c_int = -0x0b0d_1e55;
/// `.` and `..` come before the children.
const FIRST_CHILD: usize = 2;

#[repr(C)]
pub struct Stream {
    tag: c_int,
    /// Opened only when asked for.
    pub file: Option<Fd>,
    directory: Entry<'static>,
    pub position: usize,
    current: dirent64,
}

/// A `DIR *`: ours or glibc's.
pub type Dir = *mut Stream;

/// The stream, if it is ours.
pub fn ours<'a>(stream: Dir) -> Option<&'a mut Stream> {
    // SAFETY: the C caller passes an open stream, which it uses from one thread at a time. Both
    // kinds start with an int.
    unsafe {
        let tag = stream.cast::<c_int>().as_ref()?;
        (*tag == OURS).then(|| &mut *stream)
    }
}

impl Stream {
    pub fn new(directory: Entry<'static>) -> Result<Self> {
        if !directory.is_directory() {
            return Err(Errno(libc::ENOTDIR));
        }
        let current = dirent64 {
            d_ino: 0,
            d_off: 0,
            d_reclen: 0,
            d_type: 0,
            d_name: [0; 256],
        };
        Ok(Self {
            tag: OURS,
            file: None,
            directory,
            position: 0,
            current,
        })
    }

    /// Hands the stream to the C caller, who will close it.
    pub fn publish(self) -> Dir {
        Box::into_raw(Box::new(self))
    }

    pub fn advance(&mut self) -> Option<&mut dirent64> {
        let (name, entry) = self.next_listed()?;
        self.current.d_ino = metadata::inode(entry);
        self.current.d_off = self.position as _;
        self.current.d_reclen = size_of::<dirent64>() as _;
        // The type is the top four bits of the mode.
        self.current.d_type = (metadata::mode(entry) >> 12) as u8;
        let text = name.iter().take(self.current.d_name.len() - 1).chain(&[0]);
        for (place, byte) in self.current.d_name.iter_mut().zip(text) {
            *place = *byte as c_char;
        }
        Some(&mut self.current)
    }

    fn next_listed(&mut self) -> Option<(&'static [u8], Entry<'static>)> {
        if self.position < FIRST_CHILD {
            self.position += 1;
            return Some(match self.position {
                1 => (b".", self.directory),
                _ => (
                    b"..",
                    intact(self.directory.parent()).unwrap_or(self.directory),
                ),
            });
        }
        loop {
            let child = intact(self.directory.children().nth(self.position - FIRST_CHILD)?);
            self.position += 1;
            if !child.has(Flags::UNLISTED) {
                return Some((child.name(), child));
            }
        }
    }

    pub fn descriptor(&mut self) -> Result<c_int> {
        match &self.file {
            Some(file) => Ok(file.0),
            None => Ok(self.file.insert(descriptor::open(self.directory)?).0),
        }
    }
}

/// Copies only up to the end of the name, since callers size their buffers by `NAME_MAX`.
pub fn copy_record(record: &dirent64, buffer: *mut dirent64) -> *mut dirent64 {
    let name_length = record.d_name.iter().take_while(|&&byte| byte != 0).count();
    let length = std::mem::offset_of!(dirent64, d_name) + name_length + 1;
    // SAFETY: the caller passes room for a record with a name of any length.
    unsafe {
        buffer
            .cast::<u8>()
            .copy_from_nonoverlapping(std::ptr::from_ref(record).cast(), length)
    };
    buffer
}
