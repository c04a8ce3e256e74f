//! The functions that hand a file to the kernel to keep: as a link's target, to watch, to lock, or
//! as a child's directory. A bundled one is placed on disk first.

use std::ffi::{CStr, c_int, c_void};

use pyembed_format::Entry;

use super::calls::Destination::{Bundle, Host};
use super::calls::{CPath, CWD, answer, destination_for};
use super::modify::create;
use crate::descriptor;
use crate::mounted::{self, Mount};
use crate::place::{self, Failure};
use crate::refusal::{self, Need};
use crate::resolve::{Links, Lookup};
use crate::system::{self, Fd, Result};
use crate::writable::{self, Intent, Located, Reached};

interpose! {
    fn symlink(text: CPath, path: CPath) -> c_int, next {
        create(CWD, path, &|path| answer(link(text, &|text| next(text, path))))
    }
    fn symlinkat(text: CPath, at: c_int, path: CPath) -> c_int, next {
        create(at, path, &|path| answer(link(text, &|text| next(text, at, path))))
    }

    fn inotify_add_watch(fd: c_int, path: CPath, mask: u32) -> c_int, next {
        let follows = mask & libc::IN_DONT_FOLLOW == 0;
        let links = if follows { Links::Follow } else { Links::Keep };
        answer(with_real_path(path, links, Need::Watch, &|path| next(fd, path, mask)))
    }

    // The locks of `fcntl` need no help: an exclusive one takes a descriptor that can write.
    fn flock(fd: c_int, operation: c_int) -> c_int, next {
        answer(prepare_to_lock(fd, operation).map(|()| next(fd, operation)))
    }

    fn posix_spawn_file_actions_addchdir_np(actions: *mut c_void, path: CPath) -> c_int, next {
        let added = with_real_path(path, Links::Follow, Need::Child, &|path| next(actions, path));
        added.unwrap_or_else(|errno| errno.0)
    }
}

fn with_real_path(
    path: CPath,
    links: Links,
    need: Need,
    host: &dyn Fn(CPath) -> c_int,
) -> Result<c_int> {
    match destination_for(CWD, path, links, Intent::Share) {
        Host(path) => Ok(host(path.as_argument())),
        Bundle(mount, lookup) => {
            place::with_placed(mount, lookup.entry()?, |path| host(CPath::of(path)))
                .map_err(|failure| refusal::report(need, failure))
        }
    }
}

fn link(text: CPath, host: &dyn Fn(CPath) -> c_int) -> Result<c_int> {
    let Some(target) = text.get().and_then(from_host_root) else {
        return Ok(host(text));
    };
    let target = destination_for(CWD, CPath::of(target), Links::Follow, Intent::Share);
    let (mount, entry) = match target {
        Bundle(mount, Lookup::Found(entry)) => (mount, entry),
        Host(real) if real.is_in_data_directory() => return Ok(host(real.as_argument())),
        _ => return Ok(host(text)),
    };
    if mount.is_python(entry)
        && let Some(interpreter) = &mount.options.interpreter
    {
        return Ok(host(CPath::of(interpreter)));
    }
    let linked = place::note_link(mount)
        .and_then(|()| place::with_placed(mount, entry, |path| host(CPath::of(path))));
    linked.map_err(|failure| refusal::report(Need::Link, failure))
}

/// A link's text as an absolute path, if it is one or starts by climbing, as a relative path into
/// the bundle has to.
fn from_host_root(mut text: &CStr) -> Option<&CStr> {
    let mut climbed = 0;
    while text.to_bytes().get(climbed..)?.starts_with(b"../") {
        climbed += 3;
    }
    if climbed > 0 {
        text = CStr::from_bytes_until_nul(text.to_bytes_with_nul().get(climbed - 1..)?).ok()?;
    }
    text.to_bytes().starts_with(b"/").then_some(text)
}

/// Each descriptor of a bundled file has a copy of its own, on which a lock would exclude nobody.
fn prepare_to_lock(fd: c_int, operation: c_int) -> Result<()> {
    if operation & libc::LOCK_UN != 0 {
        return Ok(());
    }
    let (Some(mount), Some(entry)) = (mounted::current(), descriptor::identify(fd)) else {
        return Ok(());
    };
    match reopen_placed(mount, entry, fd) {
        // Where nobody can get an exclusive lock, a shared one is always to be had.
        Err(failure) if operation & libc::LOCK_EX != 0 => Err(refusal::report(Need::Lock, failure)),
        _ => Ok(()),
    }
}

/// Makes `fd` a descriptor of the placed file, at the same position.
fn reopen_placed(
    mount: &Mount,
    entry: Entry<'static>,
    fd: c_int,
) -> std::result::Result<(), Failure> {
    let open = |path: &CStr| Fd::open(path, libc::O_CLOEXEC);
    let placed = match writable::search(entry, b"", Links::Follow) {
        // Whoever writes it locks the user's copy.
        Reached::Writable(path) if matches!(path.locate(Intent::Share), Located::OnDisk) => {
            open(path.real_path().as_c_str())?
        }
        _ => place::with_placed(mount, entry, open)??,
    };
    let is_inherited = system::control(fd, libc::F_GETFD, 0)? & libc::FD_CLOEXEC == 0;
    let flags = if is_inherited { 0 } else { libc::O_CLOEXEC };
    let (old, new) = (fd as usize, placed.0 as usize);
    // SAFETY: no memory is involved.
    unsafe {
        let position = system::call(libc::SYS_lseek, [old, 0, libc::SEEK_CUR as usize])?;
        system::call(libc::SYS_lseek, [new, position, libc::SEEK_SET as usize])?;
        system::call(libc::SYS_dup3, [new, old, flags as usize])?;
    }
    Ok(())
}
