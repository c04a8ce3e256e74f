//! Finds what a library needs, by `ld.so`'s rules, as far as the bundle has it.

use std::borrow::Cow;
use std::ffi::{CStr, CString};

use pyembed_format::elf::{self, DT_RUNPATH, DT_SONAME, Elf};
use pyembed_format::{Entry, ROOT};

use super::link_map::{self, Object};
use super::stub::{DT_ALIAS, DT_BUNDLE_PATH, Links};
use crate::contents;
use crate::mount::{Mount, intact, path_of};
use crate::resolve::{self, Lookup};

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

enum Dependency {
    Named(Vec<u8>),
    /// Another library of the same closure.
    New(usize),
    Satisfied,
}

/// A library that is about to be loaded.
pub struct Library {
    pub entry: Entry<'static>,
    pub path: Vec<u8>,
    bytes: Cow<'static, [u8]>,
    /// The name under which it was asked for.
    alias: Option<Vec<u8>>,
    /// The `RPATH` directories of the libraries that led to it, which it inherits.
    inherited: Vec<Vec<u8>>,
    bundle_path: Vec<u8>,
    host_path: Vec<u8>,
    dependencies: Vec<Dependency>,
}

impl Library {
    fn new(
        entry: Entry<'static>,
        alias: Option<&[u8]>,
        inherited: Vec<Vec<u8>>,
    ) -> Result<Self, Vec<u8>> {
        let path = path_of(entry);
        let bytes =
            contents::read(entry).map_err(|_| [&path[..], b": cannot read file data"].concat())?;
        let alias = alias
            .filter(|name| !name.contains(&b'/'))
            .map(<[u8]>::to_vec);
        Ok(Self {
            entry,
            path,
            bytes,
            alias,
            inherited,
            bundle_path: vec![],
            host_path: vec![],
            dependencies: vec![],
        })
    }

    pub fn elf(&self) -> Result<Elf<'_>, Vec<u8>> {
        let checked = Elf::parse(&self.bytes).and_then(|elf| match elf.value(elf::DT_STRTAB) {
            _ if elf.header.kind != elf::ET_DYN => Err("cannot dynamically load executable"),
            Some(_) => Ok(elf),
            None => Err("object file has no dynamic section"),
        });
        checked.map_err(|reason| [&self.path[..], b": ", reason.as_bytes()].concat())
    }

    /// `names` are those of the closure's stubs. The runtime goes first, to be found even with `RTLD_DEEPBIND`.
    pub fn links<'a>(
        &'a self,
        names: &'a [CString],
        runtime: Option<&'a CStr>,
        helper: &'a CStr,
    ) -> Links<'a> {
        let needed = self.dependencies.iter().map(|dependency| match dependency {
            Dependency::Named(name) => Some(&name[..]),
            Dependency::New(index) => Some(names[*index].to_bytes()),
            Dependency::Satisfied => None,
        });
        Links {
            first: runtime.map(CStr::to_bytes),
            needed: needed.collect(),
            last: helper.to_bytes(),
            alias: self.alias.as_deref(),
            bundle_path: &self.bundle_path,
            host_path: &self.host_path,
        }
    }
}

pub fn directory_of(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

fn expand_origin(path: &[u8], library: &[u8]) -> Vec<u8> {
    elf::strip_origin(path).map_or_else(
        || path.to_vec(),
        |rest| [directory_of(library), rest].concat(),
    )
}

pub struct Resolver {
    pub mount: &'static Mount,
    loaded: Vec<Object>,
}

impl Resolver {
    pub fn new(mount: &'static Mount) -> Self {
        Self {
            mount,
            loaded: link_map::objects().collect(),
        }
    }

    pub fn provider_of(&self, entry: Entry<'static>) -> Provider {
        let path = path_of(entry);
        let loaded = self
            .loaded
            .iter()
            .find(|object| object.name().to_bytes() == path);
        loaded.map_or(Provider::Bundled(entry), |object| {
            Provider::Loaded(object.name().into())
        })
    }

    /// Finds what the code at `caller` means by `name`.
    pub fn find_for_caller(&self, name: &[u8], caller: usize) -> Provider {
        let caller = Object::containing(caller);
        let directories = caller
            .as_ref()
            .and_then(|caller| caller.text(DT_BUNDLE_PATH))
            .unwrap_or_default();
        self.find(
            name,
            caller
                .as_ref()
                .map(Object::name)
                .unwrap_or_default()
                .to_bytes(),
            directories,
        )
    }

    fn find(&self, name: &[u8], asker: &[u8], directories: &[u8]) -> Provider {
        let file_at = |path: &[u8]| match intact(resolve::absolute(self.mount.root, path)) {
            Some(Lookup::Found(entry)) if entry.is_file() => Some(self.provider_of(entry)),
            _ => None,
        };
        if elf::is_part_of_glibc(name) {
            return Provider::Host;
        }
        if name.contains(&b'/') {
            return file_at(&expand_origin(name, asker)).unwrap_or(Provider::Host);
        }
        let answers = |object: &&Object| {
            [DT_SONAME, DT_ALIAS]
                .iter()
                .any(|&tag| object.text(tag) == Some(name))
        };
        if let Some(object) = self.loaded.iter().find(answers) {
            let is_ours = object.name().to_bytes().starts_with(ROOT.as_bytes());
            return if is_ours {
                Provider::Loaded(object.name().into())
            } else {
                Provider::Host
            };
        }
        if name.starts_with(b"libpython3") {
            return Provider::Program;
        }
        // The distribution's libraries stand in for the system's.
        let default = [ROOT.as_bytes(), b"/lib"].concat();
        let mut directories = directories
            .split(|&byte| byte == b':')
            .chain([&default[..]]);
        directories
            .find_map(|directory| file_at(&[directory, b"/", name].concat()))
            .unwrap_or(Provider::Host)
    }

    /// `entry` and all that it needs from the bundle and is not yet loaded, breadth first.
    pub fn closure(
        &self,
        entry: Entry<'static>,
        alias: Option<&[u8]>,
    ) -> Result<Vec<Library>, Vec<u8>> {
        let mut libraries = vec![Library::new(entry, alias, Vec::new())?];
        let mut sonames = vec![libraries[0].elf()?.text(DT_SONAME).map(<[u8]>::to_vec)];
        let mut index = 0;
        while let Some(library) = libraries.get(index) {
            let (elf, path) = (library.elf()?, library.path.clone());
            let needed: Vec<_> = elf.needed().map(<[u8]>::to_vec).collect();
            let directories = elf
                .search_path()
                .map(|directory| expand_origin(directory, &path));
            let (mut searched, on_host): (Vec<_>, Vec<_>) =
                directories.partition(|path| path.starts_with(ROOT.as_bytes()));
            let handed_down = if elf.value(DT_RUNPATH).is_some() {
                library.inherited.clone()
            } else {
                searched.extend(
                    library
                        .inherited
                        .iter()
                        .filter(|path| !searched.contains(path))
                        .cloned()
                        .collect::<Vec<_>>(),
                );
                searched.clone()
            };
            let bundle_path = searched.join(&b':');

            let mut dependencies = Vec::new();
            for name in needed {
                let answers = |(other, soname): (&Library, &Option<Vec<u8>>)| {
                    [&other.alias, soname]
                        .iter()
                        .any(|known| known.as_ref() == Some(&name))
                };
                let provider = match libraries.iter().zip(&sonames).position(answers) {
                    Some(known) => Provider::Bundled(libraries[known].entry),
                    None => self.find(&name, &path, &bundle_path),
                };
                dependencies.push(match provider {
                    Provider::Host => Dependency::Named(name),
                    Provider::Program => Dependency::Satisfied,
                    Provider::Loaded(name) => Dependency::Named(name.into_bytes()),
                    Provider::Bundled(entry) => match libraries
                        .iter()
                        .position(|other| other.entry.id() == entry.id())
                    {
                        Some(known) => Dependency::New(known),
                        None => {
                            let library = Library::new(entry, Some(&name), handed_down.clone())?;
                            sonames.push(library.elf()?.text(DT_SONAME).map(<[u8]>::to_vec));
                            libraries.push(library);
                            Dependency::New(libraries.len() - 1)
                        }
                    },
                });
            }
            let library = &mut libraries[index];
            (library.dependencies, library.bundle_path, library.host_path) =
                (dependencies, bundle_path, on_host.join(&b':'));
            index += 1;
        }
        Ok(libraries)
    }
}
