//! Finds all that must be replaced in a text before another program can use it: bundled paths,
//! writable ones, and the scripts that seem to lie beside `sys.executable`.

use std::ffi::CStr;

use pyembed_format::{Entry, ROOT};

use super::mention::{self, EXPANDED, may_start_path};
use crate::mounted::Mount;
use crate::paths::intact;
use crate::process::MARKER;
use crate::resolve::Links;
use crate::writable::{self, Intent, Located, Reached, Writable};
use crate::{route, system};

const NAME_OF_ROOT: &[u8] = ROOT.as_bytes().split_at(1).1;

pub struct Substitution<'a> {
    /// Where `replaced` is in the text.
    pub start: usize,
    pub replaced: &'a [u8],
    /// The text after that, as far as it is known to belong to the path.
    pub kept: &'a [u8],
    pub target: Target<'a>,
}

/// What takes the place of the replaced text.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// The directory that mirrors the root.
    PlacedRoot,
    Interpreter(&'a CStr),
    /// The real directory that this path starts from.
    Writable(Writable<'a>),
    /// This directory of scripts, where it is placed.
    Scripts(Entry<'static>),
    /// The same as a further entry of a search path.
    ScriptsOnPath(Entry<'static>),
}

/// A quick test, which no text that needs translating fails.
pub fn may_be_needed(mount: &Mount, text: &[u8]) -> bool {
    let has = |part| system::find(text, part).is_some();
    has(NAME_OF_ROOT) || has(MARKER) || mount.placed_root().map(CStr::to_bytes).is_some_and(has)
}

pub fn all<'a>(mount: &'a Mount, text: &'a [u8]) -> impl Iterator<Item = Substitution<'a>> {
    let mut position = 0;
    std::iter::from_fn(move || {
        loop {
            let rest = text.get(position..)?;
            let start = position + rest.iter().position(|byte| b"/_".contains(byte))?;
            position = start + 1;
            if let Some(found) = starting_at(mount, text, start) {
                position = start + found.replaced.len() + found.kept.len();
                return Some(found);
            }
        }
    })
}

fn starting_at<'a>(mount: &'a Mount, text: &'a [u8], start: usize) -> Option<Substitution<'a>> {
    let (before, path) = text.split_at_checked(start)?;
    let after = |prefix: Option<&[u8]>| {
        let rest = path.strip_prefix(prefix?)?;
        (mention::ends_name(rest) && may_start_path(before)).then_some(rest)
    };
    // The two lengths are from the start of `rest`.
    let found = |rest: &[u8], replaced: usize, known: usize, target| {
        let prefix = path.len() - rest.len();
        let (replaced, kept) = path
            .get(..prefix + known)?
            .split_at_checked(prefix + replaced)?;
        Some(Substitution {
            start,
            replaced,
            kept,
            target,
        })
    };

    let interpreter = mount.options.interpreter.as_deref();
    let below_root = after(Some(ROOT.as_bytes())).or_else(|| {
        after(Some(NAME_OF_ROOT)).filter(|rest| is_relative_to_host_root(before, rest))
    });
    if let Some(rest) = below_root.or_else(|| after(mount.placed_root().map(CStr::to_bytes)))
        && let Some((path, length)) = writable_at_start(mount.root, rest)
    {
        return found(
            rest,
            length - path.rest().len(),
            length,
            Target::Writable(path),
        );
    }
    if let Some(rest) = below_root {
        let (entry, length) = mention::follow(mount.root, rest, &mut |_| {})?;
        return match interpreter {
            Some(path) if mount.is_python(entry) => {
                found(rest, length, length, Target::Interpreter(path))
            }
            _ => found(rest, 0, length, Target::PlacedRoot),
        };
    }

    let rest = after(route::interpreter_directory(mount))?;
    let directory = path.get(..path.len() - rest.len())?;
    if !rest.starts_with(b"/") {
        let scripts = route::script_directories(mount).next()?;
        return is_in_search_path(before).then_some(Substitution {
            start,
            replaced: b"",
            kept: directory,
            target: Target::ScriptsOnPath(scripts),
        });
    }
    let name = rest
        .iter()
        .skip(1)
        .take_while(|&&it| mention::is_in_names(it));
    let length = 1 + name.count();
    if after(interpreter.map(CStr::to_bytes)).is_some() {
        return None;
    }
    let (scripts, _) = route::beside_interpreter(mount, path.get(..directory.len() + length)?)?;
    let (script, _) = mention::follow(scripts, rest.get(..length)?, &mut |_| {})?;
    if mount.is_python(script) {
        return found(rest, length, length, Target::Interpreter(interpreter?));
    }
    found(rest, 0, length, Target::Scripts(scripts))
}

/// `os.path.relpath` leaves out the first slash where the working directory is `/`, as it is in
/// many containers and services.
#[inline(never)]
fn is_relative_to_host_root(before: &[u8], rest: &[u8]) -> bool {
    rest.starts_with(b"/")
        && !matches!(before.last(), Some(b'/' | b'.'))
        && system::is_same_file(system::stat(c"."), system::stat(c"/"))
}

/// Whether what follows this text is an entry of `PATH`.
fn is_in_search_path(before: &[u8]) -> bool {
    let Some(equals) = before.iter().rposition(|&byte| byte == b'=') else {
        return false;
    };
    let (name, value) = before.split_at(equals);
    let name = name.rsplit(|&byte| !mention::is_in_names(byte)).next();
    name == Some(b"PATH") && matches!(value.last(), Some(b'=' | b':' | b'"' | b'\''))
}

/// The first writable name to which `text` leads, and the length of the text up to its end. The
/// user's copy is made. `None` also if that cannot be done, since the shipped one then stands.
#[inline(never)]
fn writable_at_start<'a>(
    mut directory: Entry<'static>,
    text: &'a [u8],
) -> Option<(Writable<'a>, usize)> {
    if !writable::is_in_use() {
        return None;
    }
    let mut slash = 0;
    for piece in text.strip_prefix(b"/")?.split(|&byte| byte == b'/') {
        // Where a name that the bundle lacks ends is unknown, so each possible end is tried.
        let shipped = mention::length_of_name(directory, piece);
        let possible = shipped.unwrap_or(1)..=shipped.unwrap_or(piece.len().min(255));
        for length in possible {
            let (name, rest) = piece.split_at_checked(length)?;
            let end = slash + 1 + length;
            if mention::ends_name(rest)
                && let Some(path) = copied(directory, text.get(slash..end)?)
            {
                if name
                    .iter()
                    .chain(rest.first())
                    .any(|it| EXPANDED.contains(it))
                {
                    // A pattern may match any of them.
                    for child in directory.children().map(intact) {
                        copied(directory, child.name());
                    }
                }
                return Some((path, end));
            }
        }
        directory = match piece {
            b"" | b"." => directory,
            b".." => intact(directory.parent())?,
            _ => intact(intact(directory.child(piece))?.follow()),
        };
        slash += 1 + piece.len();
    }
    None
}

fn copied<'a>(directory: Entry<'static>, name: &'a [u8]) -> Option<Writable<'a>> {
    match writable::search(directory, name, Links::Follow) {
        Reached::Writable(path) if matches!(path.locate(Intent::Share), Located::OnDisk) => {
            Some(path)
        }
        _ => None,
    }
}
