//! Gathers a library, and all that it needs from the bundle and that is not yet loaded.

use std::borrow::Cow;
use std::ffi::{CStr, CString};

use pyembed_format::elf::{DT_RUNPATH, DT_SONAME, DT_STRTAB, ET_DYN, Elf};
use pyembed_format::{Entry, ROOT};

use super::host::Message;
use super::names::path_in_bundle;
use super::search::{Provider, Search, expand_origin};
use super::stub::Links;
use crate::contents;

type Directories = Vec<Vec<u8>>;

/// What stands for one of a library's `DT_NEEDED` entries.
enum Dependency {
    /// A library that `ld.so` finds by this name.
    Named(Vec<u8>),
    /// The library at this place in the closure.
    New(usize),
    /// The program has its symbols.
    Satisfied,
}

/// Where a library's own dependencies are looked for.
#[derive(Debug, Default, PartialEq)]
struct SearchPaths {
    /// Directories in the bundle, separated by colons.
    in_bundle: Vec<u8>,
    /// The others, which `ld.so` searches.
    on_host: Vec<u8>,
    /// What its dependencies inherit.
    handed_down: Directories,
}

impl SearchPaths {
    /// A `DT_RPATH` also holds for dependencies. A `DT_RUNPATH` does not, and it replaces what the
    /// library has inherited.
    fn new(own: Directories, is_runpath: bool, inherited: Directories) -> Self {
        let (mut in_bundle, on_host): (Directories, Directories) = own
            .into_iter()
            .partition(|directory| directory.starts_with(ROOT.as_bytes()));
        let handed_down = if is_runpath {
            inherited
        } else {
            for directory in inherited {
                if !in_bundle.contains(&directory) {
                    in_bundle.push(directory);
                }
            }
            in_bundle.clone()
        };
        Self {
            in_bundle: in_bundle.join(&b':'),
            on_host: on_host.join(&b':'),
            handed_down,
        }
    }
}

/// A library that is about to be loaded.
pub struct Library {
    pub entry: Entry<'static>,
    pub path: Vec<u8>,
    bytes: Cow<'static, [u8]>,
    /// The bare name under which it was asked for.
    alias: Option<Vec<u8>>,
    soname: Option<Vec<u8>>,
    search_paths: SearchPaths,
    dependencies: Vec<Dependency>,
}

impl Library {
    fn read(
        entry: Entry<'static>,
        alias: Option<&[u8]>,
        inherited: Directories,
    ) -> Result<Self, Message> {
        let path = path_in_bundle(entry);
        let bytes = contents::read(entry).map_err(|_| complaint(&path, "cannot read file data"))?;
        let elf = parse(&bytes, &path)?;
        let own = elf
            .search_path()
            .map(|directory| expand_origin(directory, &path))
            .collect();
        Ok(Self {
            entry,
            alias: alias
                .filter(|name| !name.contains(&b'/'))
                .map(<[u8]>::to_vec),
            soname: elf.text(DT_SONAME).map(<[u8]>::to_vec),
            search_paths: SearchPaths::new(own, elf.value(DT_RUNPATH).is_some(), inherited),
            dependencies: Vec::new(),
            bytes,
            path,
        })
    }

    pub fn elf(&self) -> Result<Elf<'_>, Message> {
        parse(&self.bytes, &self.path)
    }

    /// Whether it needs something that `ld.so` would not find by the name in its real file.
    pub fn needs_stub(&self) -> bool {
        self.dependencies.iter().any(|dependency| match dependency {
            Dependency::Named(name) => name.starts_with(ROOT.as_bytes()),
            Dependency::New(_) => false,
            Dependency::Satisfied => true,
        })
    }

    fn answers_to(&self, name: &[u8]) -> bool {
        self.alias.as_deref() == Some(name) || self.soname.as_deref() == Some(name)
    }

    /// `stubs` are the names of the closure's stubs. The runtime goes first, so that its functions
    /// are found even with `RTLD_DEEPBIND`.
    pub fn links<'a>(
        &'a self,
        stubs: &'a [CString],
        runtime: Option<&'a CStr>,
        helper: &'a CStr,
    ) -> Links<'a> {
        let needed = self.dependencies.iter().map(|dependency| match dependency {
            Dependency::Named(name) => Some(&name[..]),
            Dependency::New(place) => Some(stubs[*place].to_bytes()),
            Dependency::Satisfied => None,
        });
        Links {
            first: runtime.map(CStr::to_bytes),
            needed: needed.collect(),
            last: helper.to_bytes(),
            alias: self.alias.as_deref(),
            bundle_path: &self.search_paths.in_bundle,
            host_path: &self.search_paths.on_host,
        }
    }
}

/// In the words of `ld.so`.
fn parse<'a>(bytes: &'a [u8], path: &[u8]) -> Result<Elf<'a>, Message> {
    let elf = Elf::parse(bytes).map_err(|reason| complaint(path, reason))?;
    if elf.header.kind != ET_DYN {
        return Err(complaint(path, "cannot dynamically load executable"));
    }
    if elf.value(DT_STRTAB).is_none() {
        return Err(complaint(path, "object file has no dynamic section"));
    }
    Ok(elf)
}

pub fn complaint(path: &[u8], reason: &str) -> Message {
    [path, b": ", reason.as_bytes()].concat()
}

/// `entry` first, and the rest breadth first, as `ld.so` would load them.
pub fn of(
    entry: Entry<'static>,
    alias: Option<&[u8]>,
    search: &Search,
) -> Result<Vec<Library>, Message> {
    let mut libraries = vec![Library::read(entry, alias, Vec::new())?];
    let mut asker = 0;
    while asker < libraries.len() {
        let needed: Vec<Vec<u8>> = libraries[asker]
            .elf()?
            .needed()
            .map(<[u8]>::to_vec)
            .collect();
        for name in needed {
            let dependency = satisfy(&mut libraries, asker, name, search)?;
            libraries[asker].dependencies.push(dependency);
        }
        asker += 1;
    }
    Ok(libraries)
}

/// Finds what the library at the place `asker` needs, and adds it if it is new.
fn satisfy(
    libraries: &mut Vec<Library>,
    asker: usize,
    name: Vec<u8>,
    search: &Search,
) -> Result<Dependency, Message> {
    if let Some(place) = libraries
        .iter()
        .position(|library| library.answers_to(&name))
    {
        return Ok(Dependency::New(place));
    }
    let asker = &libraries[asker];
    let entry = match search.find(&name, &asker.path, &asker.search_paths.in_bundle) {
        Provider::Host => return Ok(Dependency::Named(name)),
        Provider::Program => return Ok(Dependency::Satisfied),
        Provider::Loaded(path) => return Ok(Dependency::Named(path.into_bytes())),
        Provider::Bundled(entry) => entry,
    };
    if let Some(place) = libraries
        .iter()
        .position(|library| library.entry.id() == entry.id())
    {
        return Ok(Dependency::New(place));
    }
    let library = Library::read(entry, Some(&name), asker.search_paths.handed_down.clone())?;
    libraries.push(library);
    Ok(Dependency::New(libraries.len() - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn directories(names: &[&str]) -> Directories {
        names.iter().map(|name| name.as_bytes().to_vec()).collect()
    }

    #[test]
    fn an_rpath_is_inherited_and_a_runpath_is_not() {
        let own = directories(&["/__bundle__/own", "/opt/lib"]);
        let inherited = directories(&["/__bundle__/outer", "/__bundle__/own"]);

        let rpath = SearchPaths::new(own.clone(), false, inherited.clone());
        assert_eq!(rpath.in_bundle, b"/__bundle__/own:/__bundle__/outer");
        assert_eq!(rpath.on_host, b"/opt/lib");
        assert_eq!(
            rpath.handed_down,
            directories(&["/__bundle__/own", "/__bundle__/outer"])
        );

        let runpath = SearchPaths::new(own, true, inherited.clone());
        assert_eq!(runpath.in_bundle, b"/__bundle__/own");
        assert_eq!(runpath.handed_down, inherited);
    }
}
