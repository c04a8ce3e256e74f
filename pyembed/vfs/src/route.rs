//! Decides whether a path that the program passes to libc means the bundle or the host.

use std::ffi::{CStr, c_int};

use pyembed_format::{Entry, ROOT};

use crate::mounted::{self, Mount};
use crate::paths::intact;
use crate::process::MARKER;
use crate::resolve::{Confinement, Links, Lookup, Walk, strip_directory, walk};
use crate::system::{self, StackPath};
use crate::writable::{self, Intent, Located, Reached, Writable};
use crate::{cwd, descriptor};

/// Where Debian, Red Hat (twice), SUSE and the rest keep their certificate authorities.
const HOST_CA_FILES: [&CStr; 5] = [
    c"/etc/ssl/certs/ca-certificates.crt",
    c"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    c"/etc/pki/tls/certs/ca-bundle.crt",
    c"/etc/ssl/ca-bundle.pem",
    c"/etc/ssl/cert.pem",
];

pub enum Route<'a> {
    /// The host, under this path: the one given, or an absolute one.
    Host(&'a CStr),
    Bundle(&'static Mount, Lookup<'static>),
    Writable(Writable<'a>),
}

/// Routes `path`, which is relative to the descriptor `directory`.
pub fn route(directory: c_int, path: &CStr, links: Links) -> Route<'_> {
    let Some(mount) = mounted::current() else {
        return Route::Host(path);
    };
    if path.is_empty() {
        return Route::Host(path);
    }
    if mount.bundle.settings().ca_file == Some(path.to_bytes())
        && let Some(file) = host_ca_file(path)
    {
        return Route::Host(file);
    }
    // `..` may lead out of the bundle, and the rest of the path back in.
    let mut path = path;
    while let Some((start, skipped)) = entrance(mount, directory, path.to_bytes()) {
        let inside = path.to_bytes().get(skipped..).unwrap_or_default();
        let (start, searched) = match writable::search(start, inside, links) {
            Reached::Writable(path) => return Route::Writable(path),
            Reached::ReadOnly(start, searched) => (start, searched),
        };
        let rest = inside.get(searched..).unwrap_or_default();
        match intact(walk(start, rest, links)) {
            Walk::Inside(Lookup::Found(entry)) if writable::is_outdated_bytecode(entry) => {
                return Route::Bundle(mount, Lookup::Absent);
            }
            Walk::Inside(lookup) => return Route::Bundle(mount, lookup),
            Walk::Outside(position) => path = tail(path, skipped + searched + position),
        }
    }
    Route::Host(path)
}

/// What an absolute path names, if the index of the mounted bundle can tell. It cannot for what the
/// user has a copy of, nor for a directory that holds such a thing.
pub fn look_up(path: &[u8]) -> Option<Lookup<'static>> {
    let lookup = mounted::look_up(path)?;
    if let Some(path) = as_writable(path) {
        return match path.locate(Intent::Look) {
            Located::OnDisk => None,
            Located::Shipped(lookup) => Some(lookup),
        };
    }
    match lookup {
        Lookup::Found(entry) if writable::is_outdated_bytecode(entry) => Some(Lookup::Absent),
        Lookup::Found(entry) if entry.is_directory() && writable::last_change(entry).is_some() => {
            None
        }
        _ => Some(lookup),
    }
}

/// An absolute path, if `writable` covers it.
pub fn as_writable(path: &[u8]) -> Option<Writable<'_>> {
    let mount = mounted::current().filter(|_| writable::is_in_use())?;
    let (start, skipped) = entrance(mount, libc::AT_FDCWD, path)?;
    match writable::search(start, path.get(skipped..)?, Links::Follow) {
        Reached::Writable(path) => Some(path),
        Reached::ReadOnly(..) => None,
    }
}

/// The part of `path` from a slash on, or the root if nothing is left.
fn tail(path: &CStr, start: usize) -> &CStr {
    let rest = path.to_bytes_with_nul().get(start..).unwrap_or_default();
    match CStr::from_bytes_until_nul(rest) {
        Ok(rest) if !rest.is_empty() => rest,
        _ => c"/",
    }
}

fn bundled_directory(directory: c_int) -> Option<Entry<'static>> {
    if directory == libc::AT_FDCWD {
        cwd::get()
    } else {
        descriptor::identify_directory(directory)
    }
}

/// Where in the bundle a walk of `openat2` starts, and what is left of its path.
pub fn confined_start<'a>(
    mount: &Mount,
    directory: c_int,
    path: &'a [u8],
    limits: Confinement,
) -> Option<(Entry<'static>, &'a [u8])> {
    if limits.beneath || limits.in_root {
        return Some((bundled_directory(directory)?, path));
    }
    let (start, skipped) = entrance(mount, directory, path)?;
    let rest = path.get(skipped..)?;
    Some((
        start,
        if skipped > 0 && rest.is_empty() {
            b"."
        } else {
            rest
        },
    ))
}

/// The entry at which `path` enters the bundle, and the length of the part of it that leads there.
fn entrance(mount: &Mount, directory: c_int, path: &[u8]) -> Option<(Entry<'static>, usize)> {
    if !path.starts_with(b"/")
        && let Some(start) = bundled_directory(directory)
    {
        return Some((start, 0));
    }
    for overlay in &mount.overlays {
        let host = overlay.host.to_bytes();
        if strip_directory(path, host).is_none() {
            continue;
        }
        if !overlay.only_if_missing || system::stat(&overlay.host).is_err() {
            return Some((overlay.entry, host.len()));
        }
    }
    if let Some(placed) = mount.placed_root()
        && strip_directory(path, placed.to_bytes()).is_some()
    {
        return Some((mount.root, placed.count_bytes()));
    }
    if path.starts_with(MARKER)
        && let Some(found) = beside_interpreter(mount, path)
    {
        return Some(found);
    }
    Some((mount.root, length_up_to_root(directory, path)?))
}

/// The directory of `sys.executable`, in the spelling that only that path has.
pub fn interpreter_directory(mount: &Mount) -> Option<&[u8]> {
    let interpreter = mount.options.interpreter.as_deref()?.to_bytes();
    interpreter.get(..interpreter.iter().rposition(|&byte| byte == b'/')?)
}

/// That of the packages' scripts and that of `python`, which differ on Debian.
pub fn script_directories(mount: &Mount) -> impl Iterator<Item = Entry<'static>> {
    let (bundle, settings) = (mount.bundle, mount.bundle.settings());
    let paths = [Some(settings.scripts), settings.executable.parent()];
    paths
        .into_iter()
        .filter_map(move |path| intact(bundle.get(path?)))
}

/// As in a virtual environment, the packages' scripts and `python` lie beside `sys.executable`.
pub fn beside_interpreter(mount: &Mount, path: &[u8]) -> Option<(Entry<'static>, usize)> {
    let directory = interpreter_directory(mount)?;
    let name = path.strip_prefix(directory)?.strip_prefix(b"/")?;
    if path == mount.options.interpreter.as_deref()?.to_bytes() {
        return None;
    }
    for scripts in script_directories(mount) {
        if let Some(script) = intact(scripts.child(name))
            && intact(script.follow()).is_file()
        {
            return Some((scripts, directory.len()));
        }
    }
    None
}

/// The length of the part of `path` that leads to the bundle's root, however it is spelled.
fn length_up_to_root(directory: c_int, path: &[u8]) -> Option<usize> {
    let name = ROOT.as_bytes().strip_prefix(b"/")?;
    if strip_directory(path, name).is_some() && leads_to_host_root(directory, b".") {
        return Some(name.len());
    }
    let (before, rest) = path.split_at_checked(system::find(path, ROOT.as_bytes())?)?;
    strip_directory(rest, ROOT.as_bytes())?;
    let is_at_root = before.is_empty() || leads_to_host_root(directory, before);
    is_at_root.then_some(before.len() + ROOT.len())
}

/// Recognises spellings such as `../../__bundle__`, which `os.path.relpath` produces.
#[inline(never)]
fn leads_to_host_root(directory: c_int, path: &[u8]) -> bool {
    system::is_same_file(
        system::stat_at(directory, StackPath::of(&[path]).as_c_str(), 0),
        system::stat(c"/"),
    )
}

/// OpenSSL's built-in location suits the machine that it was compiled for, if any.
fn host_ca_file(built_in: &CStr) -> Option<&CStr> {
    [built_in]
        .into_iter()
        .chain(HOST_CA_FILES)
        .find(|file| system::stat(file).is_ok())
}
