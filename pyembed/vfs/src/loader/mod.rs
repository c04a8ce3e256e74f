//! Loads shared libraries out of the bundle, leaving all the linking to `ld.so`.
//!
//! `ld.so` is given a stub of each library: its layout and its dynamic section, with holes for the
//! rest. Every stub depends on a fresh helper, which `ld.so` therefore relocates first. That calls
//! back to us, and we map the real segments over the holes. `ld.so`'s own list of objects is the
//! only record of what is loaded. Where all files are on disk, it is given the real ones instead.

mod callback;
pub mod carried;
mod closure;
mod debugger;
mod helper;
mod host;
pub mod library;
mod link_map;
mod load;
mod memory_map;
mod names;
mod placed;
mod preloads;
pub mod rebind;
mod search;
mod segments;
pub mod stub;
mod symbol_file;

use std::ffi::{CStr, c_int, c_void};

use pyembed_format::{Entry, ROOT, elf};

use crate::mounted::Mount;
use crate::resolve::{Links, Lookup};
use crate::route::{Route, route};
use crate::writable::{Intent, Located};
use debugger::Debugger;
pub use debugger::announce_python;
pub use host::open_on_host;
use host::{Opened, RUNTIME};
use link_map::Object;
pub use memory_map::open as open_memory_map;
pub use preloads::adopt_preloads;
use search::{Provider, Search};

/// Does what `dlopen` would if the bundle were on disk. `None` leaves the call to `ld.so`.
/// `caller` is an address in the code that asks.
pub fn open(mount: &'static Mount, name: &CStr, flags: c_int, caller: usize) -> Option<Opened> {
    if let Some(library) = carried::named_by_path(name) {
        let opened = open(mount, library, flags, caller);
        return Some(opened.unwrap_or_else(|| open_on_host(Some(library), flags)));
    }
    let text = name.to_bytes();
    if text == b"libc.so.6" && mount.options.launched {
        // Symbols looked up through this handle are ours where we have them, and libc's otherwise.
        return Some(open_on_host(Some(RUNTIME), flags));
    }
    if text.is_empty() || carried::is_left_to_ld_so(text) {
        return None;
    }
    let is_path = text.contains(&b'/') && elf::strip_origin(text).is_none();
    if !is_path {
        return callback::with_loader_lock(|| {
            let search = Search::new(mount);
            open_provider(&search, search.for_caller(text, caller), Some(text), flags)
        });
    }
    let lookup = match route(libc::AT_FDCWD, name, Links::Follow) {
        Route::Host(_) => return None,
        Route::Bundle(_, lookup) => lookup,
        Route::Writable(path) => match path.locate(Intent::Look) {
            Located::OnDisk => return Some(open_on_host(Some(path.real_path().as_c_str()), flags)),
            Located::Shipped(lookup) => lookup,
        },
    };
    let Lookup::Found(entry) = lookup else {
        return None;
    };
    callback::with_loader_lock(|| {
        let search = Search::new(mount);
        open_provider(&search, search.provider_of(entry), None, flags)
    })
}

fn open_provider(
    search: &Search,
    provider: Provider,
    alias: Option<&[u8]>,
    flags: c_int,
) -> Option<Opened> {
    Some(match provider {
        Provider::Host => return None,
        Provider::Program => open_on_host(None, flags),
        Provider::Loaded(name) => open_on_host(Some(&name), flags),
        Provider::Bundled(entry) if flags & libc::RTLD_NOLOAD != 0 => {
            // `ld.so` may have loaded the real file under another spelling of its path.
            match names::real_path(search.mount, entry) {
                Some(path) => open_on_host(Some(&path), flags),
                None => Ok(std::ptr::null_mut()),
            }
        }
        Provider::Bundled(entry) => open_new(search, entry, alias, flags),
    })
}

fn open_new(search: &Search, entry: Entry<'static>, alias: Option<&[u8]>, flags: c_int) -> Opened {
    let libraries = closure::of(entry, alias, search)?;
    let Some(handle) = placed::load(search.mount, &libraries, flags) else {
        return load::all(search.mount, &libraries, flags);
    };
    if let Some(debugger) = Debugger::find() {
        debugger.libraries_changed();
    }
    Ok(handle)
}

/// Follows a `dlclose`, which may have unloaded libraries.
pub fn after_close() {
    if let Some(debugger) = Debugger::find() {
        callback::with_loader_lock(|| {
            debugger.forget_unloaded();
            Some(())
        });
    }
}

/// The directory of a library that came from the bundle.
///
/// # Safety
/// `handle` must come from `dlopen`.
pub unsafe fn origin(handle: *mut c_void) -> Option<Vec<u8>> {
    // SAFETY: the caller vouches for the handle.
    let object = unsafe { Object::from_handle(handle) }?;
    let path = object.name().to_bytes();
    path.starts_with(ROOT.as_bytes())
        .then(|| search::directory_of(path).to_vec())
}
