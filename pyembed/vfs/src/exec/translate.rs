//! Turns paths of the bundle into ones that another program can open.

use std::ffi::CStr;

use pyembed_format::{Entry, Flags, ROOT};

use super::arena::Arena;
use crate::descriptor;
use crate::mounted::Mount;
use crate::paths::intact;
use crate::system::{self, Result};

/// What can end a path inside a longer text, such as a shell command or a search path.
const DELIMITERS: &[u8] = b" \t\n\"':;,)|&<>";

/// How often the bundle's root occurs in `text`.
pub fn mentions(text: &CStr) -> usize {
    text.to_bytes()
        .windows(ROOT.len())
        .filter(|window| *window == ROOT.as_bytes())
        .count()
}

/// The most that translating `text` can take of an arena.
pub fn room_for(mount: &Mount, text: &CStr) -> usize {
    /// For the path of a descriptor, and the record that holds it open.
    const PER_DESCRIPTOR: usize = 64;
    let longest =
        |path: &Option<std::ffi::CString>| path.as_ref().map_or(0, |path| path.count_bytes());
    let growth =
        longest(&mount.extracted).max(longest(&mount.options.interpreter)) + PER_DESCRIPTOR;
    match mentions(text) {
        0 => 0,
        count => text.count_bytes() + count * growth,
    }
}

/// A file that is the whole argument, or the value in `--option=FILE`, becomes a descriptor that
/// the child inherits.
pub fn argument<'s, 'a: 's>(
    mount: &Mount,
    text: &'s CStr,
    arena: &mut Arena<'a>,
) -> Result<&'s CStr> {
    let Some((option, path)) = split_option(text.to_bytes()) else {
        return extracted(mount, text, arena);
    };
    match mount.find(path) {
        Some(entry) if mount.is_python(entry) => {
            let python = mount
                .options
                .interpreter
                .as_deref()
                .map_or(path, CStr::to_bytes);
            arena.string(&[option, python])
        }
        Some(entry) if entry.is_file() && !entry.has(Flags::EXTRACTED) => {
            let copy = descriptor::open_entry(mount, entry, libc::O_CLOEXEC)?;
            let inherited = descriptor::out_of_the_way(&copy, true)?;
            let path = system::descriptor_path(inherited.0);
            arena.hold(inherited)?;
            arena.string(&[option, path.as_c_str().to_bytes()])
        }
        _ => extracted(mount, text, arena),
    }
}

/// The option, which may be empty, and the path, if the argument is no more than these.
fn split_option(argument: &[u8]) -> Option<(&[u8], &[u8])> {
    let (option, path) = argument.split_at_checked(system::find(argument, ROOT.as_bytes())?)?;
    let is_option = option.starts_with(b"-") && option.ends_with(b"=");
    (option.is_empty() || is_option).then_some((option, path))
}

/// Replaces the root wherever `text` mentions something that has been extracted.
pub fn extracted<'s, 'a: 's>(
    mount: &Mount,
    text: &'s CStr,
    arena: &mut Arena<'a>,
) -> Result<&'s CStr> {
    match &mount.extracted {
        Some(directory) if mentions(text) > 0 => arena.join(Pieces {
            root: mount.root,
            directory: directory.to_bytes(),
            rest: text.to_bytes(),
        }),
        _ => Ok(text),
    }
}

/// The pieces of a translated text: what stands for each mention of the root, and what lies
/// between.
#[derive(Clone)]
struct Pieces<'a> {
    root: Entry<'a>,
    directory: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        if self.rest.is_empty() {
            return None;
        }
        if let Some(path) = self.rest.strip_prefix(ROOT.as_bytes()) {
            self.rest = path;
            return Some(if reaches_extracted(self.root, path) {
                self.directory
            } else {
                ROOT.as_bytes()
            });
        }
        let end = system::find(self.rest, ROOT.as_bytes()).unwrap_or(self.rest.len());
        self.rest.split_off(..end)
    }
}

/// Whether the path with which `text` starts, wherever it may end, leads to or through an extracted
/// entry.
fn reaches_extracted(root: Entry, text: &[u8]) -> bool {
    let mut entry = root;
    for name in text.split(|&byte| byte == b'/') {
        let next = match name {
            b"" | b"." => continue,
            b".." => intact(entry.parent()),
            _ => intact(entry.child(name)),
        };
        match next {
            Some(next) => entry = intact(next.follow()),
            None => return entry.has(Flags::EXTRACTED) || starts_with_extracted_child(entry, name),
        }
    }
    entry.has(Flags::EXTRACTED)
}

/// Whether `text` is the name of an extracted child of `directory`, a delimiter, and more.
fn starts_with_extracted_child(directory: Entry, text: &[u8]) -> bool {
    for (end, byte) in text.iter().enumerate() {
        if DELIMITERS.contains(byte)
            && let Some(name) = text.get(..end)
            && let Some(child) = intact(directory.child(name))
            && child.has(Flags::EXTRACTED)
        {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use pyembed_format::write::{Builder, sample};
    use pyembed_format::{Bundle, BundlePath};

    use super::*;

    #[test]
    fn only_a_lone_path_or_the_value_of_an_option_is_split() {
        assert_eq!(
            split_option(b"/__bundle__/a"),
            Some((&b""[..], &b"/__bundle__/a"[..]))
        );
        assert_eq!(
            split_option(b"--in=/__bundle__/a"),
            Some((&b"--in="[..], &b"/__bundle__/a"[..]))
        );
        assert_eq!(split_option(b"cat /__bundle__/a"), None);
    }

    #[test]
    fn only_mentions_of_what_is_extracted_are_replaced() {
        let mut builder = Builder::default();
        builder
            .add_directory(BundlePath::new("out"), Flags::EXTRACTED)
            .unwrap();
        let bytes = sample(builder, &[(b"in/file", b"")]).unwrap();
        let bundle = Bundle::open(&bytes).unwrap();
        let rest = b"ls /__bundle__/in/../out; cat /__bundle__/in/file:/__bundle__/out/new";
        let pieces = Pieces {
            root: bundle.root().unwrap(),
            directory: b"/cache",
            rest,
        };
        assert_eq!(
            pieces.collect::<Vec<_>>().concat(),
            b"ls /cache/in/../out; cat /__bundle__/in/file:/cache/out/new"
        );
    }
}
