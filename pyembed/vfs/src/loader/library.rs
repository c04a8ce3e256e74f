//! What the loader does besides, where this code is a library inside a host.
//!
//! `ld.so` binds each library as it would without us, so that all share the host's `malloc`,
//! `environ` and streams. Then, before their constructors run, the slots that hold one of the
//! functions which we replace are overwritten. `RTLD_DEEPBIND` could not tell the two kinds apart.

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::OnceLock;

use pyembed_format::ROOT;
use pyembed_format::elf;
use pyembed_format::elf::library::{FUNCTIONS_PATH, Function, is_python_symbol};
use zerocopy::FromBytes;

use super::callback;
use super::closure::Library;
use super::host::open_on_host;
use super::link_map::{self, Object};
use super::rebind::rebind;
use super::search::Search;
use crate::contents;
use crate::mounted::Mount;

const DAMAGED: &str = "the bundle is damaged; get a new copy of the library";

/// The functions that we replace.
struct Replacements {
    records: Cow<'static, [u8]>,
    bias: u64,
}

static REPLACEMENTS: OnceLock<Replacements> = OnceLock::new();

impl Replacements {
    fn address_of(&self, name: &CStr) -> Option<u64> {
        let (sorted, _) = <[Function]>::ref_from_prefix(&self.records).ok()?;
        Some(self.bias + Function::find(sorted, name.to_bytes())?.address.get())
    }
}

fn own_object() -> Object {
    Object::containing(own_object as *const () as usize).expect("`ld.so` has loaded this code")
}

/// The real path of this library. `None` if it is the program.
pub fn own_path() -> Option<CString> {
    let object = own_object();
    let mut path = Path::new(OsStr::from_bytes(object.name().to_bytes())).to_owned();
    let name = path.file_name()?.to_owned();
    // The working directory may have changed since, but `ld.so` has noted the one of that time.
    if path.is_relative() {
        let mut origin = [0 as c_char; libc::PATH_MAX as usize];
        // SAFETY: the handle is this library's, and the buffer holds any path, with its zero.
        let origin = unsafe {
            let room = origin.as_mut_ptr();
            libc::dlinfo(object.handle(), libc::RTLD_DI_ORIGIN, room.cast());
            CStr::from_ptr(room)
        };
        path = Path::new(OsStr::from_bytes(origin.to_bytes())).join(name);
    }
    // A file that has been deleted, or is in memory, keeps the name that it was loaded by.
    let path = path.canonicalize().unwrap_or(path);
    CString::new(path.into_os_string().into_vec()).ok()
}

/// Loads the bundle's interpreter, which is a libpython, and binds this library to it.
pub fn load_python(mount: &'static Mount) -> Result<(), String> {
    let as_text = |message: Vec<u8>| String::from_utf8_lossy(&message).into_owned();
    let (own, bundle) = (own_object(), mount.bundle);
    let (Ok(Some(functions)), Ok(Some(python))) = (
        bundle.get(FUNCTIONS_PATH),
        bundle.get(bundle.settings().executable),
    ) else {
        return Err(DAMAGED.into());
    };
    let records = contents::read(functions).map_err(|_| DAMAGED)?;
    let bias = own.bias();
    REPLACEMENTS.get_or_init(|| Replacements { records, bias });

    // Helpers must find the callback, and native modules CPython, however the host has loaded us.
    let flags = libc::RTLD_LAZY | libc::RTLD_GLOBAL;
    open_on_host(Some(own.name()), flags | libc::RTLD_NOLOAD).map_err(as_text)?;
    let opened = callback::with_loader_lock(|| {
        Some(super::open_new(&Search::new(mount), python, None, flags))
    });
    let opened = opened.ok_or("this process has another such library, and can use only the first");
    let handle = opened?.map_err(as_text)?;

    let mut missing = None;
    rebind(own, |name| {
        if !is_python_symbol(name.to_bytes()) {
            return None;
        }
        // SAFETY: the handle is fresh from `dlopen`, and the name ends with a zero.
        let address = unsafe { libc::dlsym(handle, name.as_ptr()) };
        if address.is_null() {
            missing = Some(name.to_string_lossy().into_owned());
        }
        Some(address as u64)
    });
    match missing {
        Some(name) => Err(format!("its libpython lacks `{name}`")),
        None => Ok(()),
    }
}

/// Points the libraries that have just been relocated at our functions. That includes those of the
/// host's that they need: C++ code opens its data files through libstdc++.
pub(super) fn redirect(libraries: &[Library]) {
    let Some(replacements) = REPLACEMENTS.get() else {
        return;
    };
    let mut pending = Vec::new();
    let mut of_host = Vec::new();
    for object in link_map::objects() {
        let path = object.name().to_bytes();
        if libraries.iter().any(|library| library.path == path) {
            pending.push(object);
        } else if !path.starts_with(ROOT.as_bytes()) {
            of_host.push(object);
        }
    }
    while let Some(object) = pending.pop() {
        rebind(object, |name| replacements.address_of(name));
        for name in object.texts(elf::DT_NEEDED) {
            if !elf::is_part_of_glibc(name)
                && let Some(place) = of_host.iter().position(|it| answers_to(it, name))
            {
                pending.push(of_host.swap_remove(place));
            }
        }
    }
}

fn answers_to(object: &Object, name: &[u8]) -> bool {
    let file_name = object.name().to_bytes().rsplit(|&byte| byte == b'/').next();
    object.text(elf::DT_SONAME) == Some(name) || file_name == Some(name)
}
