//! Starts programs on behalf of `exec`, `posix_spawn` and `system`. Other programs cannot see into
//! the bundle, so what they are given is placed on disk, and its path translated.
//!
//! This runs between `vfork` and `exec`, so it may not allocate, and on stacks as small as 32 KiB,
//! so functions with a path on the stack are never inlined.

mod arena;
mod carried;
mod command;
mod descriptors;
mod external;
mod mention;
mod restart;
mod scratch;
mod strings;
mod substitution;
mod translate;

use std::ffi::{CStr, CString, c_char, c_int};

use pyembed_format::{Entry, Flags};

use crate::mounted::{self, Mount};
use crate::paths::with_path;
use crate::process::{self, Shebang};
use crate::resolve::{Links, Lookup};
use crate::route::{Route, route};
use crate::system::{self, Errno, Result, StackPath};
use crate::writable::{Intent, Located, Writable};
use crate::{contents, cwd, descriptor, metadata, place};
use arena::Arena;
pub use command::{Command, Start};
use external::Bundled;
pub use scratch::prepare;
pub use strings::Strings;

/// Whether a program's bare name is looked up on `PATH`.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    Path,
    None,
}

/// What a command's program turned out to be.
enum Program<'a> {
    Python,
    Bundled(Entry<'static>),
    Host(&'a CStr),
    Writable(Writable<'a>),
}

/// Calls `start` with a command that the kernel can run.
pub fn run(command: Command, search: Search, start: Start) -> Result<c_int> {
    let Some(mount) = mounted::current() else {
        return Ok(start(command));
    };
    if search == Search::Path && !command.program.to_bytes().contains(&b'/') {
        return match directory_on_path(mount, command.program) {
            Some(directory) => run_in(directory, command, start),
            None => run_host(mount, command, search, start),
        };
    }
    match find_program(mount, command.program)? {
        Program::Python => run_python(mount, command, start),
        Program::Bundled(entry) => run_bundled(mount, entry, command, start),
        Program::Writable(path) => run_writable(mount, path, command, start),
        Program::Host(program) => {
            let command = Command { program, ..command };
            restart::without_fixed_arguments(mount, command, &|command| {
                run_host(mount, command, search, start)
            })
        }
    }
}

#[inline(never)]
fn run_writable(mount: &Mount, path: Writable, command: Command, start: Start) -> Result<c_int> {
    let path = path.real_path();
    let program = path.as_c_str();
    run_host(mount, Command { program, ..command }, Search::None, start)
}

fn run_host(mount: &Mount, command: Command, search: Search, start: Start) -> Result<c_int> {
    // `subprocess` tries each directory of `PATH`, and most of its attempts fail anyway.
    let is_missing = || search == Search::None && is_absolute_and_missing(command.program);
    if external::is_involved(mount, command.arguments.chain(command.environment)) && !is_missing() {
        external::run(mount, command, None, start)
    } else {
        Ok(start(command))
    }
}

fn is_absolute_and_missing(path: &CStr) -> bool {
    path.to_bytes().starts_with(b"/") && matches!(system::stat(path), Err(Errno::NOT_FOUND))
}

/// Calls `start` with a command line for `system` or `popen`.
pub fn run_in_shell<T>(line: &CStr, start: impl FnOnce(&CStr) -> T) -> Result<T> {
    match mounted::current() {
        Some(mount) if external::is_involved(mount, Strings::environment().chain([line])) => {
            external::run_in_shell(mount, line, start)
        }
        _ => Ok(start(line)),
    }
}

/// The bundled path that an argument of this process stands for, if it was translated on its way
/// here through another program.
pub fn restore_bundled_path(argument: &CStr) -> Option<CString> {
    descriptor::restore_bundled_path(argument).or_else(|| place::path_in_bundle(argument))
}

fn find_program<'a>(mount: &Mount, name: &'a CStr) -> Result<Program<'a>> {
    let entry = match route(libc::AT_FDCWD, name, Links::Follow) {
        Route::Bundle(_, lookup) => lookup.entry()?,
        Route::Host(path) if Some(path) == mount.options.interpreter.as_deref() => {
            return Ok(Program::Python);
        }
        Route::Host(path) => return Ok(Program::Host(path)),
        // A script may write beside itself.
        Route::Writable(path) => match path.locate(Intent::Share) {
            Located::OnDisk => return Ok(Program::Writable(path)),
            Located::Shipped(lookup) => lookup.entry()?,
        },
    };
    Ok(if mount.is_python(entry) {
        Program::Python
    } else {
        Program::Bundled(entry)
    })
}

/// The first directory on `PATH` with a program of this name, if libc would not find it there.
#[inline(never)]
fn directory_on_path(mount: &Mount, name: &CStr) -> Option<&'static [u8]> {
    let path = Strings::environment().find_map(|pair| pair.to_bytes().strip_prefix(b"PATH="))?;
    if !substitution::may_be_needed(mount, path) {
        return None;
    }
    let is_program = |path: &CStr| system::stat(path).is_ok_and(has_execute_bits);
    let is_bundled_program =
        |lookup: Lookup| lookup.entry().is_ok_and(|it| it.has(Flags::EXECUTABLE));
    for directory in path.split(|&byte| byte == b':') {
        if directory.is_empty() {
            continue;
        }
        let candidate = StackPath::of(&[directory, b"/", name.to_bytes()]);
        let is_here = match route(libc::AT_FDCWD, candidate.as_c_str(), Links::Follow) {
            Route::Host(path) if is_program(path) => return None,
            Route::Host(_) => false,
            Route::Bundle(_, lookup) => is_bundled_program(lookup),
            Route::Writable(path) => match path.locate(Intent::Look) {
                Located::OnDisk => is_program(path.real_path().as_c_str()),
                Located::Shipped(lookup) => is_bundled_program(lookup),
            },
        };
        if is_here {
            return Some(directory);
        }
    }
    None
}

#[inline(never)]
fn run_in(directory: &[u8], command: Command, start: Start) -> Result<c_int> {
    let path = StackPath::of(&[directory, b"/", command.program.to_bytes()]);
    let program = path.as_c_str();
    run(Command { program, ..command }, Search::None, start)
}

fn has_execute_bits(status: libc::stat) -> bool {
    status.st_mode & 0o111 != 0
}

/// A child interpreter sees the bundle itself, so nothing is translated.
#[inline(never)]
fn run_python(mount: &Mount, command: Command, start: Start) -> Result<c_int> {
    let usual = mount
        .options
        .interpreter
        .as_deref()
        .ok_or(Errno(libc::EACCES))?;
    let program = process::own_interpreter_path(usual, cwd::get().map(Entry::id));
    Ok(start(Command {
        program: program.as_c_str(),
        ..command
    }))
}

fn run_bundled(
    mount: &Mount,
    entry: Entry<'static>,
    command: Command,
    start: Start,
) -> Result<c_int> {
    /// A larger program is not worth decompressing to see whether it is a script.
    const LARGEST_READ: u64 = 1 << 20;
    if !entry.is_file() {
        return Err(Errno(libc::EACCES));
    }
    metadata::access(entry, libc::X_OK)?;
    let mut first_line = [0; process::LONGEST_SHEBANG];
    if entry.raw().is_none() && entry.size() > LARGEST_READ {
        let bundled = Bundled {
            entry,
            is_script: true,
        };
        return external::run(mount, command, Some(bundled), start);
    }
    let shebang = Shebang::parse(contents::read_start(entry, &mut first_line)?);
    if let Some(shebang) = &shebang
        && let Some(interpreter) = mount.find(shebang.interpreter)
        && mount.is_python(interpreter)
    {
        // Room for the option, the script and the list.
        let size =
            2 * libc::PATH_MAX as usize + command.arguments.count() * size_of::<*const c_char>();
        return scratch::with_memory(size, |memory| {
            let arena = &mut Arena::new(memory);
            let arguments = script_arguments(mount, entry, shebang, command.arguments, arena)?;
            run_python(
                mount,
                Command {
                    arguments,
                    ..command
                },
                start,
            )
        });
    }
    let is_script = shebang.is_some();
    external::run(mount, command, Some(Bundled { entry, is_script }), start)
}

/// The arguments that the kernel would give to the interpreter of a Python script.
fn script_arguments<'s, 'a: 's>(
    mount: &'s Mount,
    script: Entry,
    shebang: &Shebang,
    given: Strings<'s>,
    arena: &mut Arena<'a>,
) -> Result<Strings<'s>> {
    let python = mount
        .options
        .interpreter
        .as_deref()
        .ok_or(Errno(libc::EACCES))?;
    let option = match shebang.argument {
        b"" => None,
        argument => Some(arena.string(&[argument])?),
    };
    let script = with_path(script, |path| arena.string(&[path]))?;
    let arguments = [python]
        .into_iter()
        .chain(option)
        .chain([script])
        .chain(given.skip(1));
    arena.strings(arguments, |_, _, argument| Ok(argument))
}
