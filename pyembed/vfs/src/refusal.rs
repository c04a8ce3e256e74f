//! Says why the outside could not be shown a bundled file, since the caller sees only a number.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crate::cwd;
use crate::place::Failure;
use crate::system::{self, Errno, StackString};

/// A reference to one of these fits in an atomic value.
type Words = &'static &'static str;

/// The two halves of what a child of `vfork` has left for its parent to say, or null.
static PENDING: [AtomicPtr<&'static str>; 2] = [const { AtomicPtr::new(null_mut()) }; 2];

/// What needed the files on disk.
#[derive(Clone, Copy)]
pub enum Need {
    Child,
    /// A program, which this system does not run from memory.
    Program,
    /// A program, which needs the carried glibc beside it.
    Glibc,
    Link,
    Watch,
    Lock,
}

/// Returns the error for the caller.
pub fn report(need: Need, failure: Failure) -> Errno {
    let what: Words = match need {
        Need::Child => &"error: cannot show bundled files to another program: ",
        Need::Program => {
            &"error: cannot run a bundled program: this system forbids running in-memory files \
              (`vm.memfd_noexec`), and "
        }
        Need::Glibc => {
            &"error: cannot run a bundled program: on this system it needs the bundle's glibc on \
              disk, and "
        }
        Need::Link => &"error: cannot link to a bundled file: ",
        Need::Watch => &"error: cannot watch a bundled file: ",
        Need::Lock => &"error: cannot lock a bundled file: ",
    };
    say(what, failure.cause.explanation());
    match need {
        Need::Program => Errno(libc::EACCES),
        _ => failure.errno,
    }
}

/// Returns the error for the caller.
pub fn report_noexec() -> Errno {
    say(
        &"error: cannot run a bundled program: ",
        &"it was placed on a file system that is mounted `noexec`; \
          set `XDG_CACHE_HOME` to a directory on another",
    );
    Errno(libc::EACCES)
}

/// Every child inherits a variable and few read it, so this is no error, and is said once.
pub fn warn_of_variable(failure: Failure) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Relaxed) {
        say(
            &"warning: a variable names bundled files, which other programs will not find: ",
            failure.cause.explanation(),
        );
    }
}

fn say(what: Words, why: Words) {
    // The child's standard error is often a pipe that nobody reads once `exec` has failed.
    if cwd::is_vfork_child() {
        for (pending, words) in PENDING.iter().zip([what, why]) {
            pending.store(std::ptr::from_ref(words).cast_mut(), Relaxed);
        }
    } else {
        complain(what, why);
    }
}

#[inline(never)]
fn complain(what: &str, why: &str) {
    let line = StackString::<320>::of(&[what.as_bytes(), why.as_bytes(), b"\n"]);
    system::complain(line.as_c_str().to_str().unwrap_or(what));
}

/// Called as the parent waits for a child.
pub fn report_pending() {
    // SAFETY: each is null, or was made from `Words`.
    let taken = PENDING
        .each_ref()
        .map(|it| unsafe { it.swap(null_mut(), Relaxed).as_ref() });
    if let [Some(what), Some(why)] = taken {
        complain(what, why);
    }
}
