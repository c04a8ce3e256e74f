//! Loads shared libraries out of the bundle, leaving all the linking to `ld.so`.
//!
//! `ld.so` is given a stub of each library: its layout and its dynamic section, with holes for the rest. Every
//! stub depends on a fresh helper, which `ld.so` therefore relocates first. That calls back to us, and we map
//! the real segments over the holes. `ld.so`'s own list of objects is the only record of what is loaded.

mod callback;
mod closure;
mod helper;
mod link_map;
mod memory_map;
mod segments;
pub mod stub;

use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use pyembed_format::elf::{self, Elf};
use pyembed_format::{Entry, ROOT, raw_settings as settings};

use crate::interpose::dynamic::open_on_host;
use crate::limits::RaisedLimit;
use crate::mount::{Mount, intact, path_of};
use crate::resolve::{Links, Lookup};
use crate::route::{Route, route};
use crate::spelling;
use crate::system::{self, Errno, Fd};
use closure::{Library, Provider, Resolver};
use link_map::Object;
pub use memory_map::open as open_memory_map;
use segments::{BundleFile, can_be_mapped};

/// A handle, or what `dlerror` should say.
type Opened = Result<*mut c_void, Vec<u8>>;

/// The name of this code's library, when the launcher has loaded it.
const RUNTIME: &CStr = c"libpyembed.so";

/// Does what `dlopen` would if the bundle were on disk. `None` leaves the call to `ld.so`.
pub fn open(mount: &'static Mount, name: &CStr, flags: c_int, caller: usize) -> Option<Opened> {
    let text = name.to_bytes();
    if text == b"libc.so.6" && mount.options.launched {
        // Symbols looked up through this handle are ours where we have them, and libc's otherwise.
        return Some(open_on_host(Some(RUNTIME), flags));
    }
    if text.is_empty() || elf::is_part_of_glibc(text) {
        return None;
    }
    if text.contains(&b'/') && elf::strip_origin(text).is_none() {
        let Route::Bundle(_, Lookup::Found(entry)) = route(libc::AT_FDCWD, name, Links::Follow)
        else {
            return None;
        };
        return callback::with_loader_lock(|| {
            let resolver = Resolver::new(mount);
            open_provider(&resolver, resolver.provider_of(entry), None, flags)
        });
    }
    callback::with_loader_lock(|| {
        let resolver = Resolver::new(mount);
        open_provider(
            &resolver,
            resolver.find_for_caller(text, caller),
            Some(text),
            flags,
        )
    })
}

fn open_provider(
    resolver: &Resolver,
    provider: Provider,
    alias: Option<&[u8]>,
    flags: c_int,
) -> Option<Opened> {
    match provider {
        Provider::Host => None,
        Provider::Program => Some(open_on_host(None, flags)),
        Provider::Loaded(name) => Some(open_on_host(Some(&name), flags)),
        Provider::Bundled(_) if flags & libc::RTLD_NOLOAD != 0 => Some(Ok(std::ptr::null_mut())),
        Provider::Bundled(entry) => Some(
            resolver
                .closure(entry, alias)
                .and_then(|all| load(resolver.mount, &all, flags)),
        ),
    }
}

/// An in-memory file for `ld.so` to open.
struct MemoryFile {
    file: Fd,
    name: CString,
}

impl MemoryFile {
    fn new() -> system::Result<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let file = Fd::in_memory(false)?;
        // `ld.so` would take a name that it has seen before for the library that it loaded then.
        let unique = spelling::encode(COUNT.fetch_add(1, Relaxed));
        let name = [
            b"/proc/self/fd",
            unique.as_c_str().to_bytes(),
            format!("/{}", file.0).as_bytes(),
        ]
        .concat();
        Ok(Self {
            file,
            name: CString::new(name).unwrap_or_default(),
        })
    }
}

/// The descriptors that one load needs.
struct Scaffolding {
    /// `None` if libraries must be copied.
    source: Option<BundleFile>,
    helper: MemoryFile,
    /// One for each library's stub.
    files: Vec<MemoryFile>,
    open_files: Option<RaisedLimit>,
}

impl Scaffolding {
    /// Raises the limit on descriptors only if it must, because children that other threads start inherit it.
    fn new(mount: &Mount, count: usize) -> system::Result<Self> {
        match Self::within(None, mount, count) {
            Err(Errno(libc::EMFILE)) => Self::within(RaisedLimit::open_files(), mount, count),
            made => made,
        }
    }

    fn within(
        open_files: Option<RaisedLimit>,
        mount: &Mount,
        count: usize,
    ) -> system::Result<Self> {
        let may_map = !mount.copy_libraries && helper::is_relocated_first();
        let source = if may_map {
            BundleFile::open(mount)
        } else {
            None
        };
        let helper = helper::create(None)?;
        let files = (0..count)
            .map(|_| MemoryFile::new())
            .collect::<system::Result<_>>()?;
        // `ld.so` needs one more, to open each file by its name.
        drop(Fd(system::control(
            helper.file.0,
            libc::F_DUPFD_CLOEXEC,
            0,
        )?));
        Ok(Self {
            source,
            helper,
            files,
            open_files,
        })
    }
}

/// Loads the first library and the others, which it needs.
fn load(mount: &Mount, libraries: &[Library], flags: c_int) -> Opened {
    let explain = |errno: Errno| {
        let remedy = match errno.0 {
            libc::EMFILE => "; raise `ulimit -n`",
            libc::EFBIG => "; raise `ulimit -f`, which also limits in-memory files",
            _ => "",
        };
        let reason = format!(
            ": cannot make an in-memory file to load it from: {}{remedy}",
            std::io::Error::from(errno)
        );
        [&libraries[0].path[..], reason.as_bytes()].concat()
    };
    let Scaffolding {
        source,
        helper,
        files,
        open_files,
    } = Scaffolding::new(mount, libraries.len()).map_err(explain)?;
    let names: Vec<CString> = files.iter().map(|file| file.name.clone()).collect();

    let mut parsed = Vec::new();
    for (library, MemoryFile { file, .. }) in libraries.iter().zip(&files) {
        let elf = library.elf()?;
        let in_place = source.is_some() && can_be_mapped(library.entry);
        let links = library.links(
            &names,
            mount.options.launched.then_some(RUNTIME),
            &helper.name,
        );
        let stub = stub::Stub::new(&elf, &links, in_place);
        stub.write(file).map_err(explain)?;
        parsed.push((elf, in_place, stub.body()));
    }

    // These are gone, and the limit is back as it was, before any constructor runs.
    let mut scaffolding = Some((files, helper, open_files));
    let mut finish = || {
        let Some((files, ..)) = &scaffolding.take() else {
            return 0;
        };
        for object in link_map::objects() {
            let Some(index) = names.iter().position(|name| **name == *object.name()) else {
                continue;
            };
            let (library, (elf, in_place, body)) = (&libraries[index], &parsed[index]);
            if let Some(source) = source.as_ref().filter(|_| *in_place) {
                // SAFETY: `ld.so` has reserved the library's addresses, and has not begun to relocate it.
                unsafe { source.map(library.entry, elf, object.bias()) };
                files[index].file.discard(body.clone());
            }
            adopt(object, library.entry, Some(elf));
        }
        0
    };
    let opened = callback::on_relocation(&mut finish, || open_on_host(Some(&names[0]), flags));
    if opened.is_ok() {
        // Where the helper's relocation did not reach us, nothing was left to map, but the names are still wrong.
        finish();
    }
    opened.map_err(|message| {
        names
            .iter()
            .zip(libraries)
            .fold(message, |message, (name, library)| {
                replace(message, name, &library.path)
            })
    })
}

/// Replaces the stub's name, where it is not the start of a longer one.
fn replace(message: Vec<u8>, name: &CStr, path: &[u8]) -> Vec<u8> {
    let Some(start) = system::find(&message, name.to_bytes()) else {
        return message;
    };
    let rest = &message[start + name.count_bytes()..];
    let kept = if rest.first().is_some_and(u8::is_ascii_digit) {
        name.to_bytes()
    } else {
        path
    };
    [&message[..start], kept, &replace(rest.to_vec(), name, path)].concat()
}

/// Gives a loaded object its entry's name, wherever the program can ask for it.
fn adopt(object: Object, entry: Entry, elf: Option<&Elf>) {
    object.rename(&path_of(entry));
    let end = elf
        .and_then(|elf| elf.loads().last())
        .map_or(entry.size(), |load| load.memory_end());
    memory_map::record(object.bias()..object.bias().wrapping_add(end), entry);
}

/// Names the libraries that the launcher copied, shares their code, and closes the descriptors that it left open for `ld.so`.
pub fn adopt_preloads(mount: &Mount) {
    let number = |object: &Object| {
        object
            .name()
            .to_str()
            .ok()?
            .strip_prefix("/proc/self/fd/../fd/")?
            .parse()
            .ok()
    };
    let copies = link_map::objects().filter_map(|object| Some((Fd(number(&object)?), object)));
    let source = (!mount.copy_libraries)
        .then(|| BundleFile::open(mount))
        .flatten();
    for ((file, object), path) in copies.zip(mount.bundle.raw_settings().all(settings::PRELOAD)) {
        if let Some(entry) = intact(mount.bundle.get(path)) {
            let elf = entry
                .raw()
                .filter(|_| can_be_mapped(entry))
                .and_then(|bytes| Elf::parse(bytes).ok());
            if let Some((source, elf)) = source.as_ref().zip(elf.as_ref()) {
                // SAFETY: the launcher copied the preloads in this order.
                unsafe { source.share(entry, elf, object.bias(), &file) };
            }
            adopt(object, entry, elf.as_ref());
        }
    }
}

/// The directory of a library that came from the bundle.
///
/// # Safety
/// `handle` must come from `dlopen`.
pub unsafe fn origin(handle: *mut c_void) -> Option<Vec<u8>> {
    // SAFETY: the caller vouches for the handle.
    let object = unsafe { Object::from_handle(handle) }?;
    let path = Some(object.name().to_bytes()).filter(|path| path.starts_with(ROOT.as_bytes()))?;
    Some(closure::directory_of(path).to_vec())
}
