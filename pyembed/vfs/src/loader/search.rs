//! Finds the library that a name means, by `ld.so`'s rules, as far as the bundle has it.

use std::ffi::CString;

use pyembed_format::elf::{self, DT_RPATH, DT_RUNPATH, DT_SONAME};
use pyembed_format::{Entry, ROOT};

use super::link_map::{self, Object};
use super::stub::{DT_ALIAS, DT_BUNDLE_PATH};
use super::{carried, names};
use crate::mounted::Mount;

/// Where a library comes from.
pub enum Provider {
    /// `ld.so` knows it, or can look for it.
    Host,
    /// It is libpython, whose symbols the program has.
    Program,
    /// It came from the bundle earlier, and has this name.
    Loaded(CString),
    Bundled(Entry<'static>),
}

pub fn directory_of(path: &[u8]) -> &[u8] {
    let end = path.iter().rposition(|&byte| byte == b'/').unwrap_or(0);
    &path[..end]
}

/// Replaces `$ORIGIN` in `path` with the directory of `library`.
pub fn expand_origin(path: &[u8], library: &[u8]) -> Vec<u8> {
    match elf::strip_origin(path) {
        Some(rest) => [directory_of(library), rest].concat(),
        None => path.to_vec(),
    }
}

/// It may exist only under `ld.so`'s lock.
pub struct Search {
    pub mount: &'static Mount,
    loaded: Vec<Object>,
}

impl Search {
    pub fn new(mount: &'static Mount) -> Self {
        Self {
            mount,
            loaded: link_map::objects().collect(),
        }
    }

    pub fn provider_of(&self, entry: Entry<'static>) -> Provider {
        let path = names::path_in_bundle(entry);
        let real_path = names::real_path(self.mount, entry);
        let is_it = |object: &&Object| {
            object.name().to_bytes() == path || Some(object.name()) == real_path.as_deref()
        };
        match self.loaded.iter().find(is_it) {
            Some(object) => Provider::Loaded(object.name().into()),
            None => Provider::Bundled(entry),
        }
    }

    /// Finds what the code at the address `caller` means by `name`.
    pub fn for_caller(&self, name: &[u8], caller: usize) -> Provider {
        let Some(caller) = Object::containing(caller) else {
            return self.find(name, b"", b"");
        };
        let Some(asker) = names::from_real_path(self.mount, caller.name().to_bytes()) else {
            let directories = caller.text(DT_BUNDLE_PATH).unwrap_or_default();
            return self.find(name, caller.name().to_bytes(), directories);
        };
        // It was loaded from its real file, so no stub has worked its directories out.
        let search_path = caller.text(DT_RUNPATH).or(caller.text(DT_RPATH));
        let directories: Vec<Vec<u8>> = search_path
            .unwrap_or_default()
            .split(|&byte| byte == b':')
            .map(|directory| expand_origin(directory, &asker))
            .collect();
        self.find(name, &asker, &directories.join(&b':'))
    }

    /// Finds what the library at the path `asker` means by `name`. Colons separate `directories`.
    pub fn find(&self, name: &[u8], asker: &[u8], directories: &[u8]) -> Provider {
        if carried::is_left_to_ld_so(name) {
            return Provider::Host;
        }
        if name.contains(&b'/') {
            return self
                .file_at(&expand_origin(name, asker))
                .unwrap_or(Provider::Host);
        }
        for object in &self.loaded {
            if object.text(DT_SONAME) == Some(name) || object.text(DT_ALIAS) == Some(name) {
                let is_bundled = object.name().to_bytes().starts_with(ROOT.as_bytes());
                return if is_bundled {
                    Provider::Loaded(object.name().into())
                } else {
                    Provider::Host
                };
            }
        }
        if name.starts_with(b"libpython3") {
            return Provider::Program;
        }
        // The distribution's libraries stand in for the system's.
        let default = [ROOT.as_bytes(), b"/lib"].concat();
        for directory in directories
            .split(|&byte| byte == b':')
            .chain([&default[..]])
            .chain(carried::directory())
        {
            if let Some(provider) = self.file_at(&[directory, b"/", name].concat()) {
                return provider;
            }
        }
        Provider::Host
    }

    fn file_at(&self, path: &[u8]) -> Option<Provider> {
        let entry = self.mount.find(path)?;
        entry.is_file().then(|| self.provider_of(entry))
    }
}
