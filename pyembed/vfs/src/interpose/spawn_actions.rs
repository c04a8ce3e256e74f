//! The file actions of `posix_spawn`, which glibc carries out in the child with calls that cannot
//! be interposed.

use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::calls::Destination::{Bundle, Host};
use super::calls::{CPath, CWD, allocate, destination_for, intent_of_open, links_for_open};
use crate::descriptor;
use crate::exec::Strings;
use crate::mounted::Mount;
use crate::resolve::Lookup;
use crate::system::{self, Fd, Result};

/// A file that the child opens by name. glibc before 2.20 keeps only a pointer to that name.
struct Held {
    /// The address of the actions that name it.
    actions: usize,
    _copy: Option<Fd>,
    _name: CString,
}

static HELD: Mutex<Vec<Held>> = Mutex::new(Vec::new());
/// Spares nearly every program the lock, which a `fork` could leave held.
static ANY_HELD: AtomicBool = AtomicBool::new(false);

fn held() -> MutexGuard<'static, Vec<Held>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

interpose! {
    fn posix_spawn_file_actions_addopen(
        actions: *mut c_void, fd: c_int, path: CPath, flags: c_int, mode: libc::mode_t,
    ) -> c_int, next {
        let (links, intent) = (links_for_open(flags), intent_of_open(flags));
        let (mount, lookup) = match destination_for(CWD, path, links, intent) {
            Host(real) if real.is_in_data_directory() => {
                let name = real.as_argument().get().unwrap_or_default().to_owned();
                return next(actions, fd, hold(actions, None, name), flags, mode);
            }
            Host(_) => return next(actions, fd, path, flags, mode),
            Bundle(mount, lookup) => (mount, lookup),
        };
        match hold_copy(actions, mount, lookup, flags) {
            // The copy's name is a link.
            Ok(name) => next(actions, fd, name, flags & !libc::O_NOFOLLOW, mode),
            Err(errno) => errno.0,
        }
    }

    fn posix_spawn_file_actions_destroy(actions: *mut c_void) -> c_int, next {
        if ANY_HELD.load(Relaxed) {
            held().retain(|held| held.actions != actions as usize);
        }
        next(actions)
    }
}

/// The name of a copy of a bundled file. Both last until `actions` is destroyed.
fn hold_copy(actions: *mut c_void, mount: &Mount, lookup: Lookup, flags: c_int) -> Result<CPath> {
    let copy = descriptor::out_of_the_way(&descriptor::open_lookup(mount, lookup, flags)?, false)?;
    let name = system::descriptor_path(copy.0).as_c_str().to_owned();
    Ok(hold(actions, Some(copy), name))
}

fn hold(actions: *mut c_void, copy: Option<Fd>, name: CString) -> CPath {
    let pointer = CPath::of(&name);
    ANY_HELD.store(true, Relaxed);
    held().push(Held {
        actions: actions as usize,
        _copy: copy,
        _name: name,
    });
    pointer
}

/// glibc's `struct __spawn_action`. All zeros is an action that owns no memory.
#[repr(C, align(8))]
struct Action {
    tag: u32,
    operands: [u32; 7],
}

const CLOSE_FROM: u32 = 5;

/// `posix_spawn_file_actions_t`.
#[repr(C)]
pub struct Actions {
    allocated: c_int,
    used: c_int,
    list: *mut Action,
    padding: [c_int; 16],
}

impl Actions {
    fn list(&self) -> &[Action] {
        if self.used <= 0 {
            return &[];
        }
        // SAFETY: glibc has filled that many actions.
        unsafe { std::slice::from_raw_parts(self.list, self.used as usize) }
    }
}

/// Calls `spawn` with actions that leave the child the copies of bundled files that its command
/// names.
///
/// `subprocess` has the child close every descriptor but the first three. The child then reopens
/// the copies from its parent.
pub fn keeping_copies(
    actions: Option<&Actions>,
    program: CPath,
    arguments: Strings,
    spawn: &dyn Fn(Option<&Actions>) -> c_int,
) -> c_int {
    let given = actions.map_or(&[][..], Actions::list);
    if !given.iter().any(|action| action.tag == CLOSE_FROM) {
        return spawn(actions);
    }
    let words = program.get().into_iter().chain(arguments);
    let copies: Vec<c_int> = words.filter_map(named_copy).collect();
    if copies.is_empty() {
        return spawn(actions);
    }
    spawn_reopening(given, &copies, spawn).unwrap_or_else(|errno| errno.0)
}

/// The descriptor with whose path `word` ends, if that is a copy of a bundled file.
fn named_copy(word: &CStr) -> Option<c_int> {
    let (_, number) = word.to_str().ok()?.rsplit_once("/proc/self/fd/")?;
    let fd = number.parse().ok()?;
    descriptor::identify(fd).map(|_| fd)
}

fn spawn_reopening(
    given: &[Action],
    copies: &[c_int],
    spawn: &dyn Fn(Option<&Actions>) -> c_int,
) -> Result<c_int> {
    let count = given.len() as c_int;
    let mut extended = Actions {
        allocated: count,
        used: count,
        list: allocate(given.len())?,
        padding: [0; 16],
    };
    let mut status = 0;
    // SAFETY: the list comes from `malloc`, as glibc expects, and has room for the given actions.
    // What those own is disowned before the list is destroyed.
    unsafe {
        extended
            .list
            .copy_from_nonoverlapping(given.as_ptr(), given.len());
        for &fd in copies {
            let path = format!("/proc/{}/fd/{fd}\0", system::pid());
            let actions = (&raw mut extended).cast();
            status =
                libc::posix_spawn_file_actions_addopen(actions, fd, path.as_ptr().cast(), 0, 0);
            if status != 0 {
                break;
            }
        }
        if status == 0 {
            status = spawn(Some(&extended));
        }
        extended.list.write_bytes(0, given.len());
        libc::posix_spawn_file_actions_destroy((&raw mut extended).cast());
    }
    Ok(status)
}
