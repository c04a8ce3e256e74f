//! Keeps an app that starts its own file with `sys.argv` from getting its fixed arguments twice.

use std::ffi::{c_char, c_int};

use super::arena::Arena;
use super::command::Command;
use super::scratch;
use crate::mounted::Mount;
use crate::process;
use crate::system::Result;

/// Calls `start` with the command, less the arguments that the program is going to add by itself.
pub fn without_fixed_arguments(
    mount: &Mount,
    command: Command,
    start: &dyn Fn(Command) -> Result<c_int>,
) -> Result<c_int> {
    let fixed = repeated_arguments(mount, command);
    if fixed == 0 {
        return start(command);
    }
    let given = command.arguments;
    // Room for the list, and for aligning it.
    let size = (given.count() + 1) * size_of::<*const c_char>();
    scratch::with_memory(size, |memory| {
        let kept = given.take(1).chain(given.skip(1 + fixed));
        let arguments = Arena::new(memory).strings(kept, |_, _, argument| Ok(argument))?;
        start(Command {
            arguments,
            ..command
        })
    })
}

/// How many fixed arguments the app has, if the command is the app and begins with them all.
#[inline(never)]
fn repeated_arguments(mount: &Mount, command: Command) -> usize {
    let mut given = command.arguments.skip(1);
    let mut count = 0;
    for fixed in mount.bundle.settings().arguments.iter() {
        if given.next().map(|it| it.to_bytes()) != Some(fixed.as_bytes()) {
            return 0;
        }
        count += 1;
    }
    if count > 0 && mount.options.runs_app && is_app(command.program.to_bytes()) {
        count
    } else {
        0
    }
}

/// Under another name or spelling, the same file may be a plain `python`, which adds nothing.
fn is_app(program: &[u8]) -> bool {
    last_name(program) == last_name(process::started_as().to_bytes())
        && !program.starts_with(process::MARKER)
        && process::is_own_file(program)
}

fn last_name(path: &[u8]) -> Option<&[u8]> {
    path.rsplit(|&byte| byte == b'/').next()
}
