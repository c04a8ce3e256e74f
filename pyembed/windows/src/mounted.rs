//! The one bundle that this process runs, and what a path under its placed root names.

use std::ffi::CString;
use std::sync::OnceLock;

use pyembed_format::{Bundle, Entry};

use crate::{launch, process};

/// Both part the names in a path. The first is the one to write.
pub const SEPARATORS: &[u8] = b"\\/";
/// A program can add modules to the placed packages, as some do with generated ones.
pub const IS_READ_ONLY: bool = false;

/// How to serve a bundle. The launcher has placed it already, so none of these matters.
pub struct Options {
    pub interpreter: Option<CString>,
    pub launched: bool,
    pub runs_app: bool,
    pub skip_extraction: bool,
}

/// What a path names in the bundle.
#[derive(Clone, Copy)]
pub enum Lookup<'a> {
    Found(Entry<'a>),
    Absent,
}

impl Lookup<'_> {
    /// Whether nothing has this path.
    pub fn is_missing(self) -> bool {
        matches!(self, Self::Absent)
    }
}

static BUNDLE: OnceLock<&'static Bundle<'static>> = OnceLock::new();

/// The error is a sentence for the user.
pub fn mount(bundle: &'static Bundle<'static>, _: Options) -> Result<(), String> {
    let installed = BUNDLE.set(bundle);
    installed.map_err(|_| "a bundle is already in use in this process".to_owned())
}

/// The bundle, once it is mounted.
pub fn bundle() -> Option<&'static Bundle<'static>> {
    BUNDLE.get().copied()
}

/// The path of the placed root.
pub fn root() -> &'static [u8] {
    launch::current().root.as_os_str().as_encoded_bytes()
}

/// Ends the process if the index is damaged: to carry on would make files vanish without a word.
pub fn intact<T>(result: pyembed_format::Result<T>) -> T {
    result.unwrap_or_else(|_| {
        process::report(
            "this program cannot go on: its index is damaged; get a new copy of the file",
        );
        process::exit(process::CANNOT_EXECUTE)
    })
}

/// The entry's absolute path.
pub fn path_of(entry: Entry) -> Vec<u8> {
    match intact(entry.parent()) {
        Some(parent) => [&path_of(parent)[..], entry.name()].join(&SEPARATORS[0]),
        None => root().to_vec(),
    }
}

/// What an absolute path names. `None` where only the disk can tell.
pub fn look_up(path: &[u8]) -> Option<Lookup<'static>> {
    let mut names = names_in(path);
    for expected in names_in(root()) {
        names
            .next()
            .filter(|it| it.eq_ignore_ascii_case(expected))?;
    }
    let mut entry = intact(bundle()?.root());
    while let Some(name) = names.next() {
        entry = match name {
            b".." => intact(entry.parent())?,
            _ => match child_in_any_case(entry, name) {
                Some(child) => child,
                // CPython lists a zip file there, which would otherwise be asked for at each import.
                None if entry.id() == 0 && names.next().is_none() => return Some(Lookup::Absent),
                None => return None,
            },
        };
    }
    Some(Lookup::Found(entry))
}

fn names_in(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let names = path.split(|byte| SEPARATORS.contains(byte));
    names.filter(|name| !matches!(name, [] | [b'.']))
}

fn child_in_any_case<'a>(directory: Entry<'a>, name: &[u8]) -> Option<Entry<'a>> {
    intact(directory.child(name)).or_else(|| {
        let mut children = directory.children().map(intact);
        children.find(|child| child.name().eq_ignore_ascii_case(name))
    })
}
