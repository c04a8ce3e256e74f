//! Takes over the interpreter, and the libraries that the launcher copied for `ld.so`.

use std::ffi::{CStr, CString};

use pyembed_format::elf::{Elf, PRELOAD_PREFIX};
use pyembed_format::{BundlePath, Entry};

use super::debugger::Debugger;
use super::link_map::{self, Object};
use super::segments::{BundleFile, Original};
use super::{carried, memory_map, names};
use crate::mounted::Mount;
use crate::paths::intact;
use crate::system::Fd;

/// Names them, shares their code, and closes the descriptors that the launcher left open.
pub fn adopt_preloads(mount: &'static Mount) {
    let source = if mount.copy_libraries {
        None
    } else {
        BundleFile::open(mount)
    };
    // They were loaded in the order of the settings.
    let settings = mount.bundle.settings();
    let mut paths = settings
        .preloads
        .iter()
        .chain(settings.glibc.preloads.iter());
    for object in link_map::objects() {
        let Some(copy) = descriptor_of(&object) else {
            continue;
        };
        if let Some(entry) = paths.next().and_then(|path| intact(mount.bundle.get(path))) {
            adopt_library(mount, object, entry, source.as_ref(), &copy);
        }
    }
    if let Some(program) = link_map::objects().next()
        && let Some(entry) = intact(mount.bundle.get(mount.bundle.settings().executable))
    {
        adopt_interpreter(mount, program, entry);
    }
    carried::take_over(mount);
}

fn adopt_library(
    mount: &Mount,
    object: Object,
    entry: Entry<'static>,
    source: Option<&BundleFile>,
    copy: &Fd,
) {
    let elf = mappable(entry);
    memory_map::adopt(object, entry, elf.as_ref());
    let real_path = names::real_path(mount, entry);
    let real_file = real_path.as_deref().and_then(open);
    if let Some(elf) = &elf {
        let from_disk = real_file.as_ref().map(Original::whole);
        let from_bundle = source.map(|source| source.at(entry));
        for original in [from_disk, from_bundle].into_iter().flatten() {
            // SAFETY: the object was loaded from this copy of this entry.
            if unsafe { original.share(elf, object.bias(), Some(copy)) } {
                break;
            }
        }
    }
    if let Some(path) = real_path {
        object.rename(path.to_bytes());
    } else if let Some(debugger) = Debugger::find() {
        debugger.add(entry, object.bias());
    }
}

fn adopt_interpreter(mount: &'static Mount, program: Object, entry: Entry<'static>) {
    if let Some(file) = interpreters_real_file(mount, entry)
        && let Some(elf) = mappable(entry)
    {
        // SAFETY: the launcher has mapped the program from this entry.
        unsafe { Original::whole(&file).share(&elf, program.bias(), None) };
    }
    if let Some(debugger) = Debugger::find() {
        debugger.add(entry, program.bias());
        debugger.share_link_map(program);
    }
}

/// Tools look for CPython in the program's own file, or else in one that is named as `libpython`
/// is. So the interpreter is placed under such a name, beside the runtime.
fn interpreters_real_file(mount: &'static Mount, entry: Entry) -> Option<Fd> {
    let root = mount.placed_root()?.to_bytes();
    let preloads = mount.bundle.settings().preloads;
    let is_python = |library: &BundlePath| library.name().starts_with(b"libpython");
    if preloads.iter().any(is_python) {
        // The library has that name already, and a second one would mislead them.
        return None;
    }
    let directory = preloads.iter().next()?.parent()?.as_bytes();
    let path = [root, b"/", directory, b"/lib", entry.name(), b".so"].concat();
    open(&CString::new(path).ok()?)
}

/// Code whose real file cannot be opened keeps running from the bundle.
fn open(path: &CStr) -> Option<Fd> {
    Fd::open(path, libc::O_CLOEXEC).ok()
}

/// The descriptor that the object was loaded from, if it has a name that the launcher gave.
fn descriptor_of(object: &Object) -> Option<Fd> {
    let number = object.name().to_str().ok()?.strip_prefix(PRELOAD_PREFIX)?;
    number.parse().ok().map(Fd)
}

/// A library that we cannot map or read keeps running from its copy.
fn mappable(entry: Entry<'_>) -> Option<Elf<'_>> {
    if !entry.can_be_mapped() {
        return None;
    }
    Elf::parse(entry.stored()).ok()
}
