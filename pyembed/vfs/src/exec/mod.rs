//! Starts programs on behalf of `exec`, `posix_spawn` and `system`. Other programs cannot see into
//! the bundle, so what they are given is translated.
//!
//! This runs between `vfork` and `exec`, so it may not allocate, and on stacks as small as 32 KiB,
//! so functions with a path on the stack are never inlined.

mod arena;
mod refusal;
mod scratch;
mod strings;
mod translate;

use std::ffi::{CStr, c_char, c_int};

use pyembed_format::{Entry, Flags, ROOT};

use crate::mounted::{self, Mount};
use crate::paths::{below_root, with_path};
use crate::process::{self, Shebang};
use crate::resolve::{Links, Lookup};
use crate::route::{Route, route};
use crate::system::{self, Errno, Result, StackPath};
use crate::{cwd, descriptor, metadata};
use arena::Arena;
use refusal::Refusal;
pub use refusal::report_pending;
pub use scratch::prepare;
pub use strings::Strings;

/// A program with its arguments and environment.
#[derive(Clone, Copy)]
pub struct Command<'a> {
    pub program: &'a CStr,
    pub arguments: Strings<'a>,
    pub environment: Strings<'a>,
}

/// Hands a command to libc, and returns what that does.
pub type Start<'a> = &'a dyn Fn(Command) -> c_int;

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
}

/// Calls `start` with a command that the kernel can run.
pub fn run(command: Command, search: Search, start: Start) -> Result<c_int> {
    let Some(mount) = mounted::current() else {
        return Ok(start(command));
    };
    match find_program(mount, command.program, search)? {
        Program::Python => run_python(mount, command, start),
        Program::Bundled(entry) => with_arena(mount, command, |arena| {
            run_bundled(mount, entry, command, arena, start)
        }),
        Program::Host(program) => {
            let command = Command { program, ..command };
            if !involves_bundle(mount, command) {
                return Ok(start(command));
            }
            with_arena(mount, command, |arena| {
                run_external(mount, command, arena, start)
            })
        }
    }
}

/// Calls `start` with a command line for `system` or `popen`.
pub fn run_in_shell<T>(line: &CStr, start: impl FnOnce(&CStr) -> T) -> Result<T> {
    check_directory()?;
    let Some(mount) = mounted::current() else {
        return Ok(start(line));
    };
    // These two may allocate, and would hold the thread's scratch memory for a whole command.
    let mut buffer = Box::new_uninit_slice(translate::room_for(mount, line));
    Ok(start(translate::extracted(
        mount,
        line,
        &mut Arena::new(&mut buffer),
    )?))
}

fn find_program<'a>(mount: &Mount, name: &'a CStr, search: Search) -> Result<Program<'a>> {
    let entry = if search == Search::Path && !name.to_bytes().contains(&b'/') {
        match find_bundled_on_path(name) {
            Some(entry) => entry,
            None => return Ok(Program::Host(name)),
        }
    } else {
        match route(libc::AT_FDCWD, name, Links::Follow) {
            Route::Bundle(_, lookup) => lookup.entry()?,
            Route::Host(path) if Some(path) == mount.options.interpreter.as_deref() => {
                return Ok(Program::Python);
            }
            Route::Host(path) => return Ok(Program::Host(path)),
        }
    };
    Ok(if mount.is_python(entry) {
        Program::Python
    } else {
        Program::Bundled(entry)
    })
}

/// The first program of this name on `PATH`, if that is in the bundle.
#[inline(never)]
fn find_bundled_on_path(name: &CStr) -> Option<Entry<'static>> {
    let path = Strings::environment().find_map(|pair| pair.to_bytes().strip_prefix(b"PATH="))?;
    system::find(path, ROOT.as_bytes())?;
    for directory in path.split(|&byte| byte == b':') {
        if directory.is_empty() {
            continue;
        }
        let candidate = StackPath::of(&[directory, b"/", name.to_bytes()]);
        match route(libc::AT_FDCWD, candidate.as_c_str(), Links::Follow) {
            Route::Bundle(_, Lookup::Found(entry)) if entry.has(Flags::EXECUTABLE) => {
                return Some(entry);
            }
            Route::Host(path) if system::stat(path).is_ok_and(has_execute_bits) => return None,
            _ => {}
        }
    }
    None
}

fn has_execute_bits(status: libc::stat) -> bool {
    status.st_mode & 0o111 != 0
}

fn involves_bundle(mount: &Mount, command: Command) -> bool {
    let mentions_bundle = |mut strings: Strings| strings.any(|text| translate::mentions(text) > 0);
    cwd::get().is_some()
        || mentions_bundle(command.arguments)
        || (mount.extracted.is_some() && mentions_bundle(command.environment))
}

fn with_arena(
    mount: &Mount,
    command: Command,
    work: impl FnOnce(&mut Arena) -> Result<c_int>,
) -> Result<c_int> {
    // Room for the program, a script and an option, which the command does not have yet.
    let mut size = 3 * libc::PATH_MAX as usize;
    for text in command.arguments.chain(command.environment) {
        size += size_of::<*const c_char>() + translate::room_for(mount, text);
    }
    scratch::with_memory(size, |memory| work(&mut Arena::new(memory)))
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
    entry: Entry,
    command: Command,
    arena: &mut Arena,
    start: Start,
) -> Result<c_int> {
    if !entry.is_file() {
        return Err(Errno(libc::EACCES));
    }
    metadata::access(entry, libc::X_OK)?;
    let copy = descriptor::open_entry(mount, entry, libc::O_CLOEXEC)?;
    let mut first_line = [0; process::LONGEST_SHEBANG];
    let shebang = Shebang::parse(copy.read_at(&mut first_line, 0)?);
    if let Some(shebang) = &shebang
        && let Some(interpreter) = mount.find(shebang.interpreter)
        && mount.is_python(interpreter)
    {
        let arguments = script_arguments(mount, entry, shebang, command.arguments, arena)?;
        return run_python(
            mount,
            Command {
                arguments,
                ..command
            },
            start,
        );
    }

    if let Some(root) = mount.extracted_root_for(entry) {
        let program = with_path(entry, |path| {
            arena.string(&[root.to_bytes(), below_root(path)])
        })?;
        if !system::can_execute(program) && system::stat(program).is_ok() {
            return Err(Refusal::Extracted.report());
        }
        return run_external(mount, Command { program, ..command }, arena, start);
    }

    if !has_execute_bits(system::fstat(copy.0)?) {
        return Err(Refusal::InMemory.report());
    }
    // A script's interpreter opens it by name, after `exec`.
    let copy = descriptor::out_of_the_way(&copy, shebang.is_some())?;
    let program = system::descriptor_path(copy.0);
    run_external(
        mount,
        Command {
            program: program.as_c_str(),
            ..command
        },
        arena,
        start,
    )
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

fn run_external(mount: &Mount, command: Command, arena: &mut Arena, start: Start) -> Result<c_int> {
    check_directory()?;
    let arguments = arena.strings(
        command.arguments,
        |arena, position, argument| match position {
            0 => Ok(argument),
            _ => translate::argument(mount, argument, arena),
        },
    )?;
    let environment = arena.strings(command.environment, |arena, _, pair| {
        translate::extracted(mount, pair, arena)
    })?;
    Ok(start(Command {
        program: command.program,
        arguments,
        environment,
    }))
}

/// Fails if other programs cannot see the working directory: they would work in the wrong place.
fn check_directory() -> Result<()> {
    match cwd::get() {
        Some(directory) if !directory.has(Flags::EXTRACTED) => Err(Errno(libc::ENOTSUP)),
        _ => Ok(()),
    }
}
