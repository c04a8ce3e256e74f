//! The functions that start programs.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::spawn_actions::{Actions, keeping_copies};
use super::{CPath, fail};
use crate::cpu::Call;
use crate::exec::{self, Command, Strings};
use crate::system::{self, Errno};

type Opaque = *const c_void;

interpose! {
    execve (path: CPath, arguments: Strings, environment: Strings) -> c_int = |next|
        start(path, arguments, environment, false, &next).unwrap_or_else(fail);
    execvpe (path: CPath, arguments: Strings, environment: Strings) -> c_int = |next|
        start(path, arguments, environment, true, &next).unwrap_or_else(fail);
    execv (path: CPath, arguments: Strings) -> c_int = |_next| execve(path, arguments, Strings::environment());
    execvp (path: CPath, arguments: Strings) -> c_int = |_next| execvpe(path, arguments, Strings::environment());
    posix_spawn (pid: *mut c_int, path: CPath, actions: Option<&Actions>, options: Opaque, arguments: Strings, environment: Strings) -> c_int = |next|
        start(path, arguments, environment, false, &|path, arguments, environment| {
            keeping_copies(actions, path, arguments, &|actions| next(pid, path, actions, options, arguments, environment))
        })
        .unwrap_or_else(|errno| errno.0);
    posix_spawnp (pid: *mut c_int, path: CPath, actions: Option<&Actions>, options: Opaque, arguments: Strings, environment: Strings) -> c_int = |next|
        start(path, arguments, environment, true, &|path, arguments, environment| {
            keeping_copies(actions, path, arguments, &|actions| next(pid, path, actions, options, arguments, environment))
        })
        .unwrap_or_else(|errno| errno.0);
    system (line: CPath) -> c_int = |next| shell(line, next).unwrap_or_else(fail);
    popen (line: CPath, mode: CPath) -> *mut libc::FILE = |next| shell(line, |line| next(line, mode)).unwrap_or_else(fail);
}

fn start(
    path: CPath,
    arguments: Strings,
    environment: Strings,
    search: bool,
    host: &dyn Fn(CPath, Strings, Strings) -> c_int,
) -> system::Result<c_int> {
    let command = Command {
        program: path.get().ok_or(Errno(libc::EFAULT))?,
        arguments,
        environment,
    };
    exec::run(command, search, &mut |command| {
        host(
            CPath::of(command.program),
            command.arguments,
            command.environment,
        )
    })
}

fn shell<T>(line: CPath, host: impl FnOnce(CPath) -> T) -> system::Result<T> {
    match line.get() {
        Some(line) => exec::shell_command(line, |line: &CStr| host(CPath::of(line))),
        None => Ok(host(line)),
    }
}

trampoline!(execl => choose_execl);
trampoline!(execlp => choose_execlp);

extern "C" fn choose_execl(call: &mut Call) -> usize {
    with_listed_arguments(call, execv).unwrap_or_else(|| hidden!(execl))
}

extern "C" fn choose_execlp(call: &mut Call) -> usize {
    with_listed_arguments(call, execvp).unwrap_or_else(|| hidden!(execlp))
}

/// Gathers the arguments of a variadic call. Gives up on more than anyone writes out by hand.
fn with_listed_arguments(
    call: &mut Call,
    exec: extern "C" fn(CPath, Strings) -> c_int,
) -> Option<usize> {
    let mut array = [std::ptr::null::<c_char>(); 64];
    array.iter_mut().zip(1..).find_map(|(place, index)| {
        // SAFETY: the list goes on until a null, at which this stops.
        *place = unsafe { call.argument(index) } as *const c_char;
        place.is_null().then_some(())
    })?;
    // SAFETY: the array holds the caller's strings, and then null.
    let result = exec(CPath(call.arguments[0] as _), unsafe {
        Strings::new(array.as_ptr())
    });
    Some(call.answer(result as usize))
}

// A thread can be cancelled in `waitpid`, so no frame of ours may be left on the stack.
trampoline!(waitpid => choose_waitpid);

/// `subprocess` waits for a child as soon as its `exec` has failed.
extern "C" fn choose_waitpid(_: &mut Call) -> usize {
    exec::report_pending();
    hidden!(waitpid)
}
