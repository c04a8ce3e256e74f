//! `/proc/self/maps` with the bundle's libraries under their own names. Tools read it to see what is loaded.

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use pyembed_format::Entry;

use crate::descriptor;
use crate::limits::RaisedLimit;
use crate::mount::{self, Mount, intact};
use crate::process;
use crate::system::{self, Fd, Pages, Result, StackString};

/// The start, end and entry of the libraries loaded last. A ring that can be read without a lock.
static RANGES: [[AtomicU64; 3]; 4096] = [const { [const { AtomicU64::new(0) }; 3] }; 4096];
static RECORDED: AtomicUsize = AtomicUsize::new(0);

pub fn record(range: Range<u64>, entry: Entry) {
    let slot = &RANGES[RECORDED.fetch_add(1, Relaxed) % RANGES.len()];
    slot.iter()
        .zip([range.start, range.end, entry.id().into()])
        .for_each(|(place, value)| place.store(value, Relaxed));
}

fn library_at(mount: &'static Mount, address: u64) -> Option<Entry<'static>> {
    let newest_first = (0..RECORDED.load(Relaxed)).rev().take(RANGES.len());
    let mut slots = newest_first.filter_map(|index| RANGES.get(index % RANGES.len()));
    let [.., id] = slots
        .find(|[start, end, _]| (start.load(Relaxed)..end.load(Relaxed)).contains(&address))?;
    Some(intact(mount.bundle.entry(id.load(Relaxed) as u32)))
}

/// If `path` names this process's memory map, a corrected copy of it.
pub fn open(path: &CStr, flags: c_int) -> Option<Fd> {
    let process = path
        .to_bytes()
        .strip_suffix(b"/maps")?
        .strip_prefix(b"/proc/")?;
    let mut pid = StackString::<16>::of(&[]);
    pid.push_number(system::pid());
    let is_own = [b"self", &b"thread-self"[..], pid.as_c_str().to_bytes()].contains(&process);
    let mount = mount::current().filter(|_| is_own && flags & libc::O_ACCMODE == libc::O_RDONLY)?;
    descriptor::make_read_only(rewrite(mount, path).ok()?, flags & libc::O_CLOEXEC).ok()
}

#[inline(never)]
fn rewrite(mount: &'static Mount, path: &CStr) -> Result<Fd> {
    let (copy, original) = (Fd::in_memory(false)?, Fd::open(path, libc::O_CLOEXEC)?);
    let _limit = RaisedLimit::file_size(u64::MAX);
    let own_inode = process::own_status()?.st_ino;
    let (mut read, mut written) = (0, 0);
    let mut write = |bytes: &[u8]| {
        written += bytes.len() as u64;
        copy.write_at(bytes, written - bytes.len() as u64)
    };
    let mut pages = Pages::map(2 * libc::PATH_MAX as usize)?;
    let buffer = pages.zeroed();
    loop {
        let chunk = original.read_at(buffer, read)?;
        if !chunk.contains(&b'\n') {
            break;
        }
        for line in chunk
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| line.ends_with(b"\n"))
        {
            read += line.len() as u64;
            match library_of(mount, line, own_inode) {
                Some((columns, entry)) => mount::with_path(entry, |path| {
                    [columns, path, b"\n"].into_iter().try_for_each(&mut write)
                })?,
                None => write(line)?,
            }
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
    let (columns, path) = line.split_at_checked(line.iter().position(|&byte| byte == b'/')?)?;
    let mut fields = std::str::from_utf8(columns).ok()?.split(['-', ' ']);
    let start = u64::from_str_radix(fields.next()?, 16).ok()?;
    // A recorded range may have been unloaded and reused for another file.
    let is_ours = path.starts_with(b"/memfd:pyembed")
        || fields.rfind(|field| !field.is_empty())?.parse() == Ok(own_inode);
    Some((columns, library_at(mount, start).filter(|_| is_ours)?))
}
