//! What stands for glibc's `DIR` where the directory is in the bundle.

use std::ffi::{c_char, c_int};

use libc::dirent64;
use pyembed_format::{Entry, Flags};

use crate::paths::intact;
use crate::system::{Errno, Fd, Result};
use crate::writable::{self, Listed};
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
    /// The children, if writable ones make them differ from the bundle's.
    changed: Option<Vec<Listed>>,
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
        Ok(Self {
            tag: OURS,
            file: None,
            directory,
            position: 0,
            changed: writable::listing(directory)?,
            current: record(b"", 0, 0),
        })
    }

    /// Hands the stream to the C caller, who will close it.
    pub fn publish(self) -> Dir {
        Box::into_raw(Box::new(self))
    }

    pub fn rewind(&mut self) {
        self.position = 0;
        // `rewinddir` cannot fail, so the last list stays if there is no new one.
        if let Ok(changed) = writable::listing(self.directory) {
            self.changed = changed;
        }
    }

    pub fn most_records(&self) -> usize {
        let shipped = self.directory.size() as usize;
        FIRST_CHILD + self.changed.as_ref().map_or(shipped, Vec::len)
    }

    pub fn advance(&mut self) -> Option<&mut dirent64> {
        self.current = loop {
            let position = self.position;
            let record = match (position.checked_sub(FIRST_CHILD), &self.changed) {
                (None, _) if position == 0 => Some(record_of(b".", self.directory)),
                (None, _) => {
                    let parent = intact(self.directory.parent());
                    Some(record_of(b"..", parent.unwrap_or(self.directory)))
                }
                (Some(number), Some(changed)) => Some(match changed.get(number)? {
                    Listed::Shipped(child) => record_of(child.name(), *child),
                    Listed::OnDisk { name, inode, mode } => record(name, *inode, *mode),
                }),
                (Some(number), None) => {
                    let child = intact(self.directory.children().nth(number)?);
                    (!child.has(Flags::UNLISTED)).then(|| record_of(child.name(), child))
                }
            };
            self.position += 1;
            if let Some(record) = record {
                break record;
            }
        };
        self.current.d_off = self.position as _;
        Some(&mut self.current)
    }

    pub fn descriptor(&mut self) -> Result<c_int> {
        match &self.file {
            Some(file) => Ok(file.0),
            None => Ok(self.file.insert(descriptor::open(self.directory)?).0),
        }
    }
}

fn record_of(name: &[u8], entry: Entry) -> dirent64 {
    record(name, metadata::inode(entry), metadata::mode(entry))
}

fn record(name: &[u8], inode: u64, mode: libc::mode_t) -> dirent64 {
    let mut d_name = [0; 256];
    for (place, byte) in d_name.iter_mut().take(255).zip(name) {
        *place = *byte as c_char;
    }
    dirent64 {
        d_ino: inode,
        d_off: 0,
        d_reclen: size_of::<dirent64>() as _,
        // The type is the top four bits of the mode.
        d_type: (mode >> 12) as u8,
        d_name,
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
