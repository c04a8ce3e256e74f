//! The one bundle that this process serves.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use pyembed_format::{Bundle, Entry, Files, Flags};

use crate::paths::intact;
use crate::resolve::{self, Lookup};

/// How to serve a bundle.
#[derive(Default)]
pub struct Options {
    /// The path that starts this program as a plain `python`, if it can be one.
    pub interpreter: Option<CString>,
    /// Whether the launcher loaded the bundle's preloads, the first of which is this code.
    pub launched: bool,
    /// Whether to leave what `extract` names in the bundle, as no other program will be started.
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
    /// The time that every entry reports.
    pub date: i64,
    pub overlays: Vec<Overlay>,
    pub options: Options,
    /// The directory that holds the extracted entries, as the root does.
    pub extracted: Option<CString>,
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
        let is_on_disk = self.bundle.settings().files == Files::Disk;
        self.extracted.as_deref().filter(|_| is_on_disk)
    }

    /// The directory that stands for the root on disk, if this entry has been extracted.
    pub fn extracted_root_for(&self, entry: Entry) -> Option<&CStr> {
        self.extracted
            .as_deref()
            .filter(|_| entry.has(Flags::EXTRACTED))
    }

    /// Whether this entry is the `python` executable.
    pub fn is_python(&self, entry: Entry) -> bool {
        let python = intact(self.bundle.get(self.bundle.settings().executable));
        python.is_some_and(|python| python.id() == entry.id())
    }
}
