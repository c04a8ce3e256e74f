//! Directory streams and the working directory.

use std::ffi::{c_char, c_int, c_long};

use libc::dirent64;
use pyembed_format::{Entry, Flags};

use super::status::give_path;
use super::{CPath, CWD, Out, fail, on_path, put};
use crate::mount::{self, intact};
use crate::resolve::Links::Follow;
use crate::system::{Errno, Fd, Result};
use crate::{cwd, descriptor, metadata};

/// glibc's `DIR` starts with a descriptor, which is never negative.
const OURS: c_int = -0x0b0d_1e55;

#[repr(C)]
pub(super) struct Stream {
    tag: c_int,
    /// Opened only when asked for.
    file: Option<Fd>,
    directory: Entry<'static>,
    /// Counts `.`, `..` and then the children.
    position: usize,
    current: dirent64,
}

type Dir = *mut Stream;

impl Stream {
    pub(super) fn new(directory: Entry<'static>) -> Result<Self> {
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

    pub(super) fn advance(&mut self) -> Option<&mut dirent64> {
        let (name, entry) = loop {
            let found = match self.position {
                0 => (&b"."[..], self.directory),
                1 => (
                    &b".."[..],
                    intact(self.directory.parent()).unwrap_or(self.directory),
                ),
                position => self
                    .directory
                    .children()
                    .nth(position - 2)
                    .map(intact)
                    .map(|child| (child.name(), child))?,
            };
            self.position += 1;
            if self.position <= 2 || !found.1.has(Flags::UNLISTED) {
                break found;
            }
        };
        self.current.d_ino = metadata::inode(entry);
        self.current.d_off = self.position as _;
        self.current.d_reclen = size_of::<dirent64>() as _;
        self.current.d_type = (metadata::mode(entry) >> 12) as u8;
        let text = name.iter().take(255).chain(&[0]);
        self.current
            .d_name
            .iter_mut()
            .zip(text)
            .for_each(|(place, byte)| *place = *byte as c_char);
        Some(&mut self.current)
    }

    fn descriptor(&mut self) -> Result<c_int> {
        let file = self
            .file
            .take()
            .map_or_else(|| descriptor::open(self.directory).map(Fd), Ok)?;
        Ok(self.file.insert(file).0)
    }

    fn publish(self) -> Dir {
        Box::into_raw(Box::new(self))
    }
}

fn ours<'a>(stream: Dir) -> Option<&'a mut Stream> {
    // SAFETY: the C caller passes an open stream, which it uses from one thread at a time. Both kinds start with an int.
    unsafe { (stream.cast::<c_int>().as_ref() == Some(&OURS)).then(|| &mut *stream) }
}

interpose! {
    opendir (path: CPath) -> Dir = |next|
        on_path(CWD, path, Follow, next, |_, found| Stream::new(found.entry()?).map(Stream::publish));
    fdopendir (fd: c_int) -> Dir = |next| match descriptor::identify_directory(fd).map(Stream::new) {
        Some(stream) => stream.map(|stream| Stream { file: Some(Fd(fd)), ..stream }.publish()).unwrap_or_else(fail),
        None => next(fd),
    };
    readdir | readdir64 (stream: Dir) -> *mut dirent64 = |next|
        ours(stream).map_or_else(|| next(stream), |stream| stream.advance().map_or(std::ptr::null_mut(), |found| found));
    readdir_r | readdir64_r (stream: Dir, buffer: *mut dirent64, out: Out<*mut dirent64>) -> c_int = |next|
        match ours(stream) {
            Some(stream) => put(out, stream.advance().map_or(std::ptr::null_mut(), |found| copy(found, buffer))).unwrap_or(libc::EFAULT),
            None => next(stream, buffer, out),
        };
    rewinddir (stream: Dir) -> () = |next| ours(stream).map_or_else(|| next(stream), |stream| stream.position = 0);
    seekdir (stream: Dir, position: c_long) -> () = |next|
        ours(stream).map_or_else(|| next(stream, position), |stream| stream.position = position as usize);
    telldir (stream: Dir) -> c_long = |next| ours(stream).map_or_else(|| next(stream), |stream| stream.position as c_long);
    dirfd (stream: Dir) -> c_int = |next| ours(stream).map_or_else(|| next(stream), |stream| stream.descriptor().unwrap_or_else(fail));
    closedir (stream: Dir) -> c_int = |next| ours(stream).map_or_else(|| next(stream), close);

    chdir (path: CPath) -> c_int = |next|
        on_path(CWD, path, Follow, |path| moved(next(path)), |mount, found| cwd::enter(mount, found.entry()?).map(|()| 0));
    fchdir (fd: c_int) -> c_int = |next| match mount::current().zip(descriptor::identify_directory(fd)) {
        Some((mount, directory)) => cwd::enter(mount, directory).map_or_else(fail, |()| 0),
        None => moved(next(fd)),
    };
    getcwd (out: *mut c_char, size: usize) -> *mut c_char = |next| current_directory(out, size).unwrap_or_else(|| next(out, size));
    __getcwd_chk (out: *mut c_char, size: usize, room: usize) -> *mut c_char = |next|
        current_directory(out, size.min(room)).unwrap_or_else(|| next(out, size, room));
    getwd (out: *mut c_char) -> *mut c_char = |next| current_directory(out, libc::PATH_MAX as usize).unwrap_or_else(|| next(out));
    __getwd_chk (out: *mut c_char, room: usize) -> *mut c_char = |next| current_directory(out, room).unwrap_or_else(|| next(out, room));
    get_current_dir_name () -> *mut c_char = |next| current_directory(std::ptr::null_mut(), 0).unwrap_or_else(next);
}

/// Copies only up to the end of the name, since callers size their buffers by `NAME_MAX`.
pub(super) fn copy(record: &dirent64, buffer: *mut dirent64) -> *mut dirent64 {
    let length = std::mem::offset_of!(dirent64, d_name)
        + record.d_name.iter().take_while(|&&byte| byte != 0).count()
        + 1;
    // SAFETY: the caller passes room for a record with a name of any length.
    unsafe {
        buffer
            .cast::<u8>()
            .copy_from_nonoverlapping(std::ptr::from_ref(record).cast(), length)
    };
    buffer
}

fn close(stream: &mut Stream) -> c_int {
    // SAFETY: the stream came from `publish`, and the C caller is done with it.
    drop(unsafe { Box::from_raw(stream) });
    0
}

fn moved(result: c_int) -> c_int {
    if result == 0 {
        cwd::leave();
    }
    result
}

fn current_directory(out: *mut c_char, size: usize) -> Option<*mut c_char> {
    Some(mount::with_path(cwd::get()?, |path| give_directory(path, out, size)).unwrap_or_else(fail))
}

/// With no buffer, `getcwd` allocates one of `size` bytes, or of as many as are needed if that is zero.
fn give_directory(path: &[u8], out: *mut c_char, size: usize) -> Result<*mut c_char> {
    match (out.is_null(), size) {
        (true, 0) => give_path(path, out, usize::MAX),
        (false, 0) => Err(Errno(libc::EINVAL)),
        (true, _) if path.len() < size => {
            // SAFETY: `malloc` has no preconditions.
            let buffer = unsafe { libc::malloc(size) };
            if buffer.is_null() {
                Err(Errno(libc::ENOMEM))
            } else {
                give_path(path, buffer.cast(), size)
            }
        }
        _ => give_path(path, out, size),
    }
}
