//! The functions that start programs, and raw system calls.

use std::ffi::{CStr, c_char, c_int, c_long, c_void};

use super::spawn_actions::{Actions, keeping_copies};
use super::{CPath, CWD, fail, open, status};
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
    let command = Command { program: path.get().ok_or(Errno(libc::EFAULT))?, arguments, environment };
    exec::run(command, search, &mut |command| host(CPath::of(command.program), command.arguments, command.environment))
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
fn with_listed_arguments(call: &mut Call, exec: extern "C" fn(CPath, Strings) -> c_int) -> Option<usize> {
    let mut array = [std::ptr::null::<c_char>(); 64];
    array.iter_mut().zip(1..).find_map(|(place, index)| {
        // SAFETY: the list goes on until a null, at which this stops.
        *place = unsafe { call.argument(index) } as *const c_char;
        place.is_null().then_some(())
    })?;
    // SAFETY: the array holds the caller's strings, and then null.
    let result = exec(CPath(call.arguments[0] as _), unsafe { Strings::new(array.as_ptr()) });
    Some(call.answer(result as usize))
}

trampoline!(syscall => choose_syscall);

/// Libraries use `syscall` for calls that are newer than the glibc they were built for.
extern "C" fn choose_syscall(call: &mut Call) -> usize {
    let [number, first, second, third, fourth, fifth] = call.arguments;
    let raw_open = |directory: c_int, path: CPath, flags: usize, mode: usize| {
        open::open_at(directory, path, flags as c_int, &|path| {
            // SAFETY: the kernel checks the path.
            unsafe { system::call(libc::SYS_openat, [directory as usize, path.0 as usize, flags, mode]) }
                .map_or_else(fail, |fd| fd as c_int)
        })
    };
    let (directory, path) = (first as c_int, CPath(second as _));
    // SAFETY: for these numbers, the caller passes null or room for the structure.
    let result = unsafe {
        match number as c_long {
            libc::SYS_openat => raw_open(directory, path, third, fourth),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => raw_open(CWD, CPath(first as _), second, third),
            libc::SYS_newfstatat => {
                status::stat_at(directory, path, (third as *mut std::mem::MaybeUninit<_>).as_mut(), fourth as c_int)
            }
            libc::SYS_statx => status::statx_at(
                directory,
                path,
                third as c_int,
                fourth as u32,
                (fifth as *mut std::mem::MaybeUninit<_>).as_mut(),
            ),
            _ => return hidden!(syscall),
        }
    };
    call.answer(result as isize as usize)
}
