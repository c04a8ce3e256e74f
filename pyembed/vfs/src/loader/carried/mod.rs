//! Keeps a process that runs on the bundle's glibc from mixing it with parts of the host's.

mod conversions;
mod files;

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use pyembed_format::glibc::ON_DEMAND;
use pyembed_format::{Entry, elf};

use super::link_map::Object;
use super::names::path_in_bundle;
use super::search::{Provider, Search};
use crate::mounted::Mount;
use crate::paths::intact;
use crate::system;
pub use conversions::load_conversion;

const NOT_REDIRECTED: &str = "error: this program cannot start: the glibc that it carries could \
    not be shown its locale and time zones; set `PYEMBED_GLIBC=host` to try the host's\n";

/// The bundle's glibc.
pub struct Carried {
    /// Its `ld.so`.
    pub loader: Entry<'static>,
    /// Holds that and the libraries.
    pub directory: Entry<'static>,
    directory_path: Vec<u8>,
    /// Where the host would have its own `ld.so`.
    pub hosts_loader: CString,
}

static IN_USE: OnceLock<Carried> = OnceLock::new();

/// `None` if the process runs on the host's glibc. Takes no lock.
pub fn in_use() -> Option<&'static Carried> {
    IN_USE.get()
}

/// Follows the launcher's choice. The preloads must have their names, and there must be no threads.
pub fn take_over(mount: &'static Mount) {
    let Some(carried) = find_loaded(mount) else {
        return;
    };
    IN_USE.get_or_init(|| carried);
    // Without this, `TZ` would silently mean UTC.
    if files::redirect().is_err() {
        system::die(NOT_REDIRECTED);
    }
}

fn find_loaded(mount: &'static Mount) -> Option<Carried> {
    let loader = intact(mount.bundle.get(mount.bundle.settings().glibc.loader?))?;
    let directory = intact(loader.parent())?;
    let libc = intact(directory.child(b"libc.so.6"))?;
    let Provider::Loaded(_) = Search::new(mount).provider_of(libc) else {
        return None;
    };
    // SAFETY: this only reads the auxiliary vector.
    let base = unsafe { libc::getauxval(libc::AT_BASE) };
    Some(Carried {
        loader,
        directory,
        directory_path: path_in_bundle(directory),
        // `ld.so` takes its name from the program, wherever it came from.
        hosts_loader: Object::containing(base as usize)?.name().to_owned(),
    })
}

/// Whether `ld.so` can be trusted to find this library, as a part of the glibc in use.
pub fn is_left_to_ld_so(name: &[u8]) -> bool {
    let is_on_demand = || ON_DEMAND.iter().any(|library| library.as_bytes() == name);
    elf::is_part_of_glibc(name) && !(in_use().is_some() && is_on_demand())
}

/// The last place in the bundle to look for a library.
pub fn directory<'a>() -> Option<&'a [u8]> {
    Some(&in_use()?.directory_path)
}

/// The carried library that a path such as `/lib64/libc.so.6` stands for. The host's would crash.
pub fn named_by_path(path: &CStr) -> Option<&CStr> {
    in_use()?;
    let slash = path.to_bytes().iter().rposition(|&byte| byte == b'/')?;
    let name = &path[slash + 1..];
    elf::is_part_of_glibc(name.to_bytes()).then_some(name)
}

/// Adds the remedy to a message of `ld.so`, if it says that the host's glibc is too old.
pub fn add_remedy(mount: &Mount, message: &mut Vec<u8>) {
    let is_too_old = system::find(message, b"version `GLIBC_2").is_some();
    let carries_none = mount.bundle.settings().glibc.loader.is_none();
    if is_too_old && carries_none && mount.options.launched {
        message.extend(b"; for this host, build the program with `carry-glibc = \"auto\"`");
    }
}
