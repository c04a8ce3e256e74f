//! The one bundle that this process serves.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use pyembed_format::{Bundle, Entry};

use crate::paths::{self, intact};
use crate::resolve::{self, Links, Lookup, Walk};

/// How to serve a bundle.
#[derive(Default)]
pub struct Options {
    /// The path that starts this program as a plain `python`, if it can be one.
    pub interpreter: Option<CString>,
    /// Whether the launcher loaded the bundle's preloads, the first of which is this code.
    pub launched: bool,
    /// Whether the process was started as the app, and not as a plain `python`.
    pub runs_app: bool,
    /// Whether to place nothing on disk at the start, as none of the app will run.
    pub skip_extraction: bool,
}

/// A directory of the host that is served from the bundle.
pub struct Overlay {
    pub host: CString,
    pub entry: Entry<'static>,
    pub only_if_missing: bool,
}

pub struct Mount {
    pub bundle: &'static Bundle<'static>,
    pub root: Entry<'static>,
    /// The time that marks an in-memory file as a copy from this bundle.
    pub stamp: i64,
    pub overlays: Vec<Overlay>,
    pub options: Options,
    pub copy_libraries: bool,
}

static MOUNT: OnceLock<Mount> = OnceLock::new();

/// The mounted bundle. Takes no lock.
pub fn current() -> Option<&'static Mount> {
    MOUNT.get()
}

/// `None` if there is one already.
pub fn install(mount: Mount) -> Option<&'static Mount> {
    MOUNT.set(mount).ok()?;
    current()
}

/// The bundle, once it is mounted.
pub fn bundle() -> Option<&'static Bundle<'static>> {
    Some(current()?.bundle)
}

/// What an absolute path in the usual spelling names, if it is in the mounted bundle.
pub fn look_up(path: &[u8]) -> Option<Lookup<'static>> {
    current()?.look_up(path)
}

impl Mount {
    pub fn look_up(&self, path: &[u8]) -> Option<Lookup<'static>> {
        if let Some(root) = self.placed_root()
            && let Some(rest) = resolve::strip_directory(path, root.to_bytes())
        {
            return match intact(resolve::walk(self.root, rest, Links::Follow)) {
                Walk::Inside(lookup) => Some(lookup),
                Walk::Outside(_) => None,
            };
        }
        intact(resolve::absolute(self.root, path))
    }

    /// The entry at an absolute path in the usual spelling.
    pub fn find(&self, path: &[u8]) -> Option<Entry<'static>> {
        match self.look_up(path)? {
            Lookup::Found(entry) => Some(entry),
            Lookup::Absent | Lookup::Failed(_) => None,
        }
    }

    /// With `files = "disk"`, the real directory that holds all that the root does.
    pub fn placed_root(&self) -> Option<&CStr> {
        paths::PLACED_ROOT.get().copied()
    }

    /// Whether this entry is the `python` executable.
    pub fn is_python(&self, entry: Entry) -> bool {
        let python = intact(self.bundle.get(self.bundle.settings().executable));
        python.is_some_and(|python| python.id() == entry.id())
    }
}
