//! Has `ld.so` load the stubs of a closure, and fills them in.

use std::ffi::{CString, c_int};

use pyembed_format::ROOT;

use super::closure::{Library, complaint};
use super::debugger::Debugger;
use super::host::{MemoryFile, Message, Opened, RUNTIME, open_on_host};
use super::segments::{self, BundleFile};
use super::stub::Stub;
use super::{callback, helper, library, link_map, memory_map};
use crate::limits::RaisedLimit;
use crate::mounted::Mount;
use crate::paths::intact;
use crate::system::{self, Errno, Fd};

/// The descriptors that one load needs.
struct Scaffolding {
    /// `None` if libraries must be copied.
    source: Option<BundleFile>,
    helper: MemoryFile,
    /// One for each library's stub.
    files: Vec<MemoryFile>,
    _open_files: Option<RaisedLimit>,
}

impl Scaffolding {
    /// Raises the limit on descriptors only if it must: children of other threads inherit it.
    fn new(mount: &Mount, count: usize) -> system::Result<Self> {
        match Self::within(None, mount, count) {
            Err(Errno(libc::EMFILE)) => Self::within(RaisedLimit::open_files(), mount, count),
            made => made,
        }
    }

    fn within(limit: Option<RaisedLimit>, mount: &Mount, count: usize) -> system::Result<Self> {
        let may_map = !mount.copy_libraries && helper::is_relocated_first();
        let source = if may_map {
            BundleFile::open(mount)
        } else {
            None
        };
        let helper = if crate::library::is_this() {
            helper::with_constructor()?
        } else {
            helper::create(&[])?
        };
        let mut files = Vec::new();
        for _ in 0..count {
            files.push(MemoryFile::new()?);
        }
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
            _open_files: limit,
        })
    }

    /// The file to map this library from, if its stub can do without its contents.
    fn source_for(&self, library: &Library) -> Option<&BundleFile> {
        self.source
            .as_ref()
            .filter(|_| library.entry.can_be_mapped())
    }

    /// Maps the segments of the stubs that `ld.so` has loaded, and gives them their true names.
    fn fill_in(self, mount: &Mount, libraries: &[Library], stubs: &[Stub]) {
        let debugger = Debugger::find();
        for object in link_map::objects() {
            if *object.name() == *self.helper.name {
                object.rename(&helpers_name(mount));
                // SAFETY: no other object has that name.
                unsafe { helper::free_file(object, &self.helper) };
            }
            let Some(place) = self
                .files
                .iter()
                .position(|file| *file.name == *object.name())
            else {
                continue;
            };
            let (library, stub) = (&libraries[place], &stubs[place]);
            if let Some(source) = self.source_for(library) {
                // SAFETY: `ld.so` has reserved the library's addresses, and has not begun to
                // relocate it.
                unsafe { source.at(library.entry).map(stub.elf(), object.bias()) };
                self.files[place].file.discard(stub.body());
                if is_interpreter(mount, library) {
                    segments::populate_data(stub.elf(), object.bias());
                }
            }
            memory_map::adopt(object, library.entry, Some(stub.elf()));
            if let Some(debugger) = debugger {
                debugger.add(library.entry, object.bias());
            }
        }
        if let Some(debugger) = debugger {
            debugger.libraries_changed();
        }
    }
}

fn is_interpreter(mount: &Mount, library: &Library) -> bool {
    let interpreter = intact(mount.bundle.get(mount.bundle.settings().executable));
    interpreter.is_some_and(|entry| entry.id() == library.entry.id())
}

/// Tools open every object by its name, and a helper's descriptor is about to be reused. The
/// runtime's name stands in, since helpers are part of that.
fn helpers_name(mount: &Mount) -> Vec<u8> {
    match mount.bundle.settings().preloads.iter().next() {
        Some(runtime) => runtime.absolute_parts().concat(),
        None => [ROOT.as_bytes(), b"/.packager/helper"].concat(),
    }
}

/// Loads the first library and the others, which it needs.
pub fn all(mount: &Mount, libraries: &[Library], flags: c_int) -> Opened {
    let explain = |errno| no_memory_file(&libraries[0], errno);
    let scaffolding = Scaffolding::new(mount, libraries.len()).map_err(explain)?;
    let names: Vec<CString> = scaffolding
        .files
        .iter()
        .map(|file| file.name.clone())
        .collect();
    let runtime = mount.options.launched.then_some(RUNTIME);
    let mut stubs = Vec::new();
    for (library, memory) in libraries.iter().zip(&scaffolding.files) {
        let links = library.links(&names, runtime, &scaffolding.helper.name);
        let stub = Stub::new(
            &library.elf()?,
            &links,
            scaffolding.source_for(library).is_some(),
        );
        stub.write(&memory.file).map_err(explain)?;
        stubs.push(stub);
    }

    // The descriptors are closed, and the limit is back as it was, before any constructor runs.
    let mut scaffolding = Some(scaffolding);
    let mut to_redirect = Some(libraries);
    let mut next_step = || {
        if let Some(scaffolding) = scaffolding.take() {
            scaffolding.fill_in(mount, libraries, &stubs);
        } else if let Some(libraries) = to_redirect.take() {
            library::redirect(libraries);
        }
        callback::as_constructor()
    };
    match callback::on_relocation(&mut next_step, || open_on_host(Some(&names[0]), flags)) {
        Ok(handle) => {
            // Where the helper's relocation does not reach us, the libraries were copied, but
            // their names are still wrong.
            next_step();
            Ok(handle)
        }
        Err(mut message) => {
            if let Some(debugger) = Debugger::find() {
                debugger.forget_unloaded();
            }
            for (name, library) in names.iter().zip(libraries) {
                message = replace_name(&message, name.to_bytes(), &library.path);
            }
            Err(message)
        }
    }
}

fn no_memory_file(library: &Library, errno: Errno) -> Message {
    let remedy = match errno.0 {
        libc::EMFILE => "; raise `ulimit -n`",
        libc::EFBIG => "; raise `ulimit -f`, which also limits in-memory files",
        _ => "",
    };
    let error = std::io::Error::from(errno);
    complaint(
        &library.path,
        &format!("cannot make an in-memory file to load it from: {error}{remedy}"),
    )
}

/// Replaces a stub's name, which ends in a number, where it is not the start of a longer one.
fn replace_name(mut message: &[u8], name: &[u8], path: &[u8]) -> Message {
    let mut replaced = Vec::new();
    while let Some(start) = system::find(message, name) {
        replaced.extend(&message[..start]);
        message = &message[start + name.len()..];
        let goes_on = message.first().is_some_and(u8::is_ascii_digit);
        replaced.extend(if goes_on { name } else { path });
    }
    replaced.extend(message);
    replaced
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_names_of_stubs_are_replaced() {
        let replaced = super::replace_name(b"/fd/1: needed by /fd/12 and /fd/1", b"/fd/1", b"a.so");
        assert_eq!(replaced, b"a.so: needed by /fd/12 and a.so");
    }
}
