//! Rewrites the bundled paths in a command to those of the placed files.

use std::ffi::CStr;

use pyembed_format::{Entry, ROOT};

use super::arena::Arena;
use super::mention::{self, Mention};
use crate::contents::Sink;
use crate::mounted::Mount;
use crate::place::Selection;
use crate::quoting::{self, Quoting};
use crate::system::{self, Result};

/// Who reads a text.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Shell,
    Program,
}

/// A quick test, which no text that needs translating fails.
pub fn may_mention(text: &CStr) -> bool {
    system::find(text.to_bytes(), ROOT.as_bytes()).is_some()
}

/// Adds all that `text` mentions. The interpreter is not placed: the bundle itself is that.
pub fn select(mount: &Mount, text: &CStr, selection: &mut Selection) {
    for mention in mention::all(mount.root, text.to_bytes()) {
        if !mount.is_python(mention.entry) {
            select_from(mount.root, mention.path, selection);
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
        let names = [self.root, self.mount.options.interpreter.as_deref()];
        let longest = names.into_iter().flatten().map(CStr::count_bytes).max();
        let growth = quoting::room_for(longest.unwrap_or(0)) + PER_DESCRIPTOR;
        match mention::all(self.mount.root, text.to_bytes()).count() {
            0 => 0,
            count => text.count_bytes() + count * growth,
        }
    }

    pub fn text<'s, 'a: 's>(
        &self,
        text: &'s CStr,
        reader: Reader,
        arena: &mut Arena<'a>,
    ) -> Result<&'s CStr> {
        if mention::all(self.mount.root, text.to_bytes())
            .next()
            .is_none()
        {
            return Ok(text);
        }
        arena.build(&mut |sink| self.write(text.to_bytes(), reader, sink))
    }

    pub fn write(&self, text: &[u8], reader: Reader, sink: Sink) -> Result<()> {
        let mut written = 0;
        for mention in mention::all(self.mount.root, text) {
            sink(text.get(written..mention.start).unwrap_or_default())?;
            let quoting = match reader {
                Reader::Shell => Quoting::after(text.get(..mention.start).unwrap_or_default()),
                Reader::Program => Quoting::Literal,
            };
            let [directory, rest] = self.replacement(&mention);
            quoting.write(directory, sink)?;
            sink(rest)?;
            written = mention.start + ROOT.len() + mention.path.len();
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
        for mention in mention::all(self.mount.root, variable) {
            let old = [ROOT.as_bytes(), mention.path];
            // NAME=${NAME%%old*}new${NAME#*old};
            let steps: [(&[&[u8]], _); 3] = [
                (&[name, b"=${", name, b"%%"], old),
                (&[b"*}"], self.replacement(&mention)),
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
            sink(b"}; ")?;
        }
        Ok(())
    }

    /// A path on the host, and the part of the mention that follows it unchanged.
    fn replacement<'m>(&'m self, mention: &Mention<'m>) -> [&'m [u8]; 2] {
        if self.mount.is_python(mention.entry)
            && let Some(interpreter) = &self.mount.options.interpreter
        {
            return [interpreter.to_bytes(), b""];
        }
        [
            self.root.map_or(ROOT.as_bytes(), CStr::to_bytes),
            mention.path,
        ]
    }
}
