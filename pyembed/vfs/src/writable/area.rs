//! Which paths are writable, and where on disk they are kept.

use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use pyembed_format::{Bundle, BundlePath, Entry, pattern};

use crate::paths::{below_root, intact, with_path};
use crate::read_only::Reason;
use crate::resolve::strip_directory;
use crate::system::StackPath;
use crate::{environment, privilege};

/// Stands for the directory of the packages, whose own path changes with the version of Python.
const PACKAGES: &[u8] = b"/site-packages";

pub struct Area {
    pub bundle: &'static Bundle<'static>,
    patterns: Vec<&'static BundlePath>,
    /// The absolute path of the app's data directory, which need not exist.
    pub directory: Result<Vec<u8>, Reason>,
    /// A bit for each entry: whether it is a root whose copy this process has brought up to date.
    settled: Vec<AtomicU64>,
}

/// The outermost name on a path that a pattern matches.
#[derive(Clone, Copy)]
pub struct Root<'a> {
    pub parent: Entry<'static>,
    pub name: &'a [u8],
    pub shipped: Option<Entry<'static>>,
}

static AREA: OnceLock<Area> = OnceLock::new();

/// Chooses the data directory, but does not touch it.
pub fn prepare(bundle: &'static Bundle<'static>) {
    let patterns: Vec<_> = bundle.settings().writable.iter().collect();
    if patterns.is_empty() {
        return;
    }
    let mut settled = Vec::new();
    settled.resize_with(
        bundle.entry_count().div_ceil(64) as usize,
        AtomicU64::default,
    );
    AREA.get_or_init(|| Area {
        bundle,
        patterns,
        directory: data_directory(bundle.settings().name),
        settled,
    });
}

pub fn is_in_use() -> bool {
    current().is_some()
}

/// `None` if nothing is writable.
pub fn current() -> Option<&'static Area> {
    AREA.get()
}

/// A temporary directory is no last resort: the user would lose the data without a word.
fn data_directory(app: &str) -> Result<Vec<u8>, Reason> {
    // Writable files can be modules, so whoever can change them chooses the code that runs.
    if privilege::is_privileged() {
        return Err(Reason::Privileged);
    }
    let named = environment::get(environment::DATA_HOME).map(PathBuf::from);
    let base = match named {
        Some(path) if path.is_absolute() => path,
        _ => match std::env::home_dir() {
            Some(home) if home.is_absolute() => home.join(".local/share"),
            _ => return Err(Reason::NoDataDirectory),
        },
    };
    Ok(base.join("pyembed").join(app).into_os_string().into_vec())
}

impl Area {
    /// Whether a pattern matches this name in this directory.
    pub fn matches(&self, directory: Entry<'static>, name: &[u8]) -> bool {
        let above = ancestors(directory).map(Entry::name);
        let above = above.take_while(|name| !name.is_empty());
        let is_match = |pattern: &&BundlePath| pattern::matches(pattern, name, above.clone());
        self.patterns.iter().any(is_match)
    }

    /// The root that an entry is, or lies in, and how many names lead from its parent to the entry.
    pub fn root_of(&self, entry: Entry<'static>) -> Option<(Root<'static>, usize)> {
        let mut outermost = None;
        for (height, inner) in ancestors(entry).enumerate() {
            if let Some(parent) = intact(inner.parent())
                && self.matches(parent, inner.name())
            {
                let root = Root {
                    parent,
                    name: inner.name(),
                    shipped: Some(inner),
                };
                outermost = Some((root, height + 1));
            }
        }
        outermost
    }

    /// Calls `use_path` with the parts of the entry's path below the data directory.
    pub fn with_kept_path<T>(&self, entry: Entry, use_path: impl FnOnce([&[u8]; 2]) -> T) -> T {
        let packages = self.bundle.settings().packages.as_bytes();
        with_path(entry, |path| {
            let path = below_root(path);
            match strip_directory(path.get(1..).unwrap_or_default(), packages) {
                Some(rest) => use_path([PACKAGES, rest]),
                None => use_path([path, b""]),
            }
        })
    }

    /// Where the path `rest` from this entry is on disk. Empty if there is no data directory.
    #[inline(never)]
    pub fn real_path(&self, entry: Entry, rest: &[u8]) -> StackPath {
        let Ok(directory) = &self.directory else {
            return StackPath::of(&[]);
        };
        let slash: &[u8] = match rest {
            [] | [b'/', ..] => b"",
            _ => b"/",
        };
        self.with_kept_path(entry, |[first, second]| {
            StackPath::of(&[directory, first, second, slash, rest])
        })
    }

    pub fn is_settled(&self, root: Entry) -> bool {
        let word = self.settled.get(root.id() as usize / 64);
        word.is_some_and(|word| word.load(Ordering::Acquire) >> (root.id() % 64) & 1 == 1)
    }

    pub fn set_settled(&self, root: Entry) {
        if let Some(word) = self.settled.get(root.id() as usize / 64) {
            word.fetch_or(1 << (root.id() % 64), Ordering::Release);
        }
    }
}

/// The entry, its directory, and so on up to the bundle's root.
pub fn ancestors(entry: Entry<'static>) -> impl Iterator<Item = Entry<'static>> + Clone {
    std::iter::successors(Some(entry), |entry| intact(entry.parent()))
}
