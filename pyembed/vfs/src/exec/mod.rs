//! Starts programs on behalf of `exec` and `posix_spawn`. Other programs cannot see into the bundle, so what
//! they are given is translated. This runs between `vfork` and `exec`: it may not allocate.

mod arena;
mod refusal;
mod scratch;
mod translate;

use std::ffi::{CStr, c_char};

use pyembed_format::{Entry, Flags, ROOT};

use crate::mount::{self, Mount, intact};
use crate::resolve::{self, Links, Lookup};
use crate::route::{Route, route};
use crate::system::{self, Errno, Fd, Result, StackPath};
use crate::{cwd, descriptor, metadata, process};
use arena::Arena;
pub use arena::Strings;
use refusal::Refusal;
pub use refusal::report_pending;
pub use scratch::prepare;
pub use translate::shell_command;

/// A program with its arguments and environment.
#[derive(Clone, Copy)]
pub struct Command<'a> {
    pub program: &'a CStr,
    pub arguments: Strings<'a>,
    pub environment: Strings<'a>,
}

/// What the command's program turned out to be.
enum Program<'a> {
    Python,
    Bundled(Entry<'static>),
    Host(&'a CStr),
}

/// Calls `start` with a command that the kernel can run. With `search`, a bare name is looked up on `PATH`.
pub fn run<T>(command: Command, search: bool, start: &mut dyn FnMut(Command) -> T) -> Result<T> {
    let Some(mount) = mount::current() else {
        return Ok(start(command));
    };
    let program = if search && !command.program.to_bytes().contains(&b'/') {
        find_bundled(command.program).map_or(Program::Host(command.program), Program::Bundled)
    } else {
        match route(libc::AT_FDCWD, command.program, Links::Follow) {
            Route::Host(path) if Some(path) == mount.options.interpreter.as_deref() => {
                Program::Python
            }
            Route::Host(path) => Program::Host(path),
            Route::Bundle(_, lookup) => Program::Bundled(lookup.entry()?),
        }
    };
    let mentions_bundle = |strings: Strings| strings.iter().any(|text| mentions(text) > 0);
    match program {
        Program::Python => run_python(mount, command, start),
        Program::Bundled(entry) if mount.is_python(entry) => run_python(mount, command, start),
        Program::Host(program)
            if cwd::get().is_none()
                && !mentions_bundle(command.arguments)
                && !(mount.extracted.is_some() && mentions_bundle(command.environment)) =>
        {
            Ok(start(Command { program, ..command }))
        }
        Program::Host(program) => with_arena(mount, command, |arena| {
            run_external(mount, Command { program, ..command }, arena, start)
        }),
        Program::Bundled(entry) => with_arena(mount, command, |arena| {
            run_bundled(mount, entry, command, arena, start)
        }),
    }
}

fn mentions(text: &CStr) -> usize {
    text.to_bytes()
        .windows(ROOT.len())
        .filter(|window| *window == ROOT.as_bytes())
        .count()
}

/// The first program of this name on `PATH`, if that is in the bundle.
#[inline(never)]
fn find_bundled(name: &CStr) -> Option<Entry<'static>> {
    let path = Strings::environment()
        .iter()
        .find_map(|pair| pair.to_bytes().strip_prefix(b"PATH="))?;
    system::find(path, ROOT.as_bytes())?;
    for directory in path
        .split(|&byte| byte == b':')
        .filter(|directory| !directory.is_empty())
    {
        match route(
            libc::AT_FDCWD,
            StackPath::of(&[directory, b"/", name.to_bytes()]).as_c_str(),
            Links::Follow,
        ) {
            Route::Bundle(_, Lookup::Found(entry)) if entry.has(Flags::EXECUTABLE) => {
                return Some(entry);
            }
            Route::Host(path)
                if system::stat(path).is_ok_and(|status| status.st_mode & 0o111 != 0) =>
            {
                break;
            }
            _ => {}
        }
    }
    None
}

#[inline(never)]
fn with_arena<T>(
    mount: &Mount,
    command: Command,
    work: impl FnOnce(&mut Arena) -> Result<T>,
) -> Result<T> {
    let growth = mount
        .extracted
        .as_ref()
        .map_or(0, |directory| directory.count_bytes())
        + 64;
    let needs = |text: &CStr| match mentions(text) {
        0 => 2 * size_of::<*const c_char>(),
        count => text.count_bytes() + count * growth,
    };
    let strings = command.arguments.iter().chain(command.environment.iter());
    let size = strings.map(needs).sum::<usize>() + 3 * libc::PATH_MAX as usize;
    scratch::with_memory(size, |memory| work(&mut Arena::new(memory)))
}

/// A child interpreter sees the bundle itself, so nothing is translated.
#[inline(never)]
fn run_python<T>(
    mount: &Mount,
    command: Command,
    start: &mut dyn FnMut(Command) -> T,
) -> Result<T> {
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

fn run_bundled<T>(
    mount: &Mount,
    entry: Entry,
    command: Command,
    arena: &mut Arena,
    start: &mut dyn FnMut(Command) -> T,
) -> Result<T> {
    if !entry.is_file() {
        return Err(Errno(libc::EACCES));
    }
    metadata::access(entry, libc::X_OK)?;
    let copy = descriptor::open_entry(mount, entry, libc::O_CLOEXEC)?;
    let mut first_line = [0; 256];
    let shebang = process::shebang(copy.read_at(&mut first_line, 0)?);
    if let Some((interpreter, option)) = shebang
        && let Some(Lookup::Found(interpreter)) = intact(resolve::absolute(mount.root, interpreter))
        && mount.is_python(interpreter)
    {
        let python = mount.options.interpreter.as_deref().unwrap_or_default();
        let option = Some(arena.string(&[option])?).filter(|option| !option.is_empty());
        let script = mount::with_path(entry, |path| arena.string(&[path]))?;
        let arguments = [python]
            .into_iter()
            .chain(option)
            .chain([script])
            .chain(command.arguments.iter().skip(1));
        let arguments = arena.strings(arguments, |_, argument| Ok(argument))?;
        return run_python(
            mount,
            Command {
                arguments,
                ..command
            },
            start,
        );
    }
    if let Some(directory) = mount
        .extracted
        .as_ref()
        .filter(|_| entry.has(Flags::EXTRACTED))
    {
        let program = mount::with_path(entry, |path| {
            arena.string(&[
                directory.to_bytes(),
                path.get(ROOT.len()..).unwrap_or_default(),
            ])
        })?;
        if !system::can_execute(program) && system::stat(program).is_ok() {
            return Err(Refusal::Extracted.report());
        }
        return run_external(mount, Command { program, ..command }, arena, start);
    }
    if system::fstat(copy.0)?.st_mode & 0o111 == 0 {
        return Err(Refusal::InMemory.report());
    }
    // A script's interpreter opens it by name, after `exec`.
    let copy = out_of_the_way(&copy, shebang.is_some())?;
    run_external(
        mount,
        Command {
            program: system::descriptor_path(copy.0).as_c_str(),
            ..command
        },
        arena,
        start,
    )
}

/// A duplicate above the numbers that `posix_spawn`'s file actions and shell scripts use.
pub fn out_of_the_way(file: &Fd, inherited: bool) -> Result<Fd> {
    system::control(
        file.0,
        if inherited {
            libc::F_DUPFD
        } else {
            libc::F_DUPFD_CLOEXEC
        },
        20,
    )
    .map(Fd)
}

/// Fails if the working directory is one that other programs cannot see: they would work in the wrong place.
pub fn check_directory() -> Result<()> {
    match cwd::get() {
        Some(directory) if !directory.has(Flags::EXTRACTED) => Err(Errno(libc::ENOTSUP)),
        _ => Ok(()),
    }
}

fn run_external<T>(
    mount: &Mount,
    command: Command,
    arena: &mut Arena,
    start: &mut dyn FnMut(Command) -> T,
) -> Result<T> {
    check_directory()?;
    let mut is_first = true;
    let arguments = arena.strings(command.arguments.iter(), |arena, argument| {
        if std::mem::take(&mut is_first) {
            Ok(argument)
        } else {
            translate::argument(mount, argument, arena)
        }
    })?;
    let environment = arena.strings(command.environment.iter(), |arena, pair| {
        translate::extracted(mount, pair, arena)
    })?;
    Ok(start(Command {
        program: command.program,
        arguments,
        environment,
    }))
}
