//! The file actions of `posix_spawn`, which glibc carries out in the child with calls that cannot be interposed.

use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::{CPath, CWD};
use crate::exec::Strings;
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
fn add_open(
    actions: *mut c_void,
    path: CPath,
    flags: c_int,
    add: &dyn Fn(CPath) -> c_int,
) -> Option<Result<c_int>> {
    let Route::Bundle(mount, lookup) = route(CWD, path.get()?, super::open::links_for_open(flags))
    else {
        return None;
    };
    let copy = descriptor::open_lookup(mount, lookup, flags)
        .and_then(|copy| exec::out_of_the_way(&copy, false));
    Some(copy.map(|copy| {
        let name = system::descriptor_path(copy.0).as_c_str().to_owned();
        let status = add(CPath::of(&name));
        ANY_HELD.store(true, Relaxed);
        let held = Held {
            actions: actions as usize,
            _copy: copy,
            _name: name,
        };
        HELD.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(held);
        status
    }))
}

/// glibc's `struct __spawn_action`: a tag and its operands. All zeros is an action that owns no memory.
type Action = [u32; 8];
const CLOSE_FROM: u32 = 5;

/// `posix_spawn_file_actions_t`.
#[repr(C)]
pub struct Actions {
    allocated: c_int,
    used: c_int,
    list: *mut Action,
    padding: [c_int; 16],
}

/// Calls `spawn` with actions that leave the child the copies of bundled files that its command names.
///
/// `subprocess` has the child close every descriptor but the first three. It then reopens these from its parent.
pub fn keeping_copies(
    actions: Option<&Actions>,
    program: CPath,
    arguments: Strings,
    spawn: &dyn Fn(Option<&Actions>) -> c_int,
) -> c_int {
    // SAFETY: glibc has filled that many actions.
    let given = actions
        .filter(|it| it.used > 0)
        .map(|it| unsafe { std::slice::from_raw_parts(it.list, it.used as _) });
    let number = |text: &CStr| {
        text.to_str()
            .ok()?
            .rsplit_once("/proc/self/fd/")?
            .1
            .parse::<c_int>()
            .ok()
    };
    let named = program
        .get()
        .into_iter()
        .chain(arguments.iter())
        .filter_map(number);
    let mut copies = named
        .filter(|&fd| descriptor::identify(fd).is_some())
        .peekable();
    let Some(given) =
        given.filter(|given| given.iter().any(|it| it[0] == CLOSE_FROM) && copies.peek().is_some())
    else {
        return spawn(actions);
    };
    // SAFETY: the list comes from `malloc`, as glibc expects. What the given actions own is disowned before it is freed.
    unsafe {
        let list = libc::malloc(size_of_val(given)).cast::<Action>();
        if list.is_null() {
            return libc::ENOMEM;
        }
        list.copy_from_nonoverlapping(given.as_ptr(), given.len());
        let mut extended = Actions {
            allocated: given.len() as _,
            used: given.len() as _,
            list,
            padding: [0; 16],
        };
        let mut reopen = |fd| {
            let path = format!("/proc/{}/fd/{fd}\0", system::pid());
            libc::posix_spawn_file_actions_addopen(
                (&raw mut extended).cast(),
                fd,
                path.as_ptr().cast(),
                0,
                0,
            )
        };
        let failure = copies.map(&mut reopen).find(|&status| status != 0);
        let status = failure.unwrap_or_else(|| spawn(Some(&extended)));
        extended.list.write_bytes(0, given.len());
        libc::posix_spawn_file_actions_destroy((&raw mut extended).cast());
        status
    }
}
