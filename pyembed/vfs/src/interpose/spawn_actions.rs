//! Bundled files that `posix_spawn` is to open in the child, where glibc's own call cannot be interposed.

use std::ffi::{CString, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::{CPath, CWD};
use crate::resolve::Links;
use crate::route::{Route, route};
use crate::system::{self, Fd, Result};
use crate::{descriptor, exec};

/// A copy that the child reopens by name. glibc before 2.20 keeps only a pointer to that name.
struct Held {
    actions: usize,
    _copy: Fd,
    _name: CString,
}

static HELD: Mutex<Vec<Held>> = Mutex::new(Vec::new());
/// Spares nearly every program the lock, which a `fork` could leave held.
static ANY_HELD: AtomicBool = AtomicBool::new(false);

interpose! {
    posix_spawn_file_actions_addopen (actions: *mut c_void, fd: c_int, path: CPath, flags: c_int, mode: libc::mode_t) -> c_int = |next|
        add_open(actions, path, flags, &|path| next(actions, fd, path, flags & !libc::O_NOFOLLOW, mode))
            .map_or_else(|| next(actions, fd, path, flags, mode), |added| added.unwrap_or_else(|errno| errno.0));
    posix_spawn_file_actions_destroy (actions: *mut c_void) -> c_int = |next| {
        if ANY_HELD.load(Relaxed) {
            HELD.lock().unwrap_or_else(PoisonError::into_inner).retain(|held| held.actions != actions as usize);
        }
        next(actions)
    };
}

/// `None` if the path is not the bundle's.
fn add_open(actions: *mut c_void, path: CPath, flags: c_int, add: &dyn Fn(CPath) -> c_int) -> Option<Result<c_int>> {
    let links = if flags & libc::O_NOFOLLOW == 0 { Links::Follow } else { Links::Keep };
    let Route::Bundle(mount, lookup) = route(CWD, path.get()?, links) else { return None };
    let copy = descriptor::open_lookup(mount, lookup, flags).and_then(|copy| exec::out_of_the_way(&copy, false));
    Some(copy.map(|copy| {
        let name = system::descriptor_path(copy.0).as_c_str().to_owned();
        let status = add(CPath::of(&name));
        ANY_HELD.store(true, Relaxed);
        let held = Held { actions: actions as usize, _copy: copy, _name: name };
        HELD.lock().unwrap_or_else(PoisonError::into_inner).push(held);
        status
    }))
}
