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
use std::sync::atomic::{AtomicU64, Ordering};

use pyembed_format::ROOT;
use pyembed_format::elf::library::{FUNCTIONS_PATH, Function, is_python_symbol};
use pyembed_format::elf::{self, Relocation, Segment, Symbol, page_floor};
use zerocopy::FromBytes;

use super::callback;
use super::closure::Library;
use super::host::open_on_host;
use super::link_map::{self, Object};
use super::search::Search;
use crate::mounted::Mount;
use crate::{contents, system};

const DAMAGED: &str = "the bundle is damaged; get a new copy of the library";
const NOT_WRITABLE: &str = "error: this program cannot go on: it could not link a library\n";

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

/// Binds anew each symbol that the object imports and that `choose` has an address for.
///
/// On every CPU, a relocation of such a symbol in writable memory stores its address plus the
/// addend.
fn rebind(object: Object, mut choose: impl FnMut(&CStr) -> Option<u64>) {
    let (Some(symbols), Some(names)) = (
        object.address(elf::DT_SYMTAB),
        object.address(elf::DT_STRTAB),
    ) else {
        return;
    };
    let segments = object.segments();
    let mut changes = Vec::new();
    for relocation in relocations(&object) {
        let number = (relocation.info.get() >> 32) as usize;
        // SAFETY: `ld.so` has read the same symbol and name.
        let name = unsafe {
            let symbol = &*(symbols as *const Symbol).add(number);
            if number == 0 || symbol.section != 0 {
                continue;
            }
            CStr::from_ptr((names + u64::from(symbol.name.get())) as *const c_char)
        };
        if let Some(address) = choose(name)
            && is_slot(relocation.address.get(), segments)
        {
            let place = object.bias().wrapping_add(relocation.address.get());
            // SAFETY: the place is an aligned word of a loaded segment.
            let slot = unsafe { AtomicU64::from_ptr(place as *mut u64) };
            let value = address.wrapping_add(relocation.addend.get());
            if slot.load(Ordering::Relaxed) != value {
                changes.push((slot, value));
            }
        }
    }
    if changes.is_empty() {
        return;
    }
    protect_relocated(object, segments, libc::PROT_READ | libc::PROT_WRITE);
    for (slot, value) in changes {
        // Other threads may be calling through a library of the host's.
        slot.store(value, Ordering::Release);
    }
    protect_relocated(object, segments, libc::PROT_READ);
}

fn relocations(object: &Object) -> impl Iterator<Item = &Relocation> {
    let table = |start, size, skipped| -> &[Relocation] {
        let (Some(start), Some(size)) = (object.address(start), object.value(size)) else {
            return &[];
        };
        let count = size as usize / size_of::<Relocation>();
        // SAFETY: the dynamic section gives the place and the size of a loaded table.
        let all = unsafe { std::slice::from_raw_parts(start as *const Relocation, count) };
        all.get(skipped..).unwrap_or_default()
    };
    // These come first, and have no symbol.
    let relative = object.value(elf::DT_RELACOUNT).unwrap_or(0) as usize;
    let of_calls = table(elf::DT_JMPREL, elf::DT_PLTRELSZ, 0);
    table(elf::DT_RELA, elf::DT_RELASZ, relative)
        .iter()
        .chain(of_calls)
}

fn is_slot(address: u64, segments: &[Segment]) -> bool {
    let holds_it = |segment: &Segment| {
        segment.kind == elf::PT_LOAD
            && segment.flags.get() & elf::PF_W != 0
            && (segment.address.get()..segment.memory_end()).contains(&address)
    };
    address.is_multiple_of(size_of::<u64>() as u64) && segments.iter().any(holds_it)
}

/// Protects the pages that `ld.so` has made read-only after relocating them.
fn protect_relocated(object: Object, segments: &[Segment], protection: i32) {
    for part in segments.iter().filter(|it| it.kind == elf::PT_GNU_RELRO) {
        let start = page_floor(object.bias().wrapping_add(part.address.get()));
        let end = page_floor(object.bias().wrapping_add(part.memory_end()));
        let arguments = [start as usize, (end - start) as usize, protection as usize];
        // SAFETY: the pages hold only data, and stay readable.
        if unsafe { system::call(libc::SYS_mprotect, arguments) }.is_err() {
            system::die(NOT_WRITABLE);
        }
    }
}
