//! Turns paths of the bundle into ones that another program can open.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use pyembed_format::{Entry, Flags, ROOT};

use super::arena::Arena;
use crate::descriptor;
use crate::mount::{self, Mount, intact};
use crate::resolve::{self, Lookup};
use crate::system::{self, Result};

/// What can end a path inside a longer text, such as a shell command or a search path.
const DELIMITERS: &[u8] = b" \t\n\"':;,)|&<>";

/// A file that is the whole argument, or the value in `--option=FILE`, becomes a descriptor that the child inherits.
pub fn argument<'s, 'a: 's>(
    mount: &Mount,
    text: &'s CStr,
    arena: &mut Arena<'a>,
) -> Result<&'s CStr> {
    let bytes = text.to_bytes();
    let Some((option, path)) =
        system::find(bytes, ROOT.as_bytes()).and_then(|at| bytes.split_at_checked(at))
    else {
        return Ok(text);
    };
    let stands_alone = option.is_empty() || (option.starts_with(b"-") && option.ends_with(b"="));
    match intact(resolve::absolute(mount.root, path)) {
        Some(Lookup::Found(entry)) if stands_alone && mount.is_python(entry) => arena.string(&[
            option,
            mount
                .options
                .interpreter
                .as_deref()
                .map_or(path, CStr::to_bytes),
        ]),
        Some(Lookup::Found(entry))
            if stands_alone && entry.is_file() && !entry.has(Flags::EXTRACTED) =>
        {
            let copy = super::out_of_the_way(
                &descriptor::open_entry(mount, entry, libc::O_CLOEXEC)?,
                true,
            )?;
            let translated = arena.string(&[
                option,
                system::descriptor_path(copy.0).as_c_str().to_bytes(),
            ])?;
            arena.hold(copy)?;
            Ok(translated)
        }
        _ => extracted(mount, text, arena),
    }
}

/// Replaces the root wherever `text` mentions something that has been extracted.
pub fn extracted<'s, 'a: 's>(
    mount: &Mount,
    text: &'s CStr,
    arena: &mut Arena<'a>,
) -> Result<&'s CStr> {
    let Some(directory) = mount
        .extracted
        .as_ref()
        .filter(|_| super::mentions(text) > 0)
    else {
        return Ok(text);
    };
    let mut rest = text.to_bytes();
    let pieces = std::iter::from_fn(move || {
        if let Some(path) = rest.strip_prefix(ROOT.as_bytes()) {
            rest = path;
            return Some(if reaches_extracted(mount.root, path) {
                directory.to_bytes()
            } else {
                ROOT.as_bytes()
            });
        }
        let piece;
        (piece, rest) =
            rest.split_at_checked(system::find(rest, ROOT.as_bytes()).unwrap_or(rest.len()))?;
        Some(piece).filter(|piece| !piece.is_empty())
    });
    arena.join(pieces)
}

/// Whether the path with which `text` starts, wherever it may end, leads to or through an extracted entry.
fn reaches_extracted(root: Entry, text: &[u8]) -> bool {
    let mut entry = root;
    for name in text
        .split(|&byte| byte == b'/')
        .filter(|name| !matches!(*name, b"" | b"."))
    {
        let next = if name == b".." {
            intact(entry.parent())
        } else {
            intact(entry.child(name))
        };
        let Some(next) = next else {
            let cuts = name
                .iter()
                .enumerate()
                .filter(|(_, byte)| DELIMITERS.contains(byte));
            let mut last = cuts.filter_map(|(cut, _)| intact(entry.child(name.get(..cut)?)));
            return entry.has(Flags::EXTRACTED) || last.any(|entry| entry.has(Flags::EXTRACTED));
        };
        entry = intact(next.follow());
    }
    entry.has(Flags::EXTRACTED)
}

/// Calls `start` with a command line for `system` or `popen`, which may allocate.
pub fn shell_command<T>(command: &CStr, start: impl FnOnce(&CStr) -> T) -> Result<T> {
    super::check_directory()?;
    let Some(mount) = mount::current() else {
        return Ok(start(command));
    };
    let growth = mount
        .extracted
        .as_ref()
        .map_or(0, |directory| directory.count_bytes());
    let mut buffer =
        vec![MaybeUninit::uninit(); command.count_bytes() + 1 + super::mentions(command) * growth];
    extracted(mount, command, &mut Arena::new(&mut buffer)).map(start)
}
