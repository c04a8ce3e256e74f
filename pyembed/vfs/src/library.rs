//! This code as a shared library with a bundle in it, inside a program that knows nothing of it.
//!
//! Such a library exports none of the functions that this crate replaces, so the host keeps libc's.
//! The loader points each library of the bundle at ours instead.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use pyembed_format::elf::library::Note;
use pyembed_format::{Bundle, Error, elf};

use crate::mounted::{Mount, Options};
use crate::system::{Errno, Fd};
use crate::{loader, privilege, process, start};

#[repr(C, align(4))]
struct Aligned(Note);

#[used]
#[unsafe(link_section = ".note.pyembed")]
static NOTE: Aligned = Aligned(Note::EMPTY);

static FILE: OnceLock<CString> = OnceLock::new();

/// The bundle, if this code is a library.
fn bytes() -> Option<&'static [u8]> {
    // SAFETY: the static is valid. The compiler must not take it for what it was compiled as.
    let Aligned(note) = unsafe { (&raw const NOTE).read_volatile() };
    let start = (&raw const NOTE).addr() + note.distance.get() as usize;
    let length = note.length.get() as usize;
    // SAFETY: `packager` has described a segment of this file, which is never unloaded.
    (length > 0).then(|| unsafe { std::slice::from_raw_parts(start as *const u8, length) })
}

pub(crate) fn is_this() -> bool {
    bytes().is_some()
}

/// The library's path, once it has started in a host. `None` where it is the program itself.
pub(crate) fn file() -> Option<&'static CStr> {
    FILE.get().map(CString::as_c_str)
}

/// Loads the bundle's CPython, and returns the bundle. The error is a sentence for the user.
///
/// Until this has succeeded, no code of this library may use CPython's functions or data.
pub fn load_python() -> Result<&'static [u8], String> {
    let bytes = bytes().ok_or("this file holds no bundle")?;
    // SAFETY: the name ends with a zero.
    if !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"Py_IsInitialized".as_ptr()) }.is_null() {
        return Err("this process has another Python, and can hold only one".into());
    }
    // SAFETY: this only reads the auxiliary vector.
    elf::learn_from_kernel(|key| unsafe { libc::getauxval(key) });
    if let Some(path) = loader::library::own_path() {
        FILE.get_or_init(|| path);
    }
    // Without `/proc`, this explains what the loader could not.
    process::interpreter_path()?;
    let mount = without_mounting(bytes);
    let mount = mount.map_err(|error| format!("{error}; get a new copy of the library"))?;
    privilege::clean_environment();
    loader::library::load_python(mount)?;
    Ok(bytes)
}

/// Enough for the loader. The bundle is mounted when Python starts, as in any other host.
fn without_mounting(bytes: &'static [u8]) -> Result<&'static Mount, Error> {
    if is_cut_short(bytes) {
        return Err(Error::Truncated);
    }
    let bundle = Box::leak(Box::new(Bundle::open(bytes)?));
    let mount = start::describe(bundle, Options::default())?;
    Ok(Box::leak(Box::new(mount)))
}

/// `ld.so` maps a truncated file all the same. Reading what is missing would raise `SIGBUS`, but
/// when the kernel is asked to read it, the call just fails.
fn is_cut_short(bytes: &[u8]) -> bool {
    let last = &bytes[bytes.len() - 1..];
    let copied = Fd::in_memory(false).and_then(|file| file.write_at(last, 0));
    matches!(copied, Err(Errno(libc::EFAULT)))
}
