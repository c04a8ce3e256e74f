//! `/proc/self/maps` with the bundle's libraries under their own names. Tools read it to see what
//! is loaded.

use std::ffi::{CStr, c_int};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use pyembed_format::Entry;
use pyembed_format::elf::Elf;

use super::link_map::Object;
use super::names::path_in_bundle;
use crate::limits::RaisedLimit;
use crate::mounted::{self, Mount};
use crate::paths::{intact, with_path};
use crate::system::{self, Fd, Pages, Result, StackString};
use crate::{descriptor, process};

/// Where a library was loaded.
struct Placement {
    start: AtomicU64,
    end: AtomicU64,
    entry: AtomicU32,
}

/// The libraries that were loaded last, in a ring that can be read without a lock.
static PLACEMENTS: [Placement; 4096] = [const {
    Placement {
        start: AtomicU64::new(0),
        end: AtomicU64::new(0),
        entry: AtomicU32::new(0),
    }
}; 4096];
static RECORDED: AtomicUsize = AtomicUsize::new(0);

/// Gives a loaded object its entry's name, wherever the program can ask for it.
pub fn adopt(object: Object, entry: Entry, elf: Option<&Elf>) {
    object.rename(&path_in_bundle(entry));
    let length = match elf.and_then(|elf| elf.loads().last()) {
        Some(last) => last.memory_end(),
        None => entry.size(),
    };
    let placement = &PLACEMENTS[RECORDED.fetch_add(1, Relaxed) % PLACEMENTS.len()];
    placement.start.store(object.bias(), Relaxed);
    placement
        .end
        .store(object.bias().wrapping_add(length), Relaxed);
    placement.entry.store(entry.id(), Relaxed);
}

fn library_at(mount: &'static Mount, address: u64) -> Option<Entry<'static>> {
    let newest_first = (0..RECORDED.load(Relaxed)).rev().take(PLACEMENTS.len());
    for number in newest_first {
        let placement = &PLACEMENTS[number % PLACEMENTS.len()];
        if (placement.start.load(Relaxed)..placement.end.load(Relaxed)).contains(&address) {
            return Some(intact(mount.bundle.entry(placement.entry.load(Relaxed))));
        }
    }
    None
}

/// If `path` names this process's memory map, a corrected copy of it.
pub fn open(path: &CStr, flags: c_int) -> Option<Fd> {
    let process = path
        .to_bytes()
        .strip_suffix(b"/maps")?
        .strip_prefix(b"/proc/")?;
    if !is_this_process(process) || flags & libc::O_ACCMODE != libc::O_RDONLY {
        return None;
    }
    // If the copy cannot be made, the program gets the kernel's own map.
    let copy = rewrite(mounted::current()?, path).ok()?;
    descriptor::make_read_only(copy, flags & libc::O_CLOEXEC).ok()
}

fn is_this_process(name: &[u8]) -> bool {
    let mut pid = StackString::<16>::of(&[]);
    pid.push_number(system::pid());
    name == b"self" || name == b"thread-self" || name == pid.as_c_str().to_bytes()
}

#[inline(never)]
fn rewrite(mount: &'static Mount, path: &CStr) -> Result<Fd> {
    let copy = Fd::in_memory(false)?;
    let original = Fd::open(path, libc::O_CLOEXEC)?;
    let _limit = RaisedLimit::file_size(u64::MAX);
    let own_inode = process::own_status()?.st_ino;
    let mut written = 0;
    let mut write = |bytes: &[u8]| -> Result<()> {
        copy.write_at(bytes, written)?;
        written += bytes.len() as u64;
        Ok(())
    };
    let mut pages = Pages::map(2 * libc::PATH_MAX as usize)?;
    let buffer = pages.zeroed();
    let mut read = 0;
    loop {
        let chunk = original.read_at(buffer, read)?;
        // A line that is cut off is read again.
        let Some(last_end) = chunk.iter().rposition(|&byte| byte == b'\n') else {
            break;
        };
        read += last_end as u64 + 1;
        for line in chunk
            .get(..last_end)
            .unwrap_or_default()
            .split(|&byte| byte == b'\n')
        {
            match library_of(mount, line, own_inode) {
                Some((columns, entry)) => {
                    write(columns)?;
                    with_path(entry, &mut write)?;
                }
                None => write(line)?,
            }
            write(b"\n")?;
        }
    }
    Ok(copy)
}

/// The columns before the path, and the library that the line belongs to.
fn library_of<'a>(
    mount: &'static Mount,
    line: &'a [u8],
    own_inode: u64,
) -> Option<(&'a [u8], Entry<'static>)> {
    let mapping = Mapping::parse(line)?;
    // A recorded range may have been unloaded and reused for another file.
    if !mapping.path.starts_with(b"/memfd:pyembed") && mapping.inode != own_inode {
        return None;
    }
    Some((mapping.columns, library_at(mount, mapping.start)?))
}

/// A line of the map that names a file.
struct Mapping<'a> {
    /// All that comes before the path.
    columns: &'a [u8],
    start: u64,
    inode: u64,
    path: &'a [u8],
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let (columns, path) = line.split_at_checked(line.iter().position(|&byte| byte == b'/')?)?;
        let text = str::from_utf8(columns).ok()?;
        let start = u64::from_str_radix(text.split_once('-')?.0, 16).ok()?;
        let inode = text.split_whitespace().next_back()?.parse().ok()?;
        Some(Self {
            columns,
            start,
            inode,
            path,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Mapping;

    #[test]
    fn a_line_gives_its_start_inode_and_path() {
        let mapping = Mapping::parse(b"7f00-7f10 r-xp 00001000 fe:00 42    /opt/my app").unwrap();
        assert_eq!(
            (mapping.start, mapping.inode, mapping.path),
            (0x7f00, 42, &b"/opt/my app"[..])
        );
        assert!(Mapping::parse(b"7f00-7f10 rw-p 00000000 00:00 0    [heap]").is_none());
    }
}
