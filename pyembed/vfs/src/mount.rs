//! The one bundle that this process serves.

use std::ffi::CString;
use std::sync::OnceLock;

use pyembed_format::{Bundle, Entry, ROOT, raw_settings as settings};

use crate::system::{self, StackPath};
use crate::{cwd, environment, exec, extract, interpose, limits, loader, process};

/// How to serve a bundle.
#[derive(Default)]
pub struct Options {
    /// The path that starts this program as a plain `python`, if it can be one.
    pub interpreter: Option<CString>,
    /// Whether the launcher loaded the bundle's `preload` libraries, the first of which is this code.
    pub launched: bool,
    /// Whether to leave what `extract` names in the bundle, because no other program will be started.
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
    pub ca_file: &'static [u8],
    pub options: Options,
    /// The directory that holds the extracted entries.
    pub extracted: Option<CString>,
    pub copy_libraries: bool,
}

static MOUNT: OnceLock<Mount> = OnceLock::new();

/// The mounted bundle. Takes no lock.
pub fn current() -> Option<&'static Mount> {
    MOUNT.get()
}

/// Makes the bundle's files appear, for the rest of the process's life. The error is a sentence for the user.
pub fn mount(bundle: &'static Bundle<'static>, options: Options) -> Result<(), String> {
    interpose::resolve_all();
    let root = bundle.root().map_err(|error| error.to_string())?;
    let settings = bundle.raw_settings();
    let overlays = [(settings::OVERLAY, false), (settings::FALLBACK, true)]
        .into_iter()
        .flat_map(|(key, only_if_missing)| {
            settings.all(key).map(move |value| (value, only_if_missing))
        })
        .filter_map(|(value, only_if_missing)| {
            let (host, path) = value.split_at(value.iter().rposition(|&byte| byte == b':')?);
            Some(Overlay {
                host: CString::new(host).ok()?,
                entry: intact(bundle.get(&path[1..]))?,
                only_if_missing,
            })
        });
    let extracts = settings.has(settings::EXTRACT) && !options.skip_extraction;
    let mount = Mount {
        bundle,
        root,
        date: date_of(bundle),
        overlays: overlays.collect(),
        ca_file: settings.get(settings::CA_FILE).unwrap_or_default(),
        options,
        extracted: extracts.then(|| extract::ensure(bundle)).transpose()?,
        copy_libraries: environment::get(environment::LOADER).is_some_and(|value| value == "copy"),
    };
    MOUNT
        .set(mount)
        .map_err(|_| "a bundle is already in use in this process")?;
    let mount = current().ok_or("the bundle was not mounted")?;
    cwd::start(process::inherited_directory().and_then(|id| bundle.entry(id).ok()));
    exec::prepare();
    // SAFETY: the handler only makes system calls and stores their results.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    if mount.options.launched {
        loader::adopt_preloads(mount);
    }
    Ok(())
}

extern "C" fn after_fork() {
    cwd::take_ownership();
    limits::restore_after_fork();
}

/// An even second between 2001 and 2018 that is fixed by the bundle's contents. Caches that judge a file by its
/// path, size and time then notice when the app is rebuilt.
fn date_of(bundle: &Bundle) -> i64 {
    let [a, b, c, d, ..] = *bundle.id();
    1_000_000_000 + i64::from(u32::from_le_bytes([a, b, c, d]) >> 4) * 2
}

/// Ends the process if the index is damaged: to carry on would make files vanish without a word.
pub fn intact<T>(result: pyembed_format::Result<T>) -> T {
    result.unwrap_or_else(|_| {
        system::die(
            "error: this program cannot go on: its index is damaged; get a new copy of the file\n",
        )
    })
}

/// Calls `use_path` with the entry's absolute path.
#[inline(never)]
pub fn with_path<T>(entry: Entry, use_path: impl FnOnce(&[u8]) -> T) -> T {
    use_path(intact(
        entry.path_in(ROOT.as_bytes(), &mut [0; libc::PATH_MAX as usize]),
    ))
}

/// The entry's absolute path.
pub fn path_of(entry: Entry) -> Vec<u8> {
    with_path(entry, <[u8]>::to_vec)
}

impl Mount {
    /// Where the entry is on disk, if it has been extracted.
    pub fn extracted_path(&self, entry: Entry) -> Option<StackPath> {
        let directory = self
            .extracted
            .as_ref()
            .filter(|_| entry.has(pyembed_format::Flags::EXTRACTED))?;
        Some(with_path(entry, |path| {
            StackPath::of(&[
                directory.to_bytes(),
                path.get(ROOT.len()..).unwrap_or_default(),
            ])
        }))
    }

    /// Whether this entry is the `python` executable.
    pub fn is_python(&self, entry: Entry) -> bool {
        let python = self
            .bundle
            .raw_settings()
            .get(settings::EXECUTABLE)
            .and_then(|path| intact(self.bundle.get(path)));
        python.is_some_and(|python| python.id() == entry.id())
    }
}
