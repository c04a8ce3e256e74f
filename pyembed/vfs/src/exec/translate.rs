//! Rewrites the bundled paths in a command to those of the placed files.

use std::ffi::CStr;

use pyembed_format::{Entry, ROOT};

use super::arena::Arena;
use super::mention;
use super::strings::Strings;
use super::substitution::{self, Target};
use crate::contents::Sink;
use crate::mounted::Mount;
use crate::paths::{below_root, with_path};
use crate::place::Selection;
use crate::quoting::{self, Quoting};
use crate::system::{Result, StackPath};
use crate::writable::Writable;

/// Who reads a text.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Shell,
    Program,
}

/// Adds all that `text` mentions. The interpreter is not placed: the bundle itself is that.
pub fn select(mount: &Mount, text: &CStr, selection: &mut Selection) {
    for found in substitution::all(mount, text.to_bytes()) {
        match found.target {
            Target::PlacedRoot => select_from(mount.root, found.kept, selection),
            Target::Scripts(scripts) => select_from(scripts, found.kept, selection),
            Target::ScriptsOnPath(scripts) => selection.add(scripts),
            Target::Interpreter(_) | Target::Writable(_) => {}
        }
    }
}

/// Adds what a relative path names.
pub fn select_from(directory: Entry<'static>, path: &[u8], selection: &mut Selection) {
    if let Some((entry, _)) = mention::follow(directory, path, &mut |it| selection.add_passed(it)) {
        selection.add(entry);
    }
}

pub struct Translator<'a> {
    pub mount: &'a Mount,
    /// The directory that mirrors the root, unless nothing has been placed.
    pub root: Option<&'a CStr>,
}

impl Translator<'_> {
    /// The most that translating `text` can take of an arena.
    pub fn room_for(&self, text: &CStr) -> usize {
        /// For the path of a descriptor, and the record that holds it open.
        const PER_DESCRIPTOR: usize = 64;
        let mut growth = 0;
        for found in substitution::all(self.mount, text.to_bytes()) {
            let length = self.with_replacement(found.target, &mut <[u8]>::len);
            growth += quoting::room_for(length) + PER_DESCRIPTOR;
        }
        if growth == 0 {
            0
        } else {
            text.count_bytes() + growth
        }
    }

    pub fn text<'s, 'a: 's>(
        &self,
        text: &'s CStr,
        reader: Reader,
        arena: &mut Arena<'a>,
    ) -> Result<&'s CStr> {
        if substitution::all(self.mount, text.to_bytes())
            .next()
            .is_none()
        {
            return Ok(text);
        }
        arena.build(&mut |sink| self.write(text.to_bytes(), reader, sink))
    }

    pub fn environment<'s, 'a: 's>(
        &self,
        variables: Strings<'s>,
        arena: &mut Arena<'a>,
    ) -> Result<Strings<'s>> {
        arena.strings(variables, |arena, _, variable| {
            self.text(variable, Reader::Program, arena)
        })
    }

    pub fn write(&self, text: &[u8], reader: Reader, sink: Sink) -> Result<()> {
        let mut written = 0;
        for found in substitution::all(self.mount, text) {
            sink(text.get(written..found.start).unwrap_or_default())?;
            let quoting = match reader {
                Reader::Shell => Quoting::after(text.get(..found.start).unwrap_or_default()),
                Reader::Program => Quoting::Literal,
            };
            self.with_replacement(found.target, &mut |path| quoting.write(path, sink))?;
            written = found.start + found.replaced.len();
        }
        sink(text.get(written..).unwrap_or_default())
    }

    /// Writes shell commands that translate a variable which the shell has inherited. They do not
    /// spell out its value, since that may hold a secret and all users can read a command line.
    pub fn write_assignments(&self, variable: &[u8], sink: Sink) -> Result<()> {
        let name = variable
            .split(|&byte| byte == b'=')
            .next()
            .unwrap_or_default();
        let is_shell_name = name
            .iter()
            .all(|&it| it.is_ascii_alphanumeric() || it == b'_')
            && name.first().is_some_and(|first| !first.is_ascii_digit());
        if !is_shell_name {
            return Ok(());
        }
        for found in substitution::all(self.mount, variable) {
            // NAME=${NAME%%old*}new${NAME#*old};
            self.with_replacement(found.target, &mut |new| {
                let old = [found.replaced, found.kept];
                let steps: [(&[&[u8]], _); 3] = [
                    (&[name, b"=${", name, b"%%"], old),
                    (&[b"*}"], [new, found.kept]),
                    (&[b"${", name, b"#*"], old),
                ];
                for (syntax, words) in steps {
                    for part in syntax {
                        sink(part)?;
                    }
                    for word in words {
                        Quoting::Bare.write(word, sink)?;
                    }
                }
                sink(b"}; ")
            })?;
        }
        Ok(())
    }

    /// Calls `work` with the text that takes the place of what was found.
    fn with_replacement<T>(&self, target: Target, work: &mut dyn FnMut(&[u8]) -> T) -> T {
        let root = self.root.map_or(ROOT.as_bytes(), CStr::to_bytes);
        match target {
            Target::PlacedRoot => work(root),
            Target::Interpreter(path) => work(path.to_bytes()),
            Target::Writable(path) => with_real_start(path, work),
            Target::Scripts(scripts) => with_directory(root, scripts, b"", work),
            Target::ScriptsOnPath(scripts) => with_directory(root, scripts, b":", work),
        }
    }
}

#[inline(never)]
fn with_real_start<T>(path: Writable, work: &mut dyn FnMut(&[u8]) -> T) -> T {
    work(path.real_start().as_c_str().to_bytes())
}

#[inline(never)]
fn with_directory<T>(
    root: &[u8],
    directory: Entry,
    end: &[u8],
    work: &mut dyn FnMut(&[u8]) -> T,
) -> T {
    let path = with_path(directory, |path| {
        StackPath::of(&[root, below_root(path), end])
    });
    work(path.as_c_str().to_bytes())
}
