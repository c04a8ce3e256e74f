//! The bundle as it is being put together: entries by path, and settings.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::Flags;
use rayon::prelude::*;

use super::blob::Blob;
use super::relocate::Relocation;

/// Whose a file is, which decides how it is treated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Distribution,
    Package,
    App,
    /// Made by the build.
    Packager,
}

pub struct File {
    pub origin: Origin,
    /// Where it came from, if from the disk.
    pub source: Option<PathBuf>,
    /// Missing until [`Tree::read_new_files`].
    contents: Option<Blob>,
    pub is_bytecode: bool,
}

pub enum Body {
    Directory,
    /// Leads to this path of the bundle.
    Link(Vec<u8>),
    File(File),
}

pub struct Item {
    pub body: Body,
    pub flags: Flags,
}

#[derive(Default)]
pub struct Tree {
    pub items: BTreeMap<Vec<u8>, Item>,
    pub settings: Vec<(&'static str, Vec<u8>)>,
}

impl File {
    pub fn on_disk(source: PathBuf, origin: Origin) -> Self {
        Self {
            origin,
            source: Some(source),
            contents: None,
            is_bytecode: false,
        }
    }

    pub fn made(bytes: impl Into<Vec<u8>>, origin: Origin) -> Self {
        Self {
            origin,
            source: None,
            contents: Some(Blob::in_memory(bytes.into())),
            is_bytecode: false,
        }
    }

    pub fn bytecode(contents: Blob, origin: Origin) -> Self {
        Self {
            origin,
            source: None,
            contents: Some(contents),
            is_bytecode: true,
        }
    }

    pub fn contents(&self) -> &Blob {
        self.contents
            .as_ref()
            .expect("files are read before they are used")
    }
}

impl Tree {
    pub fn set(&mut self, key: &'static str, value: impl AsRef<[u8]>) {
        self.settings.push((key, value.as_ref().to_vec()));
    }

    pub fn setting(&self, key: &str) -> impl Iterator<Item = &[u8]> {
        self.settings
            .iter()
            .filter(move |setting| setting.0 == key)
            .map(|setting| &setting.1[..])
    }

    /// Replaces whatever is at `path`, and adds the directories above it.
    pub fn insert(&mut self, path: impl Into<Vec<u8>>, body: Body, flags: Flags) {
        let path = path.into();
        let directory = parent(&path);
        if !directory.is_empty() && !self.items.contains_key(directory) {
            self.insert(directory, Body::Directory, Flags::NONE);
        }
        if !path.is_empty() {
            self.items.insert(path, Item { body, flags });
        }
    }

    pub fn add_file(&mut self, path: impl Into<Vec<u8>>, file: File) {
        self.insert(path, Body::File(file), Flags::NONE);
    }

    /// The real path of an entry: the links on the way to it, and at it, are followed.
    pub fn canonical(&self, path: &[u8]) -> Option<&[u8]> {
        match self.items.get_key_value(path) {
            Some((
                _,
                Item {
                    body: Body::Link(target),
                    ..
                },
            )) => self.items.get_key_value(target).map(|(path, _)| &path[..]),
            Some((path, _)) => Some(path),
            None => {
                let directory = Some(parent(path)).filter(|directory| !directory.is_empty())?;
                let real = self
                    .canonical(directory)
                    .filter(|real| *real != directory)?;
                self.canonical(&join(real, name(path)))
            }
        }
    }

    pub fn get(&self, path: &[u8]) -> Option<&Item> {
        self.items.get(self.canonical(path)?)
    }

    pub fn file(&self, path: &[u8]) -> Option<&File> {
        self.get(path).and_then(|item| {
            if let Body::File(file) = &item.body {
                Some(file)
            } else {
                None
            }
        })
    }

    pub fn is_directory(&self, path: &[u8]) -> bool {
        self.get(path)
            .is_some_and(|item| matches!(item.body, Body::Directory))
    }

    pub fn files(&self) -> impl Iterator<Item = (&[u8], &File)> {
        self.items.iter().filter_map(|(path, item)| {
            if let Body::File(file) = &item.body {
                Some((&path[..], file))
            } else {
                None
            }
        })
    }

    /// The path of everything below a directory.
    pub fn below<'a>(&'a self, directory: &[u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.items
            .range([directory, b"/"].concat()..[directory, b"0"].concat())
            .map(|(path, _)| &path[..])
    }

    /// The names in a directory.
    pub fn children<'a>(&'a self, directory: &[u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let start = directory.len() + 1;
        self.below(directory)
            .map(move |path| &path[start..])
            .filter(|name| !name.contains(&b'/'))
    }

    /// Also removes the links that lead nowhere afterwards.
    pub fn remove_where(&mut self, mut is_unwanted: impl FnMut(&[u8]) -> bool) {
        self.items.retain(|path, _| !is_unwanted(path));
        let is_dangling = |item: &Item| matches!(&item.body, Body::Link(target) if !self.items.contains_key(target));
        let dangling: Vec<_> = self
            .items
            .iter()
            .filter(|(_, item)| is_dangling(item))
            .map(|(path, _)| path.clone())
            .collect();
        dangling
            .iter()
            .for_each(|path| drop(self.items.remove(path)));
    }

    /// Hashes the files that have been added from the disk since the last call.
    pub fn read_new_files(&mut self, relocation: &Relocation) -> Result<()> {
        self.items.par_iter_mut().try_for_each(|(_, item)| {
            if let Body::File(File {
                origin,
                source: Some(source),
                contents: contents @ None,
                ..
            }) = &mut item.body
            {
                *contents = Some(if *origin == Origin::Distribution {
                    relocation.read(source)?
                } else {
                    Blob::of_file(source, u64::MAX)?
                });
            }
            Ok(())
        })
    }
}

pub fn join(directory: &[u8], name: &[u8]) -> Vec<u8> {
    if directory.is_empty() || name.is_empty() {
        [directory, name].concat()
    } else {
        [directory, b"/", name].concat()
    }
}

pub fn parent(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

pub fn name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// If `path` is `directory` or lies below it, the part below.
pub fn relative<'a>(path: &'a [u8], directory: &[u8]) -> Option<&'a [u8]> {
    let rest = path.strip_prefix(directory)?;
    if rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix(b"/")
    }
}

/// Resolves `.` and `..`. Gives nothing for a path that leaves the bundle.
pub fn normalize(path: &[u8]) -> Option<Vec<u8>> {
    let mut names = Vec::new();
    for name in path.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." => drop(names.pop()?),
            name => names.push(name),
        }
    }
    Some(names.join(&b'/'))
}

pub fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn as_path(path: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(path))
}
