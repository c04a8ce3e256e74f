//! Starts a program that is not the bundle's interpreter, with all that it names placed on disk.

use std::ffi::{CStr, c_char, c_int};

use pyembed_format::Entry;

use super::arena::Arena;
use super::command::{Command, Start};
use super::strings::Strings;
use super::translate::{self, Reader, Translator};
use super::{carried, descriptors, scratch, substitution};
use crate::loader::carried::Carried;
use crate::mounted::Mount;
use crate::place::{self, Failure, Selection};
use crate::refusal::{self, Need};
use crate::system::{self, Result};
use crate::{cwd, descriptor};

/// What is known of a program in the bundle.
#[derive(Clone, Copy)]
pub struct Bundled {
    pub entry: Entry<'static>,
    pub is_script: bool,
}

/// Whether a command may need anything of this module.
pub fn is_involved(mount: &Mount, mut texts: impl Iterator<Item = impl AsRef<CStr>>) -> bool {
    cwd::get().is_some()
        || mount.placed_root().is_some()
        || texts.any(|text| substitution::may_be_needed(mount, text.as_ref().to_bytes()))
}

pub fn run(
    mount: &Mount,
    command: Command,
    bundled: Option<Bundled>,
    start: Start,
) -> Result<c_int> {
    let program = bundled.map(|it| it.entry);
    let glibc = program.and_then(|_| carried::for_programs(mount));
    let needed = [program, glibc.map(|it| it.directory)];
    let failure = match place_all(mount, needed, command.arguments, command.environment) {
        Ok(root) => {
            let translator = Translator { mount, root };
            return with_arena(&translator, command, |arena| {
                run_placed(&translator, command, program, glibc, arena, start)
            });
        }
        Err(failure) => failure,
    };
    let needs_neighbours = bundled.is_some_and(|it| descriptors::asks_own_path(it.entry));
    if needs_neighbours || !descriptors::suffice(mount, command.program, command.arguments) {
        return Err(refusal::report(Need::Child, failure));
    }
    check_unplaced(mount, command.environment, failure)?;
    let translator = Translator { mount, root: None };
    with_arena(&translator, command, |arena| {
        run_from_memory(&translator, command, bundled, failure, arena, start)
    })
}

/// Calls `start` with a command line for `system` or `popen`, which may allocate.
pub fn run_in_shell<T>(mount: &Mount, line: &CStr, start: impl FnOnce(&CStr) -> T) -> Result<T> {
    let environment = Strings::environment();
    let root = match place_all(mount, [None; 2], [line].into_iter(), environment) {
        Ok(root) => root,
        Err(failure) if mentions_files(mount, [line].into_iter()) => {
            return Err(refusal::report(Need::Child, failure));
        }
        Err(failure) => {
            check_unplaced(mount, environment, failure)?;
            None
        }
    };
    let translator = Translator { mount, root };
    let mut translated = Vec::new();
    let mut sink = |part: &[u8]| {
        translated.extend_from_slice(part);
        Ok(())
    };
    // glibc gives the shell `environ` itself, which other threads may be reading.
    for variable in environment {
        translator.write_assignments(variable.to_bytes(), &mut sink)?;
    }
    translator.write(line.to_bytes(), Reader::Shell, &mut sink)?;
    translated.push(0);
    Ok(start(
        CStr::from_bytes_until_nul(&translated).unwrap_or(line),
    ))
}

/// Places what the program needs and all that its command names, and enters the working directory
/// there. Returns the directory that mirrors the root, unless there was nothing to place.
#[inline(never)]
fn place_all<'a>(
    mount: &Mount,
    needed: [Option<Entry<'static>>; 2],
    arguments: impl Iterator<Item = &'a CStr>,
    environment: Strings,
) -> std::result::Result<Option<&'static CStr>, Failure> {
    let directory = cwd::get();
    let mut selection = Selection::new(mount);
    // Where all has been placed, real paths can be anywhere, and a cleaner may have been at work.
    let everything = mount.placed_root().map(|_| mount.root);
    for entry in needed.into_iter().chain([directory, everything]).flatten() {
        selection.add(entry);
    }
    for argument in arguments {
        translate::select(mount, argument, &mut selection);
        if let Some(directory) = directory
            && argument.to_bytes().starts_with(b"..")
        {
            translate::select_from(directory, argument.to_bytes(), &mut selection);
        }
    }
    for variable in environment {
        translate::select(mount, variable, &mut selection);
    }
    if selection.is_empty() {
        return Ok(None);
    }
    let root = place::ensure(mount, &selection)?;
    if let Some(directory) = directory {
        // This process goes on to see the bundle's directory, wherever the kernel has it.
        place::with_real_path(root, directory, system::change_directory)?;
    }
    Ok(Some(root))
}

#[inline(never)]
fn mentions_files<'a>(mount: &Mount, texts: impl Iterator<Item = &'a CStr>) -> bool {
    let mut selection = Selection::new(mount);
    for text in texts {
        translate::select(mount, text, &mut selection);
    }
    !selection.is_empty()
}

/// Fails if the program would work in the wrong directory.
fn check_unplaced(mount: &Mount, environment: Strings, failure: Failure) -> Result<()> {
    if cwd::get().is_some() {
        return Err(refusal::report(Need::Child, failure));
    }
    if mentions_files(mount, environment) {
        refusal::warn_of_variable(failure);
    }
    Ok(())
}

fn with_arena(
    translator: &Translator,
    command: Command,
    work: impl FnOnce(&mut Arena) -> Result<c_int>,
) -> Result<c_int> {
    // Room for the program's path, and for the ends of the lists.
    let mut size = 2 * libc::PATH_MAX as usize + carried::room_for(command);
    for text in command.arguments.chain(command.environment) {
        size += size_of::<*const c_char>() + translator.room_for(text);
    }
    scratch::with_memory(size, |memory| work(&mut Arena::new(memory)))
}

fn run_placed(
    translator: &Translator,
    command: Command,
    bundled: Option<Entry>,
    glibc: Option<&Carried>,
    arena: &mut Arena,
    start: Start,
) -> Result<c_int> {
    let mut program = command.program;
    if let (Some(entry), Some(root)) = (bundled, translator.root) {
        program = place::with_real_path(root, entry, |path| arena.string(&[path.to_bytes()]))?;
        if !system::can_execute(program) && system::stat(program).is_ok() {
            return Err(refusal::report_noexec());
        }
    }
    let shell_command = position_of_shell_command(command.arguments);
    let arguments = arena.strings(command.arguments, |arena, position, argument| {
        let is_command = Some(position) == shell_command;
        let reader = if is_command {
            Reader::Shell
        } else {
            Reader::Program
        };
        translator.text(argument, reader, arena)
    })?;
    let environment = translator.environment(command.environment, arena)?;
    let mut command = Command {
        program,
        arguments,
        environment,
    };
    if let (Some(glibc), Some(root)) = (glibc, translator.root)
        && carried::is_linked_with_glibc(program)
    {
        command = carried::through_loader(glibc, root, command, arena)?;
    }
    Ok(start(command))
}

/// The argument after `sh -c`, `bash -lc` and the like, also behind a program such as `env`.
fn position_of_shell_command(arguments: Strings) -> Option<usize> {
    let mut is_in_shell = false;
    for (position, argument) in arguments.enumerate() {
        let argument = argument.to_bytes();
        let name = argument
            .rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or_default();
        if matches!(name, b"sh" | b"bash" | b"dash" | b"ash" | b"ksh" | b"zsh") {
            is_in_shell = true;
        } else if is_in_shell
            && matches!(argument, [b'-', letter, ..] if *letter != b'-')
            && argument.contains(&b'c')
        {
            return Some(position + 1);
        }
    }
    None
}

fn run_from_memory(
    translator: &Translator,
    command: Command,
    bundled: Option<Bundled>,
    failure: Failure,
    arena: &mut Arena,
    start: Start,
) -> Result<c_int> {
    let mount = translator.mount;
    let mut program = command.program;
    if let Some(Bundled { entry, is_script }) = bundled {
        let copy = descriptor::open_entry(mount, entry, libc::O_CLOEXEC)?;
        if system::fstat(copy.0)?.st_mode & 0o111 == 0 {
            return Err(refusal::report(Need::Program, failure));
        }
        // A script's interpreter opens it by name, after `exec`.
        let copy = descriptor::out_of_the_way(&copy, is_script)?;
        program = arena.string(&[system::descriptor_path(copy.0).as_c_str().to_bytes()])?;
        arena.hold(copy)?;
        if carried::for_programs(mount).is_some() && carried::is_linked_with_glibc(program) {
            return Err(refusal::report(Need::Glibc, failure));
        }
    }
    let arguments = arena.strings(command.arguments, |arena, position, argument| {
        if position == 0 {
            return Ok(argument);
        }
        match descriptors::argument(mount, argument, arena)? {
            Some(descriptor) => Ok(descriptor),
            None => translator.text(argument, Reader::Program, arena),
        }
    })?;
    let environment = translator.environment(command.environment, arena)?;
    Ok(start(Command {
        program,
        arguments,
        environment,
    }))
}
