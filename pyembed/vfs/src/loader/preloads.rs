//! Takes over the libraries that the launcher copied for `ld.so`.

use pyembed_format::Entry;
use pyembed_format::elf::Elf;

use super::link_map::{self, Object};
use super::memory_map;
use super::segments::{BundleFile, can_be_mapped};
use crate::mounted::Mount;
use crate::paths::intact;
use crate::system::Fd;

/// Names them, shares their code, and closes the descriptors that the launcher left open.
pub fn adopt_preloads(mount: &Mount) {
    let source = if mount.copy_libraries {
        None
    } else {
        BundleFile::open(mount)
    };
    // They were loaded in the order of the setting.
    let mut paths = mount.bundle.settings().preloads.iter();
    for object in link_map::objects() {
        let Some(copy) = descriptor_of(&object) else {
            continue;
        };
        let Some(entry) = paths.next().and_then(|path| intact(mount.bundle.get(path))) else {
            continue;
        };
        let elf = mappable(entry);
        if let (Some(source), Some(elf)) = (&source, &elf) {
            // SAFETY: the object was loaded from this copy of this entry.
            unsafe { source.share(entry, elf, object.bias(), &copy) };
        }
        memory_map::adopt(object, entry, elf.as_ref());
    }
}

/// The descriptor that the object was loaded from, if it has a name that the launcher gave.
fn descriptor_of(object: &Object) -> Option<Fd> {
    let number = object
        .name()
        .to_str()
        .ok()?
        .strip_prefix("/proc/self/fd/../fd/")?;
    number.parse().ok().map(Fd)
}

/// A library that we cannot map or read keeps running from its copy.
fn mappable(entry: Entry<'_>) -> Option<Elf<'_>> {
    if !can_be_mapped(entry) {
        return None;
    }
    Elf::parse(entry.stored()).ok()
}
