//! The functions that start programs.

use std::ffi::{c_char, c_int, c_void};

use libc::FILE;

use super::calls::{CPath, Fallible, answer};
use super::spawn_actions::{Actions, keeping_copies};
use crate::cpu::Call;
use crate::descriptor;
use crate::exec::{self, Command, Search, Strings};
use crate::paths::with_path;
use crate::refusal;
use crate::system::{self, Errno, Result, StackPath};

interpose! {
    fn execve(path: CPath, arguments: Strings, environment: Strings) -> c_int, next {
        answer(start(path, arguments, environment, Search::None, &next))
    }
    fn fexecve(fd: c_int, arguments: Strings, environment: Strings) -> c_int, next {
        if let Some(entry) = descriptor::identify(fd) {
            let path = with_path(entry, |path| StackPath::of(&[path]));
            return execve(CPath::of(path.as_c_str()), arguments, environment);
        }
        let path = system::descriptor_path(fd);
        let host = |_, arguments: Strings, environment: Strings| next(fd, arguments, environment);
        answer(start(CPath::of(path.as_c_str()), arguments, environment, Search::None, &host))
    }
    fn execvpe(path: CPath, arguments: Strings, environment: Strings) -> c_int, next {
        answer(start(path, arguments, environment, Search::Path, &next))
    }

    fn posix_spawn(
        pid: *mut c_int, path: CPath, actions: Option<&Actions>, options: *const c_void,
        arguments: Strings, environment: Strings,
    ) -> c_int, next {
        let host = |path, actions: Option<&Actions>, arguments: Strings, environment: Strings| {
            next(pid, path, actions, options, arguments, environment)
        };
        spawn(path, actions, arguments, environment, Search::None, host)
    }
    fn posix_spawnp(
        pid: *mut c_int, path: CPath, actions: Option<&Actions>, options: *const c_void,
        arguments: Strings, environment: Strings,
    ) -> c_int, next {
        let host = |path, actions: Option<&Actions>, arguments: Strings, environment: Strings| {
            next(pid, path, actions, options, arguments, environment)
        };
        spawn(path, actions, arguments, environment, Search::Path, host)
    }

    fn system(line: CPath) -> c_int, next {
        shell(line, next)
    }
    fn popen(line: CPath, mode: CPath) -> *mut FILE, next {
        shell(line, |line| next(line, mode))
    }
}

// glibc's own would call its `execve` directly.
replace! {
    fn execv(path: CPath, arguments: Strings) -> c_int {
        execve(path, arguments, Strings::environment())
    }
    fn execvp(path: CPath, arguments: Strings) -> c_int {
        execvpe(path, arguments, Strings::environment())
    }
}

fn start(
    path: CPath,
    arguments: Strings,
    environment: Strings,
    search: Search,
    host: &dyn Fn(CPath, Strings, Strings) -> c_int,
) -> Result<c_int> {
    let program = path.get().ok_or(Errno(libc::EFAULT))?;
    exec::run(
        Command {
            program,
            arguments,
            environment,
        },
        search,
        &|command| {
            host(
                CPath::of(command.program),
                command.arguments,
                command.environment,
            )
        },
    )
}

/// `posix_spawn` returns its error, and leaves `errno` alone.
fn spawn(
    path: CPath,
    actions: Option<&Actions>,
    arguments: Strings,
    environment: Strings,
    search: Search,
    host: impl Fn(CPath, Option<&Actions>, Strings, Strings) -> c_int,
) -> c_int {
    let started = start(
        path,
        arguments,
        environment,
        search,
        &|path, arguments, environment| {
            keeping_copies(actions, path, arguments, &|actions| {
                host(path, actions, arguments, environment)
            })
        },
    );
    started.unwrap_or_else(|errno| errno.0)
}

fn shell<T: Fallible>(line: CPath, host: impl FnOnce(CPath) -> T) -> T {
    match line.get() {
        Some(line) => answer(exec::run_in_shell(line, |line| host(CPath::of(line)))),
        None => host(line),
    }
}

// Rust cannot define variadic functions.
trampoline!(execl => choose_execl);
trampoline!(execle => choose_execle);
trampoline!(execlp => choose_execlp);

extern "C" fn choose_execl(call: &mut Call) -> usize {
    with_listed_arguments(call, |_, path, arguments| execv(path, arguments))
        .unwrap_or_else(|| hidden!(execl))
}

extern "C" fn choose_execle(call: &mut Call) -> usize {
    let exec = |call: &Call, path, arguments: Strings| {
        // SAFETY: an environment follows the path, the arguments and their null.
        let environment = unsafe { Strings::new(call.argument(arguments.count() + 2) as _) };
        execve(path, arguments, environment)
    };
    with_listed_arguments(call, exec).unwrap_or_else(|| hidden!(execle))
}

extern "C" fn choose_execlp(call: &mut Call) -> usize {
    with_listed_arguments(call, |_, path, arguments| execvp(path, arguments))
        .unwrap_or_else(|| hidden!(execlp))
}

/// Gathers the arguments of a variadic call. Gives up on more than anyone writes out by hand.
fn with_listed_arguments(
    call: &mut Call,
    exec: impl FnOnce(&Call, CPath, Strings) -> c_int,
) -> Option<usize> {
    let mut array = [std::ptr::null::<c_char>(); 64];
    for position in 0..array.len() {
        // SAFETY: the list follows the path, and goes on until a null, at which this stops.
        array[position] = unsafe { call.argument(1 + position) } as *const c_char;
        if array[position].is_null() {
            // SAFETY: the array holds the caller's strings, and then null.
            let result = exec(call, CPath(call.arguments[0] as _), unsafe {
                Strings::new(array.as_ptr())
            });
            return Some(call.answer(result as usize));
        }
    }
    None
}

// A thread can be cancelled in `waitpid`, so no frame of ours may be left on the stack.
trampoline!(waitpid => choose_waitpid);

/// `subprocess` waits for a child as soon as its `exec` has failed.
extern "C" fn choose_waitpid(_: &mut Call) -> usize {
    refusal::report_pending();
    hidden!(waitpid)
}
